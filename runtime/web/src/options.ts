import type { OnProgress } from "./download.js";
import type { Precision } from "./manifest.js";

export interface OpenOptions {
  /** By default int8, if the bundle has it. */
  precision?: Precision;
  onProgress?: OnProgress;
  /** 1 by default. More need a cross-origin isolated page. The first model that is opened decides for all. */
  threads?: number;
}
