package msa;

import java.nio.charset.StandardCharsets;

/** A mistake that the caller can put right. The message says how. */
public final class MsaException extends RuntimeException {
  private static final long serialVersionUID = 1;

  MsaException(String message) {
    super(message);
  }

  /** Called from native code. */
  MsaException(byte[] message) {
    this(new String(message, StandardCharsets.UTF_8));
  }
}
