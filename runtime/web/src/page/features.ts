/** The utterances in a features.npz, read as msa_runtime/data/arrays.py reads them. */

import { MsaError } from "../errors.js";
import type { Modality, Rows, Utterance } from "../predictor.js";
import { CONVERT, type NumpyArray, readNpz } from "./npz.js";
import { wordsOf } from "./text.js";

// The names that each array may have. The first that the file has is taken.
const NAMES = {
  words: ["words"],
  text: ["raw_text", "text", "transcript", "sentence"],
  audio: ["audio", "acoustic"],
  visual: ["visual", "vision", "video"],
  audio_set: ["audio_set"],
  visual_set: ["visual_set"],
};

export interface Features {
  utterances: Utterance[];
  sets: Partial<Record<Modality, string>>;
}

export function readFeatures(content: Uint8Array): Features {
  const arrays = readNpz(content, Object.values(NAMES).flat());
  const array = (key: keyof typeof NAMES) => {
    const name = NAMES[key].find((name) => arrays.has(name));
    const found = name ? arrays.get(name)!() : undefined;
    return name === "video" && Array.isArray(found?.values) ? undefined : found; // that can be the videos' names
  };

  const { lines, isSingle } = linesOf(array("words"), () => array("text"));
  const features: Features = { utterances: lines.map((slots) => ({ words: slots.filter(Boolean) })), sets: {} };
  for (const name of ["audio", "visual"] as const) {
    const numbers = array(name);
    if (!numbers) continue;
    const { values, shape } = numbers;
    const axes = isSingle ? [1, ...shape] : shape;
    if (Array.isArray(values) || axes[0] !== lines.length || ![2, 3].includes(axes.length) || !axes.at(-1)) {
      throw new MsaError(`'${name}' must be numbers, in the shape (N, T, D) or (N, D), where N is ${lines.length}.`);
    }
    features.utterances.forEach((utterance, index) => {
      const rows = rowsOf(values, axes.at(-1)!, index, lines.length);
      utterance[name] = withoutPadding(rows, lines[index]!);
      if (!utterance[name]) {
        throw new MsaError(`Row ${index + 1}: ${name} has ${rows.length} rows for ${utterance.words.length} words. Give one for each, or one for all.`);
      }
    });
    features.sets[name] = array(`${name}_set`)?.values[0] as string | undefined;
  }
  return features;
}

/** Each utterance's words, with "" for padding. A single utterance may leave out the N axis. */
function linesOf(words: NumpyArray | undefined, text: () => NumpyArray | undefined): { lines: string[][]; isSingle: boolean } {
  const { values, shape } = words ?? text() ?? {};
  if (!shape || !Array.isArray(values)) throw new MsaError(`The file has no 'words' or 'text' strings. ${CONVERT}`);
  if (shape.length === 2) {
    const lines = Array.from({ length: shape[0]! }, (_, index) => values.slice(index * shape[1]!, (index + 1) * shape[1]!));
    return { lines, isSingle: false };
  }
  if (!words || !shape.length) return { lines: values.map(wordsOf), isSingle: !shape.length };
  if (values.some((word) => wordsOf(word).length > 1)) {
    throw new MsaError("'words' holds sentences, not single words. Give sentences as 'text'.");
  }
  return { lines: [values], isSingle: true };
}

function rowsOf(values: Float32Array | Float64Array, width: number, index: number, count: number): Rows {
  const size = values.length / count;
  return Array.from({ length: size / width }, (_, row) => values.subarray(index * size + row * width, index * size + (row + 1) * width));
}

/** Rows stand where their words do, unless their padding is plainly on the other side. Undefined if they do not fit. */
function withoutPadding(rows: Rows, slots: string[]): Rows | undefined {
  const count = slots.filter(Boolean).length;
  if (rows.length === 1 || rows.length === count) return rows;
  if (rows.length < slots.length) return undefined;
  if (count && !isPadding(rows.filter((_, place) => !slots[place]))) {
    if (isPadding(rows.slice(0, -count))) return rows.slice(-count);
    if (isPadding(rows.slice(count))) return rows.slice(0, count);
  }
  return isPadding(rows.slice(slots.length)) ? rows.filter((_, place) => slots[place]) : undefined;
}

function isPadding(rows: Rows): boolean {
  return rows.every((row) => Array.from(row).every((value) => !value || !Number.isFinite(value)));
}
