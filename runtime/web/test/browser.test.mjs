// MSA_BUNDLES lists bundle folders; the first reads audio and visual. `make test-web` makes them.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { basename, delimiter, join } from "node:path";
import { after, test } from "node:test";
import { replay, start } from "./harness.mjs";

const bundles = process.env.MSA_BUNDLES.split(delimiter);
const site = await start(bundles);
after(() => site.stop());

const json = (bundle, name) => JSON.parse(readFileSync(join(bundle, name), "utf8"));
const upload = (name, content) => ({ name, mimeType: "application/octet-stream", buffer: Buffer.from(content) });

for (const [index, bundle] of bundles.entries()) {
  for (const { precision } of json(bundle, "manifest.json").graphs.filter((graph) => graph.precision !== "fp16")) {
    test(`${basename(bundle)} replays its reference vectors in ${precision}`, async (context) => {
      const { results, tolerance } = await replay(await site.open(), `/${index}`, precision);
      const drifts = results.map((result) => result.drift);
      const [mean, worst] = [drifts.reduce((sum, drift) => sum + drift) / drifts.length, Math.max(...drifts)];
      context.diagnostic(`mean drift ${mean.toPrecision(2)}, worst ${worst.toPrecision(2)}`);
      assert.deepEqual(results.filter((result) => !result.tokensAgree), []);
      assert.ok(mean <= tolerance.mean && worst <= tolerance.worst, `mean ${mean}, worst ${worst}`);
    });
  }
}

test("what the model cannot read is unknown, as it is in Python", async () => {
  for (const [index, bundle] of bundles.entries()) {
    const vectors = json(bundle, "reference.json").readability ?? [];
    const found = await (await site.open()).evaluate(async ([index, vectors]) => {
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
  const [wordless, emoji, zeros] = await (await site.open()).evaluate(async () => {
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
  const messages = await (await site.open()).evaluate(async () => {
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

test("the page refuses a damaged or newer bundle", async () => {
  const page = await site.open();
  const manifest = json(bundles[0], "manifest.json");
  const withManifest = (changes) => upload("manifest.json", JSON.stringify({ ...manifest, ...changes }));
  for (const [files, message] of [
    [[upload("notes.txt", "")], "manifest.json is missing"],
    [[upload("manifest.json", "{")], "is not JSON"],
    [[withManifest({ format_version: 3 })], "format version 3"],
    [[withManifest({ inputs: {} })], "lacks fields"],
    [[withManifest({ graphs: [{ ...manifest.graphs[0], file: "../x" }] })], "outside its folder"],
    [[withManifest({})], "model.int8.onnx is missing"],
    [[withManifest({}), upload("model.int8.onnx", "cut")], "does not match its hash"],
  ]) {
    await page.setInputFiles("#files", files);
    await page.locator("#error", { hasText: message }).waitFor();
  }
});

test("the page scores typed text and loaded features, keeps text as text, and sends nothing", async () => {
  const page = await site.open();
  const requests = [];
  page.on("request", (request) => requests.push(request.url()));
  await page.setInputFiles("#files", readdirSync(bundles[0]).map((name) => join(bundles[0], name)));

  await page.fill("#sentence", "<img src=x> wonderful");
  await page.locator("#detail", { hasText: /\d ms, from the words alone/ }).waitFor();

  await page.fill("#sentence", "😡");
  await page.locator("#sentiment", { hasText: "unknown" }).waitFor();

  await page.setInputFiles("#features", join(bundles[0], "example.npz"));
  await page.locator("#detail", { hasText: "from words, voice, face" }).waitFor();
  const shown = Number((await page.textContent("#score")).replace("−", "-"));
  assert.ok(Math.abs(shown - json(bundles[0], "reference.json").cases[0].score) < 0.15);

  await page.setInputFiles("#features", process.env.MSA_MARKUP_NPZ);
  await page.locator("#utterance", { hasText: "<b>bold</b>" }).waitFor();
  assert.equal(await page.locator("main img, main b").count(), 0);

  await page.setInputFiles("#features", upload("features.npz", "not a zip"));
  await page.locator("#error", { hasText: "not a readable .npz" }).waitFor();
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  assert.deepEqual(requests, [`${site.origin}/ort-wasm-simd-threaded.wasm`]);
});
