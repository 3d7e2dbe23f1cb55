"""From words and their feature rows to a graph's inputs. Training and scoring both use this code."""

import string
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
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

# Speech uses few words again and again, so the tokens of the first so many are kept, in about 5 MB.
_REMEMBERED_WORDS, _REMEMBERED_LETTERS = 20_000, 24
_CHARACTERS_AT_ONCE = 2**20
_UNKNOWN_TOKENS = ("[UNK]", "<unk>")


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
        self._remembered: dict[str, list[int]] = {}
        try:
            self._tokenizer = Tokenizer.from_file(str(tokenizer_file))
        except Exception as error:  # the library raises nothing narrower
            raise MsaError(f"{tokenizer_file} is missing or damaged ({error}). Restore it.") from error
        known = (self._tokenizer.token_to_id(token) for token in _UNKNOWN_TOKENS)
        self._unknown_id = next((token_id for token_id in known if token_id is not None), None)
        self._punctuation_ids = set(map(self._tokenizer.token_to_id, string.punctuation))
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
        text, items = self.spec.text, utterances.items[part]
        if utterances.tokenizer is not None:
            items = self.in_own_tokens(utterances.with_items(items)).items
        for item in items:
            _check_size(item, utterances.source)
        pieces = self._pieces(chain.from_iterable(item.words for item in items))
        encoded = []
        for item in items:
            features = self._real_features(item)
            if item.token_ids is None:
                word_pieces = [pieces[word] for word in item.words]
                if features and not any(word_pieces) and self._unknown_id is not None:
                    # Rows reach the model only at a token, so a voice with no words gets one.
                    word_pieces[:1] = [[self._unknown_id]]
                token_ids = [text.start_id, *chain.from_iterable(word_pieces), text.end_id]
                encoded.append(Encoded(token_ids, list(map(len, word_pieces)), features))
            else:
                self._check_tokens(item, item.token_ids, utterances)
                encoded.append(Encoded(item.token_ids, None, features))
            if len(encoded[-1]) > text.token_limit:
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
        shape = (len(batch), max(length, *map(len, batch)))
        input_ids = np.full(shape, self.spec.text.pad_id, np.int64)
        attention_mask = np.zeros(shape, np.int64)
        for row, item in enumerate(batch):
            input_ids[row, : len(item.token_ids)] = item.token_ids
            attention_mask[row, : len(item.token_ids)] = 1
        inputs: Arrays = {"input_ids": input_ids, "attention_mask": attention_mask}
        for name, feature in self.spec.features.items():
            places = 1 if feature.per_utterance else shape[1]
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

    def _pieces(self, words: Iterable[str]) -> dict[str, list[int]]:
        """Each distinct word's token ids. Words are tokenised alone, so once is enough for each."""
        remembered, distinct = self._remembered, set(words)
        pieces = {word: remembered[word] for word in distinct if word in remembered}
        if len(pieces) < len(distinct):
            new = self._tokenised(list(distinct - pieces.keys()))
            short = (entry for entry in new.items() if len(entry[0]) <= _REMEMBERED_LETTERS)
            remembered.update(islice(short, max(0, _REMEMBERED_WORDS - len(remembered))))
            pieces |= new
        return pieces

    def _tokenised(self, distinct: list[str]) -> dict[str, list[int]]:
        try:
            "".join(distinct).encode()
        except UnicodeEncodeError as error:
            raise MsaError(
                f"The text holds half a character ({error.object[error.start]!a}). Was an emoji cut in two?"
            ) from error
        pieces: dict[str, list[int]] = {word: [] for word in distinct}
        # The tokenizer takes about a hundred bytes for each character that it is given at once.
        at_once = max(1, _CHARACTERS_AT_ONCE // max(1, *map(len, distinct)))
        for start in range(0, len(distinct), at_once):
            words = distinct[start : start + at_once]
            encoding = self._tokenizer.encode(words, is_pretokenized=True, add_special_tokens=False)
            for token_id, word_index in zip(encoding.ids, cast(list[int], encoding.word_ids), strict=True):
                pieces[words[word_index]].append(token_id)
        return pieces

    def _check_tokens(self, item: Utterance, token_ids: Sequence[int], utterances: Utterances) -> None:
        text = self.spec.text
        framed = len(token_ids) > 1 and (token_ids[0], token_ids[-1]) == (text.start_id, text.end_id)
        if not framed or min(token_ids) < 0 or max(token_ids) >= text.vocabulary_size:
            raise MsaError(
                f"The input_ids of {item.id} in {utterances.source} are not from {text.tokenizer}: they must start "
                f"with {text.start_id}, end with {text.end_id}, and lie from 0 to {text.vocabulary_size - 1}."
            )


def _check_size(item: Utterance, source: str) -> None:
    if (characters := sum(map(len, item.words))) > MAX_CHARACTERS:
        check_limit(characters, MAX_CHARACTERS, "characters", f"Utterance {item.id} in {source}")
