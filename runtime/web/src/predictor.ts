/** Scores utterances with an exported bundle. docs/browser.md is the guide. */

import { Tokenizer } from "@huggingface/tokenizers";
import { InferenceSession, Tensor } from "onnxruntime-web/wasm";
import { type BundleSource, type Manifest, type Modality, MsaError, type Precision, readBundle } from "./bundle.js";

export { type BundleSource, type Manifest, type Modality, MsaError, type Precision };

const PUNCTUATION = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~";

/** One row for each word, or one row for them all. NaN or null is a missing value. */
export type Rows = ArrayLike<number | null>[];

export interface Utterance {
  words: string[];
  audio?: Rows;
  visual?: Rows;
  /** A modality that the model reads must be given or named here, unless its manifest makes it optional. */
  without?: Modality[];
}

export class Predictor {
  private readonly unknownId: number | undefined;
  private readonly punctuationIds: Set<number | undefined>;

  private constructor(
    readonly manifest: Manifest,
    readonly precision: Precision,
    private readonly tokenizer: Tokenizer,
    private readonly session: InferenceSession,
  ) {
    this.unknownId = tokenizer.token_to_id("[UNK]") ?? tokenizer.token_to_id("<unk>");
    this.punctuationIds = new Set(Array.from(PUNCTUATION, (mark) => tokenizer.token_to_id(mark)));
  }

  /** Without a precision, int8 is taken if the bundle has it. */
  static async open(source: BundleSource, precision?: Precision): Promise<Predictor> {
    const bundle = await readBundle(source, precision);
    const session = await InferenceSession.create(bundle.graph).catch((cause: unknown) => {
      throw new MsaError(`ONNX Runtime cannot load the graph: ${cause}`, { cause });
    });
    return new Predictor(bundle.manifest, bundle.precision, new Tokenizer(bundle.tokenizer, {}), session);
  }

  get modalities(): Modality[] {
    return Object.keys(this.manifest.inputs.features) as Modality[];
  }

  /** The token ids, and for each the word that it is part of, if any. */
  tokenize(words: string[]): { ids: number[]; wordOf: (number | undefined)[] } {
    const { start_id, end_id } = this.manifest.inputs.text;
    const pieces = words.map((word) => this.tokenizer.encode(word, { add_special_tokens: false }).ids);
    return {
      ids: [start_id, ...pieces.flat(), end_id],
      wordOf: [undefined, ...pieces.flatMap((ids, word) => ids.map(() => word)), undefined],
    };
  }

  /** 0 for an utterance that the model cannot read; `canRead` tells. */
  async score(utterance: Utterance): Promise<number> {
    const { inputs, readable } = this.prepare(utterance);
    return readable ? ((await this.session.run(inputs)).score!.data[0] as number) : 0;
  }

  /** False for an utterance that is empty or mostly unknown tokens, and has no voice or face to go on. */
  canRead(utterance: Utterance): boolean {
    return this.prepare(utterance).readable;
  }

  private prepare(utterance: Utterance): { inputs: Record<string, Tensor>; readable: boolean } {
    const { ids, wordOf } = this.tokenize(utterance.words);
    const limit = this.manifest.inputs.text.token_limit;
    if (ids.length > limit) {
      throw new MsaError(`The utterance has ${ids.length} tokens, but the backbone reads at most ${limit}. Shorten it.`);
    }
    if (ids.length === 2 && this.unknownId !== undefined) {
      // Rows reach the model only at a token, so a voice with no words gets one.
      ids.splice(1, 0, this.unknownId);
      wordOf.splice(1, 0, 0);
    }
    const count = ids.length - 2;
    // An emoji is no more readable for the marks after it.
    const marks = ids.filter((id) => this.punctuationIds.has(id)).length;
    let readable = count > 0 && 2 * ids.filter((id) => id === this.unknownId).length <= count - marks;
    const inputs: Record<string, Tensor> = {
      input_ids: new Tensor("int64", BigInt64Array.from(ids, BigInt), [1, ids.length]),
      attention_mask: new Tensor("int64", new BigInt64Array(ids.length).fill(1n), [1, ids.length]),
    };
    for (const [name, { width, normalisation, optional }] of Object.entries(this.manifest.inputs.features)) {
      const values = new Float32Array(ids.length * width).fill(NaN);
      const isLeftOut = utterance.without?.includes(name as Modality) || (optional && !utterance[name as Modality]);
      const given = isLeftOut ? [] : checkedRows(utterance, name as Modality, width);
      const rows = given.map((row) => Float32Array.from(row, (value) => value ?? NaN));
      // Extractors write zeros where they fail.
      const isMissing = normalisation === "training" && width > 1 && rows.every((row) => row.every((value) => value === 0));
      if (rows.length && !isMissing) {
        wordOf.forEach((word, token) => {
          if (word !== undefined) values.set(rows[rows.length === 1 ? 0 : word]!, token * width);
        });
        readable ||= count > 0 && rows.some((row) => row.some(Number.isFinite));
      }
      inputs[name] = new Tensor("float32", values, [1, ids.length, width]);
    }
    return { inputs, readable };
  }

  sentiment(score: number): "negative" | "neutral" | "positive" {
    return Math.abs(score) <= this.manifest.label_scale / 6 ? "neutral" : score > 0 ? "positive" : "negative";
  }

  close(): Promise<void> {
    return this.session.release();
  }
}

function checkedRows(utterance: Utterance, name: Modality, width: number): Rows {
  const rows = utterance[name];
  if (!rows) {
    throw new MsaError(`No ${name} was given, but this model reads ${width} ${name} features. Give them, or name ${name} in "without".`);
  }
  const odd = rows.find((row) => row.length !== width);
  if (odd) throw new MsaError(`${name} has ${odd.length ?? "no rows of"} features, but this model was trained on ${width}.`);
  if (rows.length !== 1 && rows.length !== utterance.words.length) {
    throw new MsaError(`${name} has ${rows.length} rows for ${utterance.words.length} words. Give one for each, or one for all.`);
  }
  return rows;
}
