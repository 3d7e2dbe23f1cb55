/** Text as the page reads and writes it. */

import type { Modality } from "../predictor.js";

const NAMES = { audio: "voice", visual: "face" };

/** Split where Python's str.split does. */
export function wordsOf(text: string): string[] {
  return text.split(/[\p{White_Space}\x1c-\x1f]+/u).filter(Boolean);
}

/** Rounded before it gets a sign, so that nothing reads "−0.00". */
export function signed(value: number): string {
  const digits = Math.abs(value).toFixed(2);
  return Number(digits) === 0 ? digits : `${value < 0 ? "−" : "+"}${digits}`;
}

export function wordsAnd(modalities: Modality[]): string {
  return modalities.length ? ["words", ...modalities.map((name) => NAMES[name])].join(", ") : "the words alone";
}
