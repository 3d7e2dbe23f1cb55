package msa;

/**
 * The C interface. Text is UTF-8 bytes, because JNI's own strings encode emoji in another way. A `scored` array gets
 * the score, and then 1 if the utterance was readable.
 */
final class Native {
  static {
    System.loadLibrary("msa_jni");
  }

  private Native() {}

  static native long open(byte[] folder, byte[] precision, int threads, boolean allowUnfamiliar);

  static native void close(long model);

  static native void scoreSpeech(long model, byte[][] words, float[] samples, byte[][] crops, float[] scored);

  static native byte[] scoreSound(long model, float[] samples, byte[][] crops, float[] scored);

  static native void scoreFeatures(long model, byte[][] words, float[][] audio, float[][] visual, float[] scored);

  /** `scored` gets those two values for each utterance in turn. */
  static native void scoreMany(long model, byte[][][] utterances, float[] scored);

  static native byte[] recognise(long model, float[] samples);

  static native int featureWidth(long model, byte[] modality);

  static native int cropSide(long model);
}
