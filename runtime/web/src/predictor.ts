/** Scores utterances with an exported bundle. docs/browser.md is the guide. */

import { type InferenceSession, Tensor } from "onnxruntime-web/wasm";
import { Bundle, type BundleSource } from "./bundle.js";
import { onlyOutput, openSession } from "./engine.js";
import { MsaError } from "./errors.js";
import { FrontEnd } from "./front-end.js";
import type { Manifest, Modality, Precision } from "./manifest.js";
import type { Crop } from "./media.js";
import type { OpenOptions } from "./options.js";
import { Recogniser } from "./recogniser.js";
import { checkedRows, meanRow, type Rows, spreadOverTokens } from "./rows.js";
import { evenSample, whyUnfamiliar } from "./screening.js";
import { type Tokens, WordTokenizer } from "./tokens.js";

export type { Progress } from "./download.js";
export { type BundleSource, type Crop, type Manifest, type Modality, MsaError, type OpenOptions, type Precision, Recogniser, type Rows };

export type Sentiment = "negative" | "neutral" | "positive";

/** Words with ready-made features. */
export interface Utterance {
  words: string[];
  audio?: Rows;
  visual?: Rows;
  /** A modality that the model reads must be given or named here, unless its manifest makes it optional. */
  without?: Modality[];
  /** Score features that are far from those of the model's training. */
  allowUnfamiliar?: boolean;
}

/** An utterance as a device captures it. If it has sound or faces, whatever else it lacks counts as missing. */
export interface Capture extends Partial<Utterance> {
  /** Mono, at 16 kHz, from −1 to 1. With no `words`, the bundle's recogniser finds them. */
  samples?: Float32Array;
  faces?: Crop[];
}

export class Predictor {
  private recogniser: Promise<Recogniser> | undefined;

  private constructor(
    readonly manifest: Manifest,
    readonly precision: Precision,
    private readonly tokenizer: WordTokenizer,
    private readonly session: InferenceSession,
    private readonly frontEnd: FrontEnd,
    private readonly openRecogniser: () => Promise<Recogniser>,
  ) {}

  /** The recogniser is large, so it is not loaded until there is sound with no words. */
  static async open(source: BundleSource, given: OpenOptions | Precision = {}): Promise<Predictor> {
    const options = typeof given === "string" ? { precision: given } : given;
    const kept = typeof source === "string" || source instanceof URL ? source : [...source]; // a file input's list can change
    const bundle = await Bundle.open(kept, options.onProgress);
    const { manifest } = bundle;
    const wanted: Precision[] = options.precision ? [options.precision] : ["int8", "fp32"];
    const [graph] = wanted.flatMap((name) => manifest.graphs.filter((entry) => entry.precision === name));
    if (!graph) throw new MsaError(`The bundle has no ${wanted.join(" or ")} graph.`);
    const content = await bundle.file(graph.file);
    const tokenizer = new WordTokenizer(await bundle.json("tokenizer.json"), manifest.inputs.text);
    const session = await openSession(content, options);
    const frontEnd = await FrontEnd.open(bundle, options).catch(async (error) => {
      await session.release();
      throw error;
    });
    return new Predictor(manifest, graph.precision as Precision, tokenizer, session, frontEnd, () => Recogniser.open(kept, options));
  }

  get modalities(): Modality[] {
    return Object.keys(this.manifest.inputs.features) as Modality[];
  }

  /** The token ids, and for each the word that it is part of, if any. */
  tokenize(words: string[]): Tokens {
    return this.tokenizer.tokenize(words);
  }

  /** 0 for an utterance that the model cannot read; `canRead` tells. */
  async score(given: Utterance | Capture): Promise<number> {
    const utterance = await this.extract(given);
    const inputs = this.inputsOf(utterance);
    const cause = utterance.allowUnfamiliar ? undefined : this.whyUnfamiliar([utterance]);
    if (cause) throw new MsaError(`${cause} Check the extractor and any scaling, name them in "without", or go on with allowUnfamiliar.`);
    return inputs ? ((await onlyOutput(this.session, inputs)) as Float32Array)[0]! : 0;
  }

