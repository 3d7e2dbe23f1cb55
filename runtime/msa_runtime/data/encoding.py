"""From words and their feature rows to a graph's inputs. Training and scoring both use this code."""

import string
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, filterfalse
from pathlib import Path
from typing import cast

import numpy as np
from tokenizers import Tokenizer

from msa_runtime.data.limits import MAX_CHARACTERS, check_limit
from msa_runtime.data.pooling import pool_evenly
from msa_runtime.data.utterances import Arrays, Floats, Utterance, Utterances, is_all_zero
from msa_runtime.data.word_pieces import as_words
from msa_runtime.errors import MsaError
from msa_runtime.spec import InputSpec

# Speech uses few words again and again, so their tokens are kept, in at most about 40 MB. Then they are all forgotten.
_REMEMBERED_WORDS, _REMEMBERED_LETTERS = 200_000, 2_000_000
_CHARACTERS_AT_ONCE = 2**20
_BLOCK = 512  # utterances whose words stay in the processor's cache between one look and the next
_UNKNOWN_TOKENS = ("[UNK]", "<unk>")

# A word's token ids are the code points of a string: one small object, which is quick to fetch and to join.
_Pieces = dict[str, str]


@dataclass(slots=True)
class Encoded:
    """An utterance's tokens. Feature rows are spread over them only when a batch is made, to spare memory."""

    token_ids: Sequence[int]
    pieces_per_word: Sequence[int] | None  # None where the rows are per token already
    features: Mapping[str, Floats]

    def __len__(self) -> int:
        return len(self.token_ids)


