/** The typed or recognised words, and their score with the voice if there is one. */

import type { Rows } from "../predictor.js";
import { element, say } from "./dom.js";
import type { OpenBundle } from "./models.js";
import { signed, wordsAnd, wordsOf } from "./text.js";
import type { Jobs } from "./worker.js";

const sentence = element<HTMLTextAreaElement>("sentence");

let bundle: OpenBundle | undefined;
let voice: Rows | undefined;
let isScoring = false;
let hasChanged = false;

export function scoreSentenceWith(opened: OpenBundle): void {
  [bundle, voice] = [opened, undefined];
  refresh();
}

/** Without `words`, the typed ones stay. */
export function setVoice(rows: Rows | undefined, words?: string[]): void {
  voice = rows;
  if (words) sentence.value = words.join(" ");
  refresh();
}

/** Keys that come while the model runs make one more run between them, on the newest text. */
async function refresh(): Promise<void> {
  hasChanged = true;
  if (isScoring) return;
  isScoring = true;
  while (hasChanged) {
    hasChanged = false;
    await scoreOnce();
  }
  isScoring = false;
}

async function scoreOnce(): Promise<void> {
  const [opened, words] = [bundle, wordsOf(sentence.value)];
  try {
    if (opened && (words.length || voice)) show(await opened.worker.call("score", words, voice), opened.manifest.label_scale);
    else element("result").hidden = true;
    say("sentence-error", "");
  } catch (error) {
    element("result").hidden = true;
    if (!hasChanged) say("sentence-error", (error as Error).message);
  }
}

function show({ reading, wordsAlone, milliseconds }: Awaited<ReturnType<Jobs["score"]>>, scale: number): void {
  const place = (id: string, score: number) => (element(id).style.left = `${50 + 50 * Math.max(-1, Math.min(1, score / scale))}%`);
  const isCompared = wordsAlone !== undefined && wordsAlone.sentiment !== "unknown";
  element("result").hidden = false;
  element("result").dataset.sentiment = reading.sentiment;
  say("score", reading.sentiment === "unknown" ? "?" : signed(reading.score));
  say("sentiment", reading.sentiment);
  say("low", `−${scale}`);
  say("high", `+${scale}`);
  place("marker", reading.score);
  element("words-marker").hidden = !isCompared;
  if (isCompared) {
    place("words-marker", wordsAlone.score);
    const moved = Number(reading.score.toFixed(2)) - Number(wordsAlone.score.toFixed(2)); // so that the figures shown add up
    say("moved", `The voice moved it by ${signed(moved)}, from ${signed(wordsAlone.score)} for the words alone.`);
  } else {
    say("moved", wordsAlone ? "This is the voice alone, with no words." : "");
  }
  say("detail", `${milliseconds.toFixed(1)} ms, from ${wordsAlone && !isCompared ? "the voice" : wordsAnd(wordsAlone ? ["audio"] : [])}`);
}

sentence.addEventListener("input", refresh);
