/** From sound to words. The graph does the decoding, and gives text. */

import { type InferenceSession, Tensor } from "onnxruntime-web/wasm";
import { Bundle, type BundleSource } from "./bundle.js";
import { onlyOutput, openSession } from "./engine.js";
import { MsaError } from "./errors.js";
import type { FrontEndSpec } from "./manifest.js";
import { checkSound } from "./media.js";
import type { OpenOptions } from "./options.js";

export class Recogniser {
  private constructor(
    private readonly spec: FrontEndSpec,
    private readonly session: InferenceSession,
  ) {}

  /** Only the bundle's recogniser is loaded. */
  static async open(source: BundleSource, options: OpenOptions = {}): Promise<Recogniser> {
    const bundle = await Bundle.open(source, options.onProgress);
    const spec = bundle.manifest.front_end;
    if (!spec?.recogniser) {
      throw new MsaError("This bundle has no recogniser. Give the words with the sound, or export it with --target web --recogniser.");
    }
    const { file, weights } = spec.recogniser;
    const graph = await bundle.file(file);
    return new Recogniser(spec, await openSession(graph, options, weights ? { [weights]: await bundle.file(weights) } : {}));
  }

  /** No words for silence, or for speech that is unclear. */
  async recognise(samples: Float32Array): Promise<string[]> {
    checkSound(samples, this.spec);
    const text = (await onlyOutput(this.session, { waveform: new Tensor(samples) })) as Uint8Array;
    return new TextDecoder().decode(text).split(" ").filter(Boolean);
  }

  close(): Promise<void> {
    return this.session.release();
  }
}
