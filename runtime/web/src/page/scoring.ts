/** What the page asks of a predictor: a reading to show, and whether `msa-run predict` would take a file. */

import { MsaError, type Predictor, type Sentiment, type Utterance } from "../predictor.js";
import type { Features } from "./features.js";

const ENOUGH_UNREADABLE = 5; // fewer say nothing about a file, and simply come out as unknown

export interface Reading {
  text: string;
  score: number;
  sentiment: Sentiment | "unknown";
}

/** The page's forms of --without and --allow-unfamiliar. */
export interface Leeway {
  wordsAlone: boolean;
  allowUnfamiliar: boolean;
}

export async function readingOf(predictor: Predictor, utterance: Utterance): Promise<Reading> {
  const score = await predictor.score(utterance);
  return { text: utterance.words.join(" "), score, sentiment: predictor.canRead(utterance) ? predictor.sentiment(score) : "unknown" };
}

/** A file's utterances, ready to be scored one by one. The file is judged as a whole, here, before any of that. */
export function checkedFile(predictor: Predictor, { utterances, sets }: Features, leeway: Leeway): Utterance[] {
  if (!utterances.length) throw new MsaError("The file has no utterances.");
  const without = predictor.modalities.filter((name) => leeway.wordsAlone || !utterances[0]![name]);
  for (const name of predictor.modalities.filter((name) => !without.includes(name))) {
    const [found, expected] = [sets[name], predictor.manifest.inputs.features[name]!.feature_set];
    if (found && expected && found !== expected) {
      throw new MsaError(`The file has ${name} features from ${found}, but this model was trained on ${expected}.`);
    }
  }
  const chosen = utterances.map((utterance) => ({ ...utterance, without }));
  const unreadable = chosen.filter((utterance, place) => !canRead(predictor, utterance, place)).length;
  if (!leeway.allowUnfamiliar) {
    const cause = predictor.whyUnfamiliar(chosen);
    if (cause) throw new MsaError(`${cause} Check the extractor and any scaling, or tick one of the boxes.`);
    if (unreadable > chosen.length / 2 && unreadable >= ENOUGH_UNREADABLE) {
      throw new MsaError(`${unreadable} of the ${chosen.length} utterances are empty, or mostly tokens that this model does not know.`);
    }
  }
  return chosen.map((utterance) => ({ ...utterance, allowUnfamiliar: true }));
}

function canRead(predictor: Predictor, utterance: Utterance, place: number): boolean {
  try {
    return predictor.canRead(utterance);
  } catch (cause) {
    throw cause instanceof MsaError ? new MsaError(`Row ${place + 1}: ${cause.message}`, { cause }) : cause;
  }
}
