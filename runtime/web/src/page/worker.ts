/** Everything slow happens here, so that the page never waits. A worker holds either a predictor or a recogniser. */

import { type BundleSource, type Modality, Predictor, type Progress, Recogniser, type Rows, type Utterance } from "../predictor.js";
import { readFeatures } from "./features.js";
import type { Reply, Request } from "./models.js";
import { checkedFile, type Leeway, type Reading, readingOf } from "./scoring.js";

const BLOCK_MILLISECONDS = 100; // a file is scored in blocks, so that typed text can get in between
const PROGRESS_MILLISECONDS = 50;

let predictor: Predictor;
let recogniser: Recogniser;
let fileRows: Utterance[] = [];
let lastProgress = 0;

const reply = (message: Reply) => postMessage(message);

function onProgress(progress: Progress): void {
  if (progress.loaded !== progress.total && performance.now() - lastProgress < PROGRESS_MILLISECONDS) return;
  lastProgress = performance.now();
  reply({ progress });
}

const jobs = {
  async open(source: BundleSource) {
    predictor = await Predictor.open(source, { onProgress });
    await predictor.score({ words: ["ready"], without: predictor.modalities }); // the first run is slow, and not typical
    const { manifest, precision, modalities } = predictor;
    const { voice, recogniser, most_samples, sample_rate } = manifest.front_end ?? {};
    const longestSound = voice || recogniser ? most_samples! / sample_rate! : undefined; // in seconds
    return { manifest, precision, modalities, longestSound, hasRecogniser: Boolean(recogniser) };
  },

  async openRecogniser(source: BundleSource) {
    recogniser = await Recogniser.open(source, { onProgress });
  },

  recognise: (samples: Float32Array) => recogniser.recognise(samples),

  /** A bundle may have a recogniser and no voice graph. */
  async voiceOf(samples: Float32Array) {
    if (!predictor.manifest.front_end?.voice) return undefined;
    const utterance = await predictor.extract({ words: [], samples });
    const cause = predictor.whyUnfamiliar([utterance]);
    if (cause) throw new Error(`${cause} Try other sound, or type the words.`);
    return utterance.audio;
  },

  /** The score, and the same without the voice if there is one. */
  async score(words: string[], audio: Rows | undefined) {
    const without = predictor.modalities.filter((name) => name !== "audio" || !audio);
    const started = performance.now();
    const reading = await readingOf(predictor, { words, audio, without });
    const milliseconds = performance.now() - started;
    const wordsAlone = audio && (await readingOf(predictor, { words, without: predictor.modalities }));
    return { reading, wordsAlone, milliseconds };
  },

  async openFeatures(file: File, leeway: Leeway): Promise<{ count: number; used: Modality[] }> {
    fileRows = checkedFile(predictor, readFeatures(new Uint8Array(await file.arrayBuffer())), leeway);
    return { count: fileRows.length, used: predictor.modalities.filter((name) => !fileRows[0]!.without!.includes(name)) };
  },

  async scoreFeatures(first: number): Promise<Reading[]> {
    const until = performance.now() + BLOCK_MILLISECONDS;
    const readings: Reading[] = [];
    for (let place = first; place < fileRows.length && performance.now() < until; place++) {
      readings.push(await readingOf(predictor, fileRows[place]!));
    }
    return readings;
  },
};

export type Jobs = typeof jobs;

let queue = Promise.resolve();

// One job at a time: a file must not be replaced while a block of it is scored.
onmessage = ({ data: { id, job, given } }: MessageEvent<Request>) => {
  queue = queue.then(async () => {
    try {
      reply({ id, value: await (jobs[job] as (...given: unknown[]) => unknown)(...given) });
    } catch (error) {
      reply({ id, error: error instanceof Error ? error.message : String(error) });
    }
  });
};
