package msa;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** One utterance's sentiment. */
public final class Scored {
  public final float score;
  /** If not, the sentiment is unknown and the score is 0. */
  public final boolean readable;
  /** As given, or as recognised. */
  public final List<String> words;

  Scored(float[] scoreAndReadable, List<String> words) {
    this.score = scoreAndReadable[0];
    this.readable = scoreAndReadable[1] != 0;
    this.words = Collections.unmodifiableList(new ArrayList<>(words));
  }
}
