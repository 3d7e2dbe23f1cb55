// Replaying a bundle's reference vectors. This file runs in the browser.
import { Predictor } from "/predictor.js";

const WAV_HEADER_BYTES = 44;

export { Predictor };

const referenceOf = async (url) => (await fetch(`${url}/reference.json`)).json();

async function timed(predictor, utterance) {
  const started = performance.now();
  const found = await predictor.score({ ...utterance, allowUnfamiliar: true });
  return { found, milliseconds: performance.now() - started };
}

export async function soundOf(url) {
  const levels = new Int16Array(await (await fetch(`${url}/reference.wav`)).arrayBuffer(), WAV_HEADER_BYTES);
  return Float32Array.from(levels, (level) => level / 32768);
}

export async function cropsOf(url, { manifest }) {
  if (!manifest.front_end.face) return [];
  const values = new Uint8Array(await (await fetch(`${url}/reference.rgb`)).arrayBuffer());
  const size = 3 * manifest.front_end.face.crop ** 2;
  return Array.from({ length: values.length / size }, (_, place) => values.subarray(place * size, (place + 1) * size));
}

export async function replayFeatures(url, options, rounds = 1) {
  const [predictor, reference] = [await Predictor.open(url, options), await referenceOf(url)];
  const required = predictor.modalities.filter((name) => !predictor.manifest.inputs.features[name].optional);
  const results = [];
  for (const vector of Array(rounds).fill(reference.cases).flat()) {
    const tokensAgree = String(predictor.tokenize(vector.words).ids) === String(vector.input_ids);
    const scored = await timed(predictor, { ...vector, without: required.filter((name) => !vector[name]) });
    results.push({ words: vector.words, expected: vector.score, tokensAgree, ...scored });
  }
  await predictor.close();
  return { results, tolerance: reference.tolerance[predictor.precision] };
}

export async function replayMedia(url) {
  const [predictor, { media }] = [await Predictor.open(url), await referenceOf(url)];
  const [sound, crops] = [await soundOf(url), await cropsOf(url, predictor)];
  const results = [];
  for (const { words, samples, crops: places, score } of media.cases) {
    const capture = { words, samples: samples ? sound.subarray(...samples) : undefined, faces: places.map((place) => crops[place]) };
    results.push({ expected: score, ...(await timed(predictor, capture)) });
  }
  const transcripts = [];
  for (const { samples, words } of media.transcripts) {
    transcripts.push({ expected: words, found: (await predictor.extract({ samples: sound.subarray(...samples) })).words });
  }
  await predictor.close();
  return { results, transcripts, tolerance: media.tolerance };
}

/** The milliseconds for the 5 s of reference sound, in each way that the bundle can take it. The first run is the first of them. */
export async function timeSound(url, options, rounds) {
  const predictor = await Predictor.open(url, options);
  const [samples, crops] = [await soundOf(url), await cropsOf(url, predictor)];
  const words = "it was a wonderful evening and we stayed until the very end".split(" ");
  const ways = { "with its words": { words, samples } };
  if (crops.length) ways["with its words and one crop"] = { words, samples, faces: crops.slice(0, 1) };
  if (predictor.manifest.front_end.recogniser) ways["alone, recognised"] = { samples };
  const times = {};
  for (const [way, capture] of Object.entries(ways)) {
    times[way] = [];
    for (let round = 0; round < rounds; round++) times[way].push((await timed(predictor, capture)).milliseconds);
  }
  return times;
}
