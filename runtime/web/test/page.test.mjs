// MSA_PLAIN is a bundle that reads audio and visual, and MSA_CASES has feature files with Python's verdicts on them.
import assert from "node:assert/strict";
import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { drift, json, start } from "./harness.mjs";
import { numberIn, shows, showsOnScreen, upload, watchWorkers } from "./on-page.mjs";

const { MSA_PLAIN: bundle, MSA_CASES: cases } = process.env;
const site = await start({ bundle });
const page = await site.open(watchWorkers);
after(() => site.stop());

async function load(name) {
  await page.setInputFiles("#features", join(cases, `${name}.npz`));
  await page.locator("#file-progress").waitFor({ state: "hidden" });
}

test("the served bundle opens by itself, and scores what is typed", async () => {
  await page.keyboard.type("wonderful");
  await shows(page, "#detail", /\d ms, from the words alone/);
  await page.fill("#sentence", "😡");
  await shows(page, "#sentiment", "unknown");
  await page.fill("#sentence", "good ".repeat(600));
  await shows(page, "#sentence-error", "602 tokens");
});

test("keys that come while the model runs make one more run, on the newest text", async () => {
  await page.evaluate(() => {
    const sentence = document.getElementById("sentence");
    posted.length = 0;
    sentence.value = "good ".repeat(400);
    for (const key of "x".repeat(20)) {
      sentence.value += key;
      sentence.dispatchEvent(new Event("input"));
    }
  });
  await page.waitForFunction(() => posted.at(-1).given[0].at(-1).length === 20);
  assert.equal(await page.evaluate(() => posted.length), 2);
});

test("a score that rounds to zero has no sign", async () => {
  const { buildSync } = await import("esbuild");
  const [{ text }] = buildSync({ entryPoints: ["src/page/text.ts"], format: "esm", write: false }).outputFiles;
  const { signed } = await import(`data:text/javascript,${encodeURIComponent(text)}`);
  assert.deepEqual([-0.004, 0.004, -0.006, 1].map(signed), ["0.00", "0.00", "−0.01", "+1.00"]);
});

const REFUSALS = {
  "many-shifted": /a typical column is [\d.]+ standard deviations off/,
  flat: /with [\d.]+ times the spread/,
  far: /\d+% of their values lie more than 8 standard deviations/,
  "too-few-rows": /has 3 rows for 5 words/,
  narrow: /has 3 /,
};

for (const [name, { scores, refusal }] of Object.entries(json(cases, "verdicts.json"))) {
  test(`the file ${name} gets Python's ${refusal ? "refusal" : "scores, in all its rows"}`, async () => {
    assert.equal(Boolean(refusal), name in REFUSALS, refusal);
    await load(name);
    if (refusal) return showsOnScreen(page, "#file-error", refusal.match(REFUSALS[name])[0]);
    const shown = await page.locator("#rows td:nth-child(2)").allTextContents();
    assert.equal(shown.length, scores.length, await page.textContent("#file-error"));
    assert.ok(drift(scores.map((expected, row) => ({ expected, found: numberIn(shown[row]) }))).mean <= 0.05);
    await shows(page, "#file-summary", "from words, voice, face");
  });
}

test("a refused file can be scored on its words alone, or as it is", async () => {
  await load("far");
  await page.check("#words-alone");
  await shows(page, "#file-summary", "2 utterances, from the words alone");
  await page.uncheck("#words-alone");
  await page.check("#allow-unfamiliar");
  await shows(page, "#file-summary", "2 utterances, from words, voice, face");
  await page.uncheck("#allow-unfamiliar");
});

test("a file's text stays text, and what is no .npz is refused", async () => {
  await load("markup");
  await shows(page, "#rows", "<b>bold</b> <img src=x>");
  assert.equal(await page.locator("main img, main b").count(), 0);
  await page.setInputFiles("#features", upload("features.npz", "not a zip"));
  await showsOnScreen(page, "#file-error", "not a readable .npz");
  await load("single");
});

test("a damaged or newer bundle is refused, and the open one goes on working", async () => {
  const manifest = json(bundle, "manifest.json");
  const withManifest = (changes) => upload("manifest.json", JSON.stringify({ ...manifest, ...changes }));
  for (const [files, message] of [
    [[upload("notes.txt", "")], "manifest.json is missing"],
    [[upload("manifest.json", "{")], "is not JSON"],
    [[withManifest({ format_version: 99 })], "format version 99"],
    [[withManifest({ inputs: {} })], "lacks fields"],
    [[withManifest({ graphs: [{ ...manifest.graphs[0], file: "../x" }] })], "outside its folder"],
    [[withManifest({})], "model.int8.onnx is missing"],
    [[withManifest({}), upload("model.int8.onnx", "cut")], "does not match its hash"],
  ]) {
    await page.setInputFiles("#files", files);
    await showsOnScreen(page, "#bundle-error", message);
  }
  await page.fill("#sentence", "😡");
  await shows(page, "#sentiment", "unknown");
});

test("an empty folder gets an answer", async () => {
  mkdirSync(join(cases, "empty"), { recursive: true });
  // Playwright's own way of choosing a folder waits for files, and none come.
  const devTools = await page.context().newCDPSession(page);
  const { result } = await devTools.send("Runtime.evaluate", { expression: "document.getElementById('folder')" });
  await devTools.send("DOM.setFileInputFiles", { objectId: result.objectId, files: [join(cases, "empty")] });
  await showsOnScreen(page, "#bundle-error", "No files came");
});

test("chosen files open, with no reload after the request for the .wasm file has failed", async () => {
  await page.context().route("**/*.wasm", (route) => route.abort(), { times: 1 });
  await page.setInputFiles("#files", readdirSync(bundle).map((name) => join(bundle, name)));
  await showsOnScreen(page, "#bundle-error", "ONNX Runtime could not be fetched");
  await page.click("#retry");
  await page.locator("#bundle-progress").waitFor({ state: "hidden" });
  assert.equal(await page.textContent("#bundle-error"), "");
  await page.fill("#sentence", "wonderful");
  await shows(page, "#score", /\d/);
});
