/** Sound and face crops, checked and put in the form that their graphs take. */

import { MsaError } from "./errors.js";
import type { FrontEndSpec } from "./manifest.js";

/** A canvas's ImageData, or RGB values from 0 to 255 by rows from the top left. */
export type Crop = Pick<ImageData, "data" | "width" | "height"> | ArrayLike<number>;

export function checkSound(samples: Float32Array, { sample_rate, most_samples }: FrontEndSpec): void {
  const expected = `mono samples from −1 to 1 at ${sample_rate} Hz`;
  if (!(samples instanceof Float32Array)) throw new MsaError(`The sound must be a Float32Array of ${expected}.`);
  if (!samples.length) throw new MsaError(`The sound has no samples. Give ${expected}, or leave the sound out.`);
  if (samples.length > most_samples) {
    const seconds = Math.ceil((10 * samples.length) / sample_rate) / 10;
    throw new MsaError(`The sound lasts ${seconds} s at ${sample_rate} Hz, but an utterance may last ${most_samples / sample_rate} s. Cut it at its pauses.`);
  }
  const odd = samples.findIndex((sample) => !Number.isFinite(sample));
  if (odd >= 0) throw new MsaError(`Sample ${odd} of the sound is ${samples[odd]}. Give ${expected}.`);
}

export function pixelsOf(crop: Crop, side: number): Float32Array {
  const isPicture = typeof crop === "object" && "width" in crop;
  if (isPicture && (crop.width !== side || crop.height !== side)) {
    throw new MsaError(`A face crop is ${crop.width} × ${crop.height} pixels, but this bundle takes ${side} × ${side}. Scale it.`);
  }
  const pixels = Float32Array.from(isPicture ? crop.data.filter((_, place) => place % 4 !== 3) : crop);
  if (pixels.length !== side * side * 3) {
    throw new MsaError(`A face crop has ${pixels.length} values, but this bundle takes ${side} × ${side} × 3 (RGB). Give a list of such crops.`);
  }
  if (!pixels.every((value) => value >= 0 && value <= 255)) throw new MsaError("A face crop has values that do not lie from 0 to 255.");
  return pixels;
}
