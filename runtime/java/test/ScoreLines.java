import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import msa.Model;
import msa.MsaException;
import msa.Options;
import msa.Scored;

/** ScoreLines BUNDLE [allow]. The tests put the same utterances to each language; tests/apps/native.py describes the lines. */
public final class ScoreLines {
  public static void main(String[] arguments) throws IOException {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    try (Model model = new Model(arguments[0], new Options().threads(1).allowUnfamiliar(arguments.length > 1))) {
      for (String line; (line = input.readLine()) != null; ) {
        try {
          System.out.println(answer(model, line.split("\t", -1)));
        } catch (MsaException error) {
          System.out.println("Error: " + error.getMessage());
        }
      }
    }
  }

  private static String answer(Model model, String[] fields) throws IOException {
    List<String> words = split(fields[0], " "), cropFiles = split(fields[2], ",");
    if (!fields[3].isEmpty()) {
      float[] values = floatsIn(fields[3]);
      int width = model.featureWidth("audio");
      float[][] rows = new float[values.length / width][];
      Arrays.setAll(rows, row -> Arrays.copyOfRange(values, row * width, (row + 1) * width));
      return "" + model.scoreFeatures(words, rows, null).score;
    }
    float[] samples = fields[1].isEmpty() ? null : floatsIn(fields[1]);
    byte[][] crops = new byte[cropFiles.size()][];
    for (int index = 0; index < crops.length; index++) crops[index] = Files.readAllBytes(Path.of(cropFiles.get(index)));
    if (!fields[0].equals("*")) return "" + model.scoreSpeech(words, samples, crops).score;
    Scored scored = model.scoreSound(samples, crops);
    return scored.score + " " + String.join(" ", scored.words);
  }

  private static List<String> split(String text, String separator) {
    return text.isEmpty() ? List.of() : List.of(text.split(separator));
  }

  private static float[] floatsIn(String file) throws IOException {
    ByteBuffer bytes = ByteBuffer.wrap(Files.readAllBytes(Path.of(file))).order(ByteOrder.LITTLE_ENDIAN);
    float[] values = new float[bytes.capacity() / Float.BYTES];
    bytes.asFloatBuffer().get(values);
    return values;
  }
}