class Encoder:
    def __init__(self, tokenizer_file: Path, spec: InputSpec) -> None:
        self.spec = spec
        self._remembered: _Pieces = {}
        self._remembered_letters = 0
        try:
            self._tokenizer = Tokenizer.from_file(str(tokenizer_file))
        except Exception as error:  # the library raises nothing narrower
            raise MsaError(f"{tokenizer_file} is missing or damaged ({error}). Restore it.") from error
        known = (self._tokenizer.token_to_id(token) for token in _UNKNOWN_TOKENS)
        self._unknown_id = next((token_id for token_id in known if token_id is not None), None)
        self._punctuation_ids = set(map(self._tokenizer.token_to_id, string.punctuation))
        self._start, self._end = chr(spec.text.start_id), chr(spec.text.end_id)
        self._zeros_are_missing = {name for name, feature in spec.features.items() if feature.zeros_are_missing}

    def in_words(self, utterances: Utterances) -> Utterances:
        return as_words(utterances, self._tokenizer)

    def in_own_tokens(self, utterances: Utterances) -> Utterances:
        """Another tokenizer's input is joined into words."""
        # The hub knows many models both with and without their publisher's name.
        if utterances.tokenizer is None or Path(utterances.tokenizer).name == Path(self.spec.text.tokenizer).name:
            return utterances
        return self.in_words(utterances)

    def encode(self, utterances: Utterances, part: slice = slice(None)) -> list[Encoded]:
        items = utterances.items[part]
        if utterances.tokenizer is not None:
            items = self.in_own_tokens(utterances.with_items(items)).items
        encoded = []
        for start in range(0, len(items), _BLOCK):
            encoded += self._encoded_block(items[start : start + _BLOCK], utterances)
        return encoded

    def _encoded_block(self, items: Sequence[Utterance], utterances: Utterances) -> list[Encoded]:
        text = self.spec.text
        pieces = self._pieces(items, utterances.source)
        encoded = []
        for item in items:
            features = item.features and self._real_features(item)
            if item.token_ids is None:
                word_pieces = [pieces[word] for word in item.words]
                if features and not any(word_pieces) and self._unknown_id is not None:
                    # Rows reach the model only at a token, so a voice with no words gets one.
                    word_pieces[:1] = [chr(self._unknown_id)]
                token_ids = list(map(ord, self._start + "".join(word_pieces) + self._end))
                encoded.append(Encoded(token_ids, list(map(len, word_pieces)), features))
            else:
                self._check_tokens(item, item.token_ids, utterances)
                encoded.append(Encoded(item.token_ids, None, features))
            if len(encoded[-1].token_ids) > text.token_limit:
                raise MsaError(
                    f"Utterance {item.id} in {utterances.source} has {len(encoded[-1])} tokens, but the backbone "
                    f"reads at most {text.token_limit}. Cut it into shorter utterances."
                )
        return encoded

    def can_read(self, item: Encoded, without: Collection[str] = ()) -> bool:
        """False for an utterance that is empty or mostly unknown tokens, and has no voice or face to go on."""
        return self._has_words(item) or bool(self.modalities_of(item, without))

    def modalities_of(self, item: Encoded, without: Collection[str] = ()) -> list[str]:
        """What the model has to go on."""
        found = ["text"] if self._has_words(item) else []
        if len(item.token_ids) > 2:  # rows at the start and end tokens are ignored
            offered = (name for name in self.spec.features if name in item.features and name not in without)
            found += [name for name in offered if np.isfinite(item.features[name]).any()]
        return found

    def refuse_too_long(self, utterances: Utterances) -> None:
        """Only the few utterances with more bytes than the limit can have too many tokens, so this is quick."""
        room = self.spec.text.token_limit - 3  # for the start and end tokens, and a first word's leading space
        suspects = [
            item for item in utterances if len(item.token_ids or " ".join(item.words).encode(errors="replace")) > room
        ]
        for item in suspects:
            self.encode(utterances.with_items([item]))

    def collate(self, batch: Sequence[Encoded], without: Collection[str] = (), length: int = 0) -> Arrays:
        """The graph's inputs, padded on the right to the longest utterance, or to `length` if that is more."""
        inputs = self._padded_tokens([item.token_ids for item in batch], length)
        for name, feature in self.spec.features.items():
            places = 1 if feature.per_utterance else inputs["input_ids"].shape[1]
            inputs[name] = spread = np.full((len(batch), places, feature.width), np.nan, np.float32)
            if name in without:
                continue
            for row, item in enumerate(batch):
                rows, count = item.features.get(name), len(item.token_ids)
                if rows is None:
                    continue
                if feature.per_utterance:
                    spread[row] = rows if len(rows) == 1 else pool_evenly(rows, 1)
                elif item.pieces_per_word is None:
                    spread[row, :count] = rows
                elif len(rows) == 1:
                    spread[row, 1 : count - 1] = rows
                else:
                    spread[row, 1 : count - 1] = rows.repeat(item.pieces_per_word, axis=0)
        return inputs

    def _padded_tokens(self, rows: Sequence[Sequence[int]], least_length: int) -> Arrays:
        counts = list(map(len, rows))
        shape = (len(rows), max(least_length, *counts))
        if min(counts) == shape[1]:  # one utterance, and most batches of a large call
            return {"input_ids": np.array(rows, np.int64), "attention_mask": np.ones(shape, np.int64)}
        input_ids, attention_mask = np.full(shape, self.spec.text.pad_id, np.int64), np.zeros(shape, np.int64)
        for row, count in enumerate(counts):
            input_ids[row, :count], attention_mask[row, :count] = rows[row], 1
        return {"input_ids": input_ids, "attention_mask": attention_mask}

    def _has_words(self, item: Encoded) -> bool:
        count, unknown = len(item.token_ids) - 2, item.token_ids.count(self._unknown_id)
        if unknown:  # an emoji is no more readable for the marks after it
            count -= sum(token_id in self._punctuation_ids for token_id in item.token_ids)
        return count > 0 and 2 * unknown <= count

    def _real_features(self, item: Utterance) -> dict[str, Floats]:
        absent = [
            name
            for name, rows in item.features.items()
            if not rows.size or (name in self._zeros_are_missing and is_all_zero(rows))
        ]
        if not absent:
            return item.features  # a copy for each utterance would add a third to the working memory
        return {name: rows for name, rows in item.features.items() if name not in absent}

    def _pieces(self, items: Sequence[Utterance], source: str) -> _Pieces:
        """The token ids of their words, among others. Words are tokenised alone, so once is enough for each."""
        for item in items:
            if (characters := sum(map(len, item.words))) > MAX_CHARACTERS:
                check_limit(characters, MAX_CHARACTERS, "characters", f"Utterance {item.id} in {source}")
        pieces = self._remembered
        words = chain.from_iterable([item.words for item in items])
        if unmet := set(filterfalse(pieces.__contains__, words)):
            pieces |= self._tokenised(list(unmet))
            self._remembered_letters += sum(map(len, unmet))
            if len(pieces) > _REMEMBERED_WORDS or self._remembered_letters > _REMEMBERED_LETTERS:
                self._remembered, self._remembered_letters = {}, 0  # not cleared, since another thread may be reading
        return pieces

    def _tokenised(self, distinct: list[str]) -> _Pieces:
        try:
            "".join(distinct).encode()
        except UnicodeEncodeError as error:
            raise MsaError(
                f"The text holds half a character ({error.object[error.start]!a}). Was an emoji cut in two?"
            ) from error
        pieces = [""] * len(distinct)
        # The tokenizer takes about a hundred bytes for each character that it is given at once.
        at_once = max(1, _CHARACTERS_AT_ONCE // max(1, *map(len, distinct)))
        for start in range(0, len(distinct), at_once):
            words = distinct[start : start + at_once]
            encoding = self._tokenizer.encode(words, is_pretokenized=True, add_special_tokens=False)
            for token_id, word_index in zip(encoding.ids, cast(list[int], encoding.word_ids), strict=True):
                pieces[start + word_index] += chr(token_id)
        return dict(zip(distinct, pieces, strict=True))

    def _check_tokens(self, item: Utterance, token_ids: Sequence[int], utterances: Utterances) -> None:
        text = self.spec.text
        framed = len(token_ids) > 1 and (token_ids[0], token_ids[-1]) == (text.start_id, text.end_id)
        if not framed or min(token_ids) < 0 or max(token_ids) >= text.vocabulary_size:
            raise MsaError(
                f"The input_ids of {item.id} in {utterances.source} are not from {text.tokenizer}: they must start "
                f"with {text.start_id}, end with {text.end_id}, and lie from 0 to {text.vocabulary_size - 1}."
            )
