// MSA_BUNDLES lists bundle folders; the first reads audio and visual. tests/apps/test_web.py makes them, and MSA_CASES.
import assert from "node:assert/strict";
import { basename, delimiter } from "node:path";
import { after, test } from "node:test";
import { drift, inBrowser, json, start } from "./harness.mjs";

const bundles = process.env.MSA_BUNDLES.split(delimiter);
const site = await start({ ...bundles });
const page = await site.open();
after(() => site.stop());

for (const [index, bundle] of bundles.entries()) {
  for (const { precision } of json(bundle, "manifest.json").graphs.filter((graph) => graph.precision !== "fp16")) {
    test(`${basename(bundle)} replays its reference vectors in ${precision}`, async (context) => {
      const { results, tolerance } = await inBrowser(page, "replayFeatures", `/${index}`, precision);
      const { mean, worst } = drift(results);
      context.diagnostic(`mean drift ${mean.toPrecision(2)}, worst ${worst.toPrecision(2)}`);
      assert.deepEqual(results.filter((result) => !result.tokensAgree), []);
      assert.ok(mean <= tolerance.mean && worst <= tolerance.worst, `mean ${mean}, worst ${worst}`);
    });
  }
}

test("two threads give the same scores", async () => {
  const threaded = await site.open();
  const { results, tolerance } = await inBrowser(threaded, "replayFeatures", "/0", { threads: 2 });
  assert.equal(threaded.workers().length, 1);
  assert.ok(drift(results).mean <= tolerance.mean);
  await threaded.close();
});

test("a final sigma, and Chinese beyond the BMP, get Python's tokens", async () => {
  const { words, ids } = json(process.env.MSA_CASES, "tokens.json");
  for (const [index, expected] of ids.entries()) {
    const found = await page.evaluate(async ([index, words]) => {
      const predictor = await (await import("/predictor.js")).Predictor.open(`/${index}`);
      return predictor.tokenize(words).ids;
    }, [index, words]);
    assert.deepEqual(found, expected);
  }
});

test("what the model cannot read is unknown, as it is in Python", async () => {
  for (const [index, bundle] of bundles.entries()) {
    const vectors = json(bundle, "reference.json").readability ?? [];
    const found = await page.evaluate(async ([index, vectors]) => {
      const predictor = await (await import("/predictor.js")).Predictor.open(`/${index}`);
      const results = [];
      for (const { words } of vectors) {
        const utterance = { words, without: predictor.modalities };
        results.push([predictor.canRead(utterance), (await predictor.score(utterance)) !== 0]);
      }
      return results;
    }, [index, vectors]);
    assert.deepEqual(found, vectors.map(({ readable }) => [readable, readable]));
  }
});

test("a voice with no words is scored, and a row of zeros is no voice", async () => {
  const [wordless, emoji, zeros] = await page.evaluate(async () => {
    const predictor = await (await import("/predictor.js")).Predictor.open("/0");
    const score = (words, value) => {
      const audio = [Array(predictor.manifest.inputs.features.audio.width).fill(value)];
      return predictor.score({ words, audio, without: ["visual"] });
    };
    return [await score([], 0.5), await score(["😡"], 0.5), await score([], 0)];
  });
  assert.notEqual(wordless, 0);
  assert.deepEqual([emoji, zeros], [wordless, 0]);
});

test("wrong input gets a clear error", async () => {
  const messages = await page.evaluate(async () => {
    const predictor = await (await import("/predictor.js")).Predictor.open("/0");
    const row = Array(predictor.manifest.inputs.features.audio.width).fill(0);
    const utterances = [
      { words: ["good"], without: ["audio"] },
      { words: ["good"], audio: [[1, 2, 3]], without: ["visual"] },
      { words: ["good"], audio: [row, row], without: ["visual"] },
      { words: Array(600).fill("good"), without: ["audio", "visual"] },
    ];
    return Promise.all(utterances.map((utterance) => predictor.score(utterance).catch(String)));
  });
  const expected = [/^MsaError: No visual was given/, /audio has 3 features/, /2 rows for 1 words/, /602 tokens/];
  expected.forEach((pattern, index) => assert.match(messages[index], pattern));
});

test("unfamiliar features are refused, unless they are allowed", async () => {
  const [near, far, allowed] = await page.evaluate(async () => {
    const predictor = await (await import("/predictor.js")).Predictor.open("/0");
    const { mean, std } = predictor.manifest.inputs.features.audio;
    const score = (deviations, allowUnfamiliar) => {
      const audio = [mean.map((centre, column) => centre + deviations * std[column])];
      return predictor.score({ words: ["good"], audio, without: ["visual"], allowUnfamiliar }).catch(String);
    };
    return [await score(7), await score(9), await score(9, true)];
  });
  assert.match(far, /^MsaError: The audio features .* 100% of their values lie more than 8 standard deviations/);
  assert.ok(Number.isFinite(near) && Number.isFinite(allowed));
});

test("opening works again after the request for the .wasm file has failed, and reports its progress", async () => {
  const fresh = await site.open((page) => page.route("**/*.wasm", (route) => route.abort(), { times: 1 }));
  const [failure, score, finished] = await fresh.evaluate(async () => {
    const { Predictor } = await import("/predictor.js");
    const failure = await Predictor.open("/0").catch(String);
    const finished = [];
    const predictor = await Predictor.open("/0", { onProgress: ({ file, loaded, total }) => loaded === total && finished.push(file) });
    return [failure, await predictor.score({ words: ["good"], without: predictor.modalities }), finished];
  });
  assert.match(failure, /^MsaError: ONNX Runtime could not be fetched/);
  assert.ok(Number.isFinite(score));
  assert.deepEqual(finished, ["manifest.json", "model.int8.onnx", "tokenizer.json", "ONNX Runtime"]);
});
