/** Feature rows, from the caller's form to the graph's. */

import { MsaError } from "./errors.js";
import type { FeatureSpec, Modality } from "./manifest.js";
import type { Tokens } from "./tokens.js";

/** One row for each word, or one row for them all. A `per_utterance` feature takes the mean of any number. NaN or null is a missing value. */
export type Rows = ArrayLike<number | null>[];

/** No rows are returned for a modality that is missing. */
export function checkedRows(given: Rows, name: Modality, feature: FeatureSpec, wordCount: number): Float32Array[] {
  const odd = given.find((row) => row.length !== feature.width);
  if (odd !== undefined) {
    throw new MsaError(`${name} has ${odd.length ?? "no rows of"} features, but this model was trained on ${feature.width}.`);
  }
  if (!feature.per_utterance && given.length !== 1 && given.length !== wordCount) {
    throw new MsaError(`${name} has ${given.length} rows for ${wordCount} words. Give one for each, or one for all.`);
  }
  const rows = given.map((row) => Float32Array.from(row, (value) => value ?? NaN));
  // Extractors write zeros where they fail. But one feature can truly be zero, and so can one word's z-scores.
  const zerosAreMissing = feature.normalisation === "training" && feature.width > 1;
  return zerosAreMissing && rows.every((row) => row.every((value) => value === 0)) ? [] : rows;
}

/** The mean of each column's finite values, and NaN where there are none. */
export function meanRow(rows: Float32Array[], width: number): Float32Array {
  return Float32Array.from({ length: width }, (_, column) => mean(rows.map((row) => row[column]!).filter(Number.isFinite)));
}

/** A word's row at each of its tokens. */
export function spreadOverTokens(rows: Float32Array[], width: number, { wordOf }: Tokens): Float32Array {
  const values = new Float32Array(wordOf.length * width).fill(NaN);
  wordOf.forEach((word, token) => {
    if (rows.length && word !== undefined) values.set(rows[rows.length === 1 ? 0 : word]!, token * width);
  });
  return values;
}

export function mean(values: number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}
