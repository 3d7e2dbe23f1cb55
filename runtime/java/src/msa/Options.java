package msa;

/** How to open a model. */
public final class Options {
  String precision;
  int threads;
  boolean allowUnfamiliar;

  /** "int8" or "fp32". Unless it is set, int8 is taken if the bundle has it. */
  public Options precision(String precision) {
    this.precision = precision;
    return this;
  }

  /** 0 leaves it to ONNX Runtime. */
  public Options threads(int threads) {
    this.threads = threads;
    return this;
  }

  /** Whether to score features that lie far from those of training, which are otherwise refused. */
  public Options allowUnfamiliar(boolean allowUnfamiliar) {
    this.allowUnfamiliar = allowUnfamiliar;
    return this;
  }
}
