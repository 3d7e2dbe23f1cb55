// MSA_WEB has a voice graph, and MSA_LISTENING a recogniser too. The fake microphone plays the reference sound.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";
import { json, start } from "./harness.mjs";
import { numberIn, shows, showsOnScreen, upload, watchWorkers } from "./on-page.mjs";

const { MSA_WEB: bundle, MSA_LISTENING: listening } = process.env;
const HEADER_BYTES = 44;
const wav = readFileSync(join(bundle, "reference.wav"));
const site = await start({ bundle }, join(bundle, "reference.wav"));
const requests = [];
const page = await site.open(async (page) => {
  page.context().on("request", (request) => requests.push(`${request.method()} ${request.url()}`));
  await watchWorkers(page);
  await page.addInitScript(() => {
    window.bars = [];
    const note = (changes) => changes.forEach(({ target }) => bars.push(target.parentElement.textContent));
    new MutationObserver(note).observe(document, { subtree: true, attributeFilter: ["value"] });
  });
});
after(() => site.stop());

function wavOf(levels) {
  const header = Buffer.from(wav.subarray(0, HEADER_BYTES));
  header.writeUInt32LE(36 + levels.length, 4);
  header.writeUInt32LE(levels.length, 40);
  return upload("<b>clip.wav", Buffer.concat([header, levels]));
}

/** The best correlation of the recording's loudest 50 ms with any part of what was played. Another rate would spoil it. */
function likeness(recorded) {
  const played = new Int16Array(Uint8Array.from(wav.subarray(HEADER_BYTES)).buffer);
  const peak = recorded.reduce((best, sample, place) => (sample > recorded[best] ? place : best), 0);
  const part = recorded.slice(Math.max(0, peak - 400), peak + 400);
  const dot = (first, from, second, at) => part.reduce((sum, _, place) => sum + first[from + place] * second[at + place], 0);
  const own = dot(part, 0, part, 0);
  let best = 0;
  for (let at = 0; at + part.length <= played.length; at++) {
    best = Math.max(best, dot(part, 0, played, at) / Math.sqrt(own * dot(played, at, played, at) + 1e-9));
  }
  return best;
}

test("the models load with progress", async () => {
  await shows(page, "#bundle", "Reads words, voice, face");
  assert.ok((await page.evaluate(() => bars)).some((label) => /^Loading .*: [\d.]+ of [\d.]+ MB$/.test(label)));
});

test("a microphone that is not allowed gets a message", async () => {
  await page.context().grantPermissions([]);
  await page.click("#record");
  await showsOnScreen(page, "#sound-error", "The microphone could not be opened");
});

test("a recording reaches the model at 16 kHz, and is scored with the typed words", async () => {
  await page.context().grantPermissions(["microphone"]);
  await page.click("#record");
  await shows(page, "#record", "Stop");
  await page.waitForTimeout(2000);
  await page.click("#record");
  await shows(page, "#sound", /The recording, [\d.]+ s\. Type what was said/);
  await shows(page, "#moved", "the voice alone");
  await page.fill("#sentence", "it was fine");
  await shows(page, "#moved", "The voice moved it by");
  const found = likeness(await page.evaluate(() => [...posted.find(({ job }) => job === "voiceOf").given[0]]));
  assert.ok(found > 0.9, `likeness ${found}`);
});

test("a sound file gets Python's score, and the voice's share is the difference from the words alone", async () => {
  const { words, score } = json(bundle, "reference.json").media.cases[1];
  await page.click("#forget");
  await page.fill("#sentence", words.join(" "));
  await shows(page, "#detail", "from the words alone");
  await page.setInputFiles("#sound-file", join(bundle, "reference.wav"));
  await shows(page, "#detail", "from words, voice");
  const shown = numberIn(await page.textContent("#score"));
  const [moved, alone] = (await page.textContent("#moved")).match(/[−+]?\d\.\d\d/g).map(numberIn);
  assert.ok(Math.abs(shown - score) < 0.1 && Math.abs(alone + moved - shown) < 1e-9, `${alone} + ${moved}, ${shown}, ${score}`);
  await page.click("#forget");
  await shows(page, "#detail", "from the words alone");
  assert.equal(numberIn(await page.textContent("#score")), alone);
});

test("a silent, over-long or unreadable file gets a message", async () => {
  for (const [file, message] of [
    [wavOf(Buffer.alloc(32_000)), "<b>clip.wav is silent"],
    [wavOf(Buffer.alloc(31 * 32_000)), "lasts 31 s"],
    [upload("notes.wav", "not sound"), "finds no sound"],
  ]) {
    await page.setInputFiles("#sound-file", file);
    await showsOnScreen(page, "#sound-error", message);
  }
});

test("with a recogniser, the words come from the sound", async () => {
  const { samples, words } = json(listening, "reference.json").media.transcripts[0];
  await page.setInputFiles("#files", readdirSync(listening).map((name) => join(listening, name)));
  await shows(page, "#sound", "The words are recognised");
  await page.setInputFiles("#sound-file", wavOf(wav.subarray(HEADER_BYTES + 2 * samples[0], HEADER_BYTES + 2 * samples[1])));
  await shows(page, "#sound", "clip.wav");
  await page.locator("#sound-progress").waitFor({ state: "hidden" });
  assert.equal(await page.inputValue("#sentence"), words.join(" "), await page.textContent("#sound-error"));
});

test("in all that, the page asked only for its own files, and neither it nor its workers can reach another server", async () => {
  const ownFiles = ["", ...readdirSync("dist"), ...readdirSync(bundle).map((name) => `bundle/${name}`)];
  assert.deepEqual(requests.filter((request) => !ownFiles.some((name) => request === `GET ${site.origin}/${name}`)), []);
  assert.ok(requests.includes(`GET ${site.origin}/bundle/voice.onnx`), "the workers' requests are seen too");

  const other = createServer((_, response) => response.writeHead(200, { "Access-Control-Allow-Origin": "*" }).end());
  await once(other.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${other.address().port}/`;
  const reaches = (scope) => scope.evaluate((url) => fetch(url).then(() => true, () => false), url);
  const reached = await Promise.all([page, ...page.workers().filter((worker) => worker.url().endsWith("/worker.js"))].map(reaches));
  other.close();
  assert.deepEqual(reached, [false, false, false]);
});
