import type { OnProgress } from "./download.js";
import type { Precision } from "./manifest.js";

export interface OpenOptions {
  /** By default int8, if the bundle has it. */
  precision?: Precision;
  onProgress?: OnProgress;
  /** By default up to 4 on a cross-origin isolated page, and otherwise 1. The first model that is opened decides for all. */
  threads?: number;
}
