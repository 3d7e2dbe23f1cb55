// MSA_WEB has voice and face graphs, MSA_LISTENING a recogniser, and MSA_FOREIGN reads another extractor's features.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { drift, inBrowser, json, start } from "./harness.mjs";

const { MSA_WEB: web, MSA_LISTENING: listening, MSA_FOREIGN: foreign } = process.env;
const site = await start({ web, listening, foreign });
const page = await site.open();
after(() => site.stop());

await page.evaluate(async () => {
  const { Predictor, cropsOf, soundOf } = await import("/test/in-browser.js");
  const predictor = await Predictor.open("/web");
  Object.assign(window, { Predictor, predictor, sound: await soundOf("/web"), crops: await cropsOf("/web", predictor) });
});

test("sound and faces score as they do in Python", async (context) => {
  const { results, tolerance } = await inBrowser(page, "replayMedia", "/web");
  const { mean, worst } = drift(results);
  context.diagnostic(`mean drift ${mean.toPrecision(2)}, worst ${worst.toPrecision(2)}`);
  assert.ok(mean <= tolerance.mean && worst <= tolerance.worst, `mean ${mean}, worst ${worst}`);
});

test("the voice and the face each reach the model, and silence is no voice", async () => {
  const [alone, ...others] = await page.evaluate(async () => {
    const captures = [{ faces: [] }, { samples: new Float32Array(8000) }, { samples: sound, without: ["audio"] }, { samples: sound }, { faces: crops }];
    const scores = [];
    for (const capture of captures) scores.push(await predictor.score({ words: ["well"], allowUnfamiliar: true, ...capture }));
    return scores;
  });
  assert.deepEqual(others.map((score) => score === alone), [true, true, false, false]);
});

test("a canvas's ImageData gives the row that its RGB values do", async () => {
  const [fromValues, fromPicture] = await page.evaluate(async () => {
    const side = predictor.manifest.front_end.face.crop;
    const picture = new ImageData(side, side);
    crops[0].forEach((value, place) => (picture.data[4 * Math.floor(place / 3) + (place % 3)] = value));
    return (await predictor.extract({ words: [], faces: [crops[0], picture] })).visual.map((row) => [...row]);
  });
  assert.deepEqual(fromPicture, fromValues);
});

test("sound alone is enough with a recogniser", async () => {
  const { transcripts } = await inBrowser(page, "replayMedia", "/listening");
  assert.ok(transcripts.some(({ expected }) => expected.length));
  for (const { found, expected } of transcripts) assert.deepEqual(found, expected);
});

test("wrong sound or a wrong crop gets a clear error, and the predictor goes on working", async () => {
  const outcomes = await page.evaluate(async () => {
    const captures = [
      { samples: new Float32Array() },
      { samples: new Float32Array(predictor.manifest.front_end.most_samples + 1) },
      { samples: Float32Array.of(0, NaN) },
      { samples: new Int16Array(16000) },
      { samples: sound, audio: [[1]] },
      { samples: sound.subarray(0, 8000), words: undefined },
      { faces: [new ImageData(64, 48)] },
      { faces: [crops[0].subarray(3)] },
      { faces: crops[0] },
      { faces: [Float32Array.from(crops[0], (value) => -value)] },
      { samples: Float32Array.of(0.5) },
    ];
    const outcomes = [];
    for (const capture of captures) {
      outcomes.push(await predictor.score({ words: ["good"], allowUnfamiliar: true, ...capture }).then(String, String));
    }
    return outcomes;
  });
  const errors = ["no samples", "lasts 30.1 s", "Sample 1 .* is NaN", "Float32Array", "given twice", "no recogniser", "64 × 48", "\\d+ values", "list of", "0 to 255"];
  errors.forEach((error, place) => assert.match(outcomes[place], new RegExp(`^MsaError: .*${error}`)));
  assert.ok(Number.isFinite(Number(outcomes.at(-1))), outcomes.at(-1));
});

test("a bundle that cannot make its features from sound says why", async () => {
  const message = await page.evaluate(async () => (await Predictor.open("/foreign")).score({ words: ["good"], samples: sound }).catch(String));
  assert.equal(message, `MsaError: ${json(foreign, "manifest.json").front_end.cannot.audio}`);
});

test("a missing or damaged graph gets a clear error", async () => {
  const recogniser = json(listening, "manifest.json").front_end.recogniser.file;
  for (const [folder, file, answer, cause] of [
    ["web", "voice.onnx", { status: 404 }, "is missing"],
    ["web", "voice.onnx", { contentType: "text/html", body: "<!doctype html>" }, "is missing"],
    ["web", "face.onnx", { body: "cut short" }, "does not match its hash"],
    ["listening", recogniser, { body: "cut short" }, "does not match its hash"],
  ]) {
    await page.route(`**/${folder}/${file}`, (route) => route.fulfill(answer), { times: 1 });
    const message = await page.evaluate((url) => Predictor.open(url).then((opened) => opened.score({ samples: sound })).catch(String), `/${folder}`);
    assert.ok(message.startsWith(`MsaError: The bundle is damaged (${file} ${cause}`), message);
  }
});
