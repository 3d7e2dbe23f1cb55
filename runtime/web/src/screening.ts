/** Whether features are the kind that a model was trained on. The rules are those of msa_runtime/data/screening.py. */

import type { FeatureSpec } from "./manifest.js";
import { mean } from "./rows.js";

const MOST_LOOKED_AT = 256; // utterances
// A new speaker or microphone moves a few columns by a few deviations. Another extractor moves many by far more.
const FAR = 8;
const FAR_SHARE = 0.1;
// Too little or too much spread shows only over many utterances.
const ENOUGH_FOR_SPREAD = 30;

/** One utterance's rows of one modality. */
export interface Track {
  rows: Float32Array[];
  wordCount: number;
}

export function evenSample<T>(utterances: T[]): T[] {
  const step = 1 + Math.floor(utterances.length / MOST_LOOKED_AT);
  return utterances.filter((_, place) => place % step === 0);
}

/** Undefined if the features are familiar. */
export function whyUnfamiliar(sample: Track[], feature: FeatureSpec): string | undefined {
  const tracks = sample.filter(({ rows }) => rows.length);
  if (feature.normalisation === "utterance") {
    // The model normalises each utterance by itself, so any scale will do, but a lone row becomes all zeros.
    const longer = tracks.filter(({ wordCount }) => wordCount > 1);
    const areLone = longer.length > 0 && longer.every(({ rows }) => rows.length === 1);
    return areLone ? "it needs one row per word, and these have one per utterance" : undefined;
  }
  const columns = deviationsByColumn(tracks.flatMap(({ rows }) => rows), feature);
  if (!columns.length) return undefined;
  const far = mean(columns.flat().map((deviation) => Number(Math.abs(deviation) > FAR)));
  // One real utterance can be odd in more columns than many are on average.
  if (far > FAR_SHARE * (1 + 1 / tracks.length)) {
    return `${Math.round(100 * far)}% of their values lie more than ${FAR} standard deviations from the training mean`;
  }
  if (tracks.length < ENOUGH_FOR_SPREAD) return undefined;
  const spread = median(columns.map(standardDeviation));
  const offset = median(columns.map((column) => Math.abs(mean(column))));
  if ((spread > 0 && spread < 0.02) || offset > 3) {
    return `a typical column is ${offset.toFixed(1)} standard deviations off, with ${Number(spread.toPrecision(2))} times the spread`;
  }
  return undefined;
}

/** Only finite values, and only the columns that have any. Rounded to float32, so that equal values have no spread at all. */
function deviationsByColumn(rows: Float32Array[], feature: FeatureSpec): number[][] {
  return feature.mean
    .map((centre, column) => rows.map((row) => Math.fround((row[column]! - centre) / feature.std[column]!)).filter(Number.isFinite))
    .filter((column) => column.length);
}

function standardDeviation(values: number[]): number {
  const centre = mean(values);
  return Math.sqrt(mean(values.map((value) => (value - centre) ** 2)));
}

function median(values: number[]): number {
  const sorted = values.toSorted((first, second) => first - second);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}
