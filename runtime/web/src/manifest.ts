/** The part of a bundle's manifest that this module reads. docs/bundle.md describes it. */

import { damaged, MsaError } from "./errors.js";

const FORMAT_VERSION = 3; // the newest that this module reads

export type Modality = "audio" | "visual";
export type Precision = "int8" | "fp32";

export interface TextSpec {
  tokenizer: string;
  token_limit: number;
  start_id: number;
  end_id: number;
}

export interface FeatureSpec {
  width: number;
  feature_set: string | null;
  normalisation: string;
  mean: number[];
  std: number[];
  optional?: boolean;
  per_utterance?: boolean;
}

export interface FrontEndSpec {
  sample_rate: number;
  most_samples: number;
  voice: { file: string } | null;
  face: { file: string; crop: number; margin: number; interval: number } | null;
  recogniser: { file: string; weights: string | null; model: string } | null;
  /** For each modality that the model reads and no graph can make, a message that says why. */
  cannot: Partial<Record<Modality, string>>;
}

export interface Manifest {
  format_version: number;
  model: string;
  label_scale: number;
  inputs: { text: TextSpec; features: Partial<Record<Modality, FeatureSpec>>; synthetic: boolean };
  graphs: { file: string; sha256: string; precision: string }[];
  files: Record<string, string>;
  front_end?: FrontEndSpec | null;
}

export function parseManifest(text: string): Manifest {
  let manifest: Partial<Manifest> | null;
  try {
    manifest = JSON.parse(text);
  } catch {
    throw damaged("manifest.json is not JSON");
  }
  if (typeof manifest?.format_version === "number" && manifest.format_version > FORMAT_VERSION) {
    throw new MsaError(
      `The bundle has format version ${manifest.format_version}, but this module reads up to version ${FORMAT_VERSION}. Upgrade it.`,
    );
  }
  if (!manifest || !isWhole(manifest)) throw damaged("manifest.json lacks fields");
  return manifest;
}

function isWhole(manifest: Partial<Manifest>): manifest is Manifest {
  const { format_version, label_scale, inputs, files, graphs, front_end } = manifest;
  const numbers = [format_version, label_scale, inputs?.text?.start_id, inputs?.text?.end_id, inputs?.text?.token_limit];
  if (front_end) numbers.push(front_end.sample_rate, front_end.most_samples);
  if (front_end?.face) numbers.push(front_end.face.crop);
  if (!numbers.every(Number.isFinite) || !inputs?.features || !files || !Array.isArray(graphs)) return false;
  return Object.values(inputs.features).every((feature) => [feature?.mean, feature?.std].every((row) => row && row.length === feature.width));
}
