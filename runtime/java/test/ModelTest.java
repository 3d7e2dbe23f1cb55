import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicReference;
import msa.Model;
import msa.MsaException;
import msa.Options;
import msa.Scored;

/** What is Java's own: text, nulls, closing and threads. Takes a device's folder with no recogniser. */
public final class ModelTest {
  private static final List<String> WORDS = List.of("very", "good");

  public static void main(String[] arguments) throws InterruptedException {
    refused(() -> new Model("no/such/caf\u00e9\ud83d\ude00"), "There is no bundle at no/such/caf\u00e9\ud83d\ude00");
    refused(() -> new Model(arguments[0], new Options().precision("int4")), "no int4 graph");
    refused(() -> new Model(arguments[0], new Options().threads(-1)), "must not be negative");
    Model model = new Model(arguments[0], new Options().threads(1).allowUnfamiliar(true));

    expect(model.score(WORDS).readable && model.score(WORDS).words.equals(WORDS));
    expect(!model.score(List.of("\ud83d\ude21")).readable && !model.score(List.of()).readable);
    expect(model.score(List.of("very", "go\0od")).score == model.score(WORDS).score);
    refused(() -> model.score(List.of("\ud83d")), "half a character");

    List<Scored> many = model.scoreMany(List.of(List.of("dull"), List.of(), WORDS));
    expect(many.size() == 3 && many.get(0).readable && !many.get(1).readable && many.get(2).words.equals(WORDS));
    expect(Math.abs(many.get(2).score - model.score(WORDS).score) < 0.01 && model.scoreMany(List.of()).isEmpty());
    refused(() -> model.scoreMany(List.of(WORDS, List.of("good ".repeat(600)))), "At index 1: The utterance has 602 tokens");

    expect(model.cropSide() == 112 && model.featureWidth("smell") == 0);
    expect(model.scoreFeatures(WORDS, null, null).score == model.score(WORDS).score);
    expect(!model.scoreFeatures(List.of(), null, null).readable);
    refused(() -> model.scoreFeatures(WORDS, new float[][] {{1, 2}, null}, null), "differ in length");
    refused(() -> model.scoreFeatures(WORDS, null, new float[][] {{1, 2}}), "visual has 2 features");
    refused(() -> model.scoreSpeech(WORDS, null, (byte[]) null), "has 0 bytes");
    refused(() -> model.scoreSound(null), "The sound is empty");
    refused(() -> model.recognise(new float[16000]), "has no recogniser");

    closeWhileInUse(model);
    model.close();
    refused(() -> model.score(WORDS), "is closed");
  }

  private static void closeWhileInUse(Model model) throws InterruptedException {
    CountDownLatch busy = new CountDownLatch(3);
    AtomicReference<String> ending = new AtomicReference<>("");
    Thread user = new Thread(() -> {
      try {
        for (; ; busy.countDown()) model.scoreSpeech(WORDS, new float[16000]);
      } catch (MsaException error) {
        ending.set(error.getMessage());
        while (busy.getCount() > 0) busy.countDown();
      }
    });
    user.start();
    busy.await();
    model.close();
    user.join();
    expect(ending.get().contains("is closed"));
  }

  private static void expect(boolean holds) {
    if (!holds) throw new AssertionError();
  }

  private static void refused(Runnable call, String message) {
    try {
      call.run();
    } catch (MsaException error) {
      if (error.getMessage().contains(message)) return;
      throw error;
    }
    throw new AssertionError("Not refused: " + message);
  }
}