  /** The words and the feature rows of a capture. This is the slow step, so keep its result to score it in several ways. */
  async extract({ samples, faces, ...given }: Capture): Promise<Utterance> {
    const isWanted = (name: Modality) => this.modalities.includes(name) && !given.without?.includes(name);
    if ((samples && given.audio) || (faces?.length && given.visual)) {
      throw new MsaError("A modality was given twice. Give samples or audio, and faces or visual.");
    }
    if (samples && isWanted("audio")) given.audio = [await this.frontEnd.voiceRow(samples)];
    if (faces?.length && isWanted("visual")) given.visual = await this.frontEnd.faceRows(faces);
    if (samples || faces) given.without = this.modalities.filter((name) => !isWanted(name) || !given[name]);
    const words = given.words ?? (samples && (await this.recognise(samples)));
    if (!Array.isArray(words)) throw new MsaError('Give "words" as a list, such as ["very", "good"], or "samples" to recognise them in.');
    return { ...given, words };
  }

  /** False for an utterance that is empty or mostly unknown tokens, and has no voice or face to go on. */
  canRead(utterance: Utterance): boolean {
    return this.inputsOf(utterance) !== undefined;
  }

  /** Why these features are not what the model was trained on, if they are not. Many utterances show what one cannot. */
  whyUnfamiliar(utterances: Utterance[]): string | undefined {
    for (const name of this.modalities) {
      const tracks = evenSample(utterances).map((utterance) => ({ rows: this.rowsOf(utterance, name), wordCount: utterance.words.length }));
      const cause = whyUnfamiliar(tracks, this.manifest.inputs.features[name]!);
      if (cause) return `The ${name} features have the right width, but are not what this model was trained on: ${cause}.`;
    }
    return undefined;
  }

  sentiment(score: number): Sentiment {
    return Math.abs(score) <= this.manifest.label_scale / 6 ? "neutral" : score > 0 ? "positive" : "negative";
  }

  async close(): Promise<void> {
    await this.session.release();
    await this.frontEnd.close();
    await (await this.recogniser?.catch(() => undefined))?.close();
  }

  private async recognise(samples: Float32Array): Promise<string[]> {
    this.recogniser ??= this.openRecogniser().catch((error) => {
      this.recogniser = undefined; // so that the next call tries again
      throw error;
    });
    return (await this.recogniser).recognise(samples);
  }

  /** Undefined if the model has nothing to go on. */
  private inputsOf(utterance: Utterance): Record<string, Tensor> | undefined {
    const tokens = this.tokenizer.encode(utterance.words);
    const { length } = tokens.ids;
    let readable = this.tokenizer.hasWords(tokens);
    const inputs: Record<string, Tensor> = {
      input_ids: new Tensor(BigInt64Array.from(tokens.ids, BigInt), [1, length]),
      attention_mask: new Tensor(new BigInt64Array(length).fill(1n), [1, length]),
    };
    for (const name of this.modalities) {
      const { width, per_utterance } = this.manifest.inputs.features[name]!;
      const rows = this.rowsOf(utterance, name);
      readable ||= length > 2 && rows.some((row) => row.some(Number.isFinite));
      inputs[name] = per_utterance
        ? new Tensor(meanRow(rows, width), [1, 1, width])
        : new Tensor(spreadOverTokens(rows, width, tokens), [1, length, width]);
    }
    return readable ? inputs : undefined;
  }

  private rowsOf(utterance: Utterance, name: Modality): Float32Array[] {
    const [given, feature] = [utterance[name], this.manifest.inputs.features[name]!];
    if (utterance.without?.includes(name) || (feature.optional && !given)) return [];
    if (!given) {
      throw new MsaError(`No ${name} was given, but this model reads ${feature.width} ${name} features. Give them, or name ${name} in "without".`);
    }
    return checkedRows(given, name, feature, utterance.words.length);
  }
}
