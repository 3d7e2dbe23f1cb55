package msa;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * Scores utterances with an exported bundle. docs/mobile.md is the guide. Several threads may share a model.
 *
 * <p>Samples are mono at 16 kHz, from -1 to 1, and last at most 30 s. A crop is a square picture of a face,
 * {@link #cropSide} pixels wide: red, green and blue, by rows from the top left. Mistakes throw {@link MsaException}.
 */
public final class Model implements AutoCloseable {
  // Calls share it, so that closing waits for them and frees nothing that is in use.
  private final ReadWriteLock inUse = new ReentrantReadWriteLock();
  private long handle;

  public Model(String bundleFolder) {
    this(bundleFolder, new Options());
  }

  public Model(String bundleFolder, Options options) {
    byte[] precision = options.precision == null ? null : utf8(options.precision);
    handle = Native.open(utf8(bundleFolder), precision, options.threads, options.allowUnfamiliar);
  }

  /** The words alone. */
  public Scored score(List<String> words) {
    return scoreSpeech(words, null);
  }

  /** The words alone of many utterances, on all the model's threads. The results are in their order. */
  public List<Scored> scoreMany(List<List<String>> utterances) {
    List<byte[][]> encoded = new ArrayList<>();
    for (List<String> words : utterances) encoded.add(utf8(words));
    return withHandle(model -> {
      float[] scored = new float[2 * encoded.size()];
      Native.scoreMany(model, encoded.toArray(new byte[0][][]), scored);
      List<Scored> results = new ArrayList<>();
      for (List<String> words : utterances) {
        int first = 2 * results.size();
        results.add(new Scored(Arrays.copyOfRange(scored, first, first + 2), words));
      }
      return results;
    });
  }

  /** With null samples, or no crops, the model goes without that modality. */
  public Scored scoreSpeech(List<String> words, float[] samples, byte[]... crops) {
    return withHandle(model -> {
      float[] scored = new float[2];
      Native.scoreSpeech(model, utf8(words), samples, crops, scored);
      return new Scored(scored, words);
    });
  }

  /** The folder's recogniser gives the words. Silence and unclear speech have none, and are not readable. */
  public Scored scoreSound(float[] samples, byte[]... crops) {
    return withHandle(model -> {
      float[] scored = new float[2];
      List<String> words = wordsOf(Native.scoreSound(model, samples, crops, scored));
      return new Scored(scored, words);
    });
  }

  /** Ready-made features: a row for each word, or one for them all. Null leaves a modality out, and NaN one value. */
  public Scored scoreFeatures(List<String> words, float[][] audio, float[][] visual) {
    return withHandle(model -> {
      float[] scored = new float[2];
      Native.scoreFeatures(model, utf8(words), audio, visual, scored);
      return new Scored(scored, words);
    });
  }

  public List<String> recognise(float[] samples) {
    return withHandle(model -> wordsOf(Native.recognise(model, samples)));
  }

  /** The width of "audio" or "visual"; 0 if the model does not read it. */
  public int featureWidth(String modality) {
    return withHandle(model -> Native.featureWidth(model, utf8(modality)));
  }

  /** In pixels; 0 if the folder has no face graph. */
  public int cropSide() {
    return withHandle(Native::cropSide);
  }

  @Override
  public void close() {
    inUse.writeLock().lock();
    try {
      Native.close(handle);
      handle = 0;
    } finally {
      inUse.writeLock().unlock();
    }
  }

  // Android has java.util.function only from API level 24.
  private interface Call<Result> {
    Result with(long model);
  }

  private <Result> Result withHandle(Call<Result> call) {
    inUse.readLock().lock();
    try {
      if (handle == 0) throw new MsaException("This model is closed. Open it again.");
      return call.with(handle);
    } finally {
      inUse.readLock().unlock();
    }
  }

  private static byte[][] utf8(List<String> words) {
    String[] texts = words.toArray(new String[0]);
    byte[][] encoded = new byte[texts.length][];
    for (int index = 0; index < texts.length; index++) encoded[index] = utf8(texts[index]);
    return encoded;
  }

  private static byte[] utf8(String text) {
    if (!StandardCharsets.UTF_8.newEncoder().canEncode(Objects.requireNonNull(text))) {
      throw new MsaException("The text holds half a character. Was an emoji cut in two?");
    }
    // A NUL would end the text in C, and the tokenizer drops it anyway.
    return text.replace("\0", "").getBytes(StandardCharsets.UTF_8);
  }

  private static List<String> wordsOf(byte[] text) {
    if (text.length == 0) return Collections.emptyList();
    return Arrays.asList(new String(text, StandardCharsets.UTF_8).split(" "));
  }
}
