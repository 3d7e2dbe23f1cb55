/** The voice and face graphs of a folder for a device. They hold every rule, so this only passes arrays. */

import { type InferenceSession, Tensor } from "onnxruntime-web/wasm";
import type { Bundle } from "./bundle.js";
import { onlyOutput, openSession } from "./engine.js";
import { MsaError } from "./errors.js";
import type { FrontEndSpec, Modality } from "./manifest.js";
import { checkSound, type Crop, pixelsOf } from "./media.js";
import type { OpenOptions } from "./options.js";

export class FrontEnd {
  private constructor(
    private readonly spec: FrontEndSpec | null | undefined,
    private readonly voice: InferenceSession | undefined,
    private readonly face: InferenceSession | undefined,
  ) {}

  static async open(bundle: Bundle, options: OpenOptions): Promise<FrontEnd> {
    const spec = bundle.manifest.front_end;
    const open = async (graph?: { file: string } | null) => (graph ? openSession(await bundle.file(graph.file), options) : undefined);
    const voice = await open(spec?.voice);
    const face = await open(spec?.face).catch(async (error) => {
      await voice?.release();
      throw error;
    });
    return new FrontEnd(spec, voice, face);
  }

  async voiceRow(samples: Float32Array): Promise<Float32Array> {
    if (!this.spec || !this.voice) throw this.lacking("audio", "voice");
    checkSound(samples, this.spec);
    return (await onlyOutput(this.voice, { waveform: new Tensor(samples) })) as Float32Array;
  }

  async faceRows(crops: Crop[]): Promise<Float32Array[]> {
    if (!this.spec?.face || !this.face) throw this.lacking("visual", "face");
    const side = this.spec.face.crop;
    const rows: Float32Array[] = [];
    for (const crop of crops) {
      rows.push((await onlyOutput(this.face, { face: new Tensor(pixelsOf(crop, side), [side, side, 3]) })) as Float32Array);
    }
    return rows;
  }

  async close(): Promise<void> {
    await this.voice?.release();
    await this.face?.release();
  }

  private lacking(modality: Modality, graph: string): MsaError {
    return new MsaError(this.spec?.cannot?.[modality] ?? `This bundle has no ${graph} graph. Export it with --target web.`);
  }
}
