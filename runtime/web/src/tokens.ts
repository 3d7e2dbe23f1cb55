/** From words to the token ids that Python gives them. */

import { Tokenizer } from "@huggingface/tokenizers";
import { MsaError } from "./errors.js";
import type { TextSpec } from "./manifest.js";

const PUNCTUATION = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~";
const CHINESE_BEYOND_THE_BMP = /[\u{20000}-\u{2A6DF}\u{2A700}-\u{2B81F}\u{2B920}-\u{2CEAF}\u{2F800}-\u{2FA1F}]/gu;

export interface Tokens {
  ids: number[];
  /** For each token, the word that it is part of, if any. */
  wordOf: (number | undefined)[];
}

export class WordTokenizer {
  private readonly tokenizer: Tokenizer;
  private readonly unknownId: number | undefined;
  private readonly punctuationIds: Set<number | undefined>;
  private readonly lowersCase: boolean;
  private readonly splitsChinese: boolean;

  constructor(
    definition: object,
    private readonly spec: TextSpec,
  ) {
    const tokenizer = (this.tokenizer = new Tokenizer(definition, {}));
    this.unknownId = tokenizer.token_to_id("[UNK]") ?? tokenizer.token_to_id("<unk>");
    this.punctuationIds = new Set(Array.from(PUNCTUATION, (mark) => tokenizer.token_to_id(mark)));
    this.lowersCase = tokenizer.normalizer?.("Σ").includes("σ") ?? false;
    this.splitsChinese = tokenizer.normalizer?.("中文").includes("中  文") ?? false;
  }

  tokenize(words: string[]): Tokens {
    const pieces = words.map((word) => this.piecesOf(word));
    return {
      ids: [this.spec.start_id, ...pieces.flat(), this.spec.end_id],
      wordOf: [undefined, ...pieces.flatMap((ids, word) => ids.map(() => word)), undefined],
    };
  }

  /** The tokens that the graph is given. */
  encode(words: string[]): Tokens {
    const { ids, wordOf } = this.tokenize(words);
    if (ids.length > this.spec.token_limit) {
      throw new MsaError(`The utterance has ${ids.length} tokens, but the backbone reads at most ${this.spec.token_limit}. Shorten it.`);
    }
    if (ids.length === 2 && this.unknownId !== undefined) {
      // Rows reach the model only at a token, so a voice with no words gets one.
      ids.splice(1, 0, this.unknownId);
      wordOf.splice(1, 0, 0);
    }
    return { ids, wordOf };
  }

  /** False for tokens that are mostly unknown. An emoji is no more readable for the marks after it. */
  hasWords({ ids }: Tokens): boolean {
    const count = ids.length - 2;
    const marks = ids.filter((id) => this.punctuationIds.has(id)).length;
    return count > 0 && 2 * ids.filter((id) => id === this.unknownId).length <= count - marks;
  }

  private piecesOf(word: string): number[] {
    // The JavaScript library gives a last capital sigma its final form, and looks for Chinese in UTF-16's halves.
    if (this.lowersCase) word = word.replaceAll("Σ", "σ");
    if (this.splitsChinese) word = word.replace(CHINESE_BEYOND_THE_BMP, " $& ");
    return this.tokenizer.encode(word, { add_special_tokens: false }).ids;
  }
}
