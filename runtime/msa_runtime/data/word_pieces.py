"""Rows that are per BERT word piece, turned into rows per word, so that any backbone can read them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import cast

import numpy as np
from tokenizers import Tokenizer

from msa_runtime.data.pooling import pool_ranges
from msa_runtime.data.utterances import Utterance, Utterances
from msa_runtime.data.words import has_chinese
from msa_runtime.errors import MsaError

UNNAMED_TOKENIZER = "one of BERT's tokenizers"  # MMSA's files do not say which, and their words must tell
_ENGLISH, _CHINESE = "bert-base-uncased", "bert-base-chinese"
_CLS, _SEP = 101, 102
_UNUSED_IN_ENGLISH = range(104, 999)  # common Chinese characters have these ids
_ROWS_COMPARED = 50
_LEAST_AGREEMENT = 0.7


def as_words(utterances: Utterances, own: Tokenizer | None = None) -> Utterances:
    """Input that came tokenised, joined into words; any other input as it is.

    `own` is a model's tokenizer. If it has the vocabulary that is needed, nothing is fetched.
    """
    if utterances.tokenizer is None:
        return utterances
    tokenizer = _tokenizer_of(utterances, own)
    items = [item if item.token_ids is None else per_word(item, item.token_ids, tokenizer) for item in utterances]
    return replace(utterances, items=items, tokenizer=None)


def per_word(item: Utterance, token_ids: Sequence[int], tokenizer: Tokenizer) -> Utterance:
    """The utterance's own words are kept if they give these pieces; otherwise the pieces are joined into words."""
    pieces, size = _pieces(token_ids), tokenizer.get_vocab_size()
    if list(token_ids[:1]) != [_CLS] or not all(0 <= piece < size for piece in pieces):
        raise MsaError(f"The token ids of utterance {item.id} are not BERT's, which begin with [CLS], {_CLS}.")
    words = list(item.words)
    encoding = tokenizer.encode(words, is_pretokenized=True, add_special_tokens=False)
    # The pieces may have been cut off at 50. The words past that are kept, with no rows.
    owners = cast(list[int], encoding.word_ids[: len(pieces)])
    if encoding.ids[: len(pieces)] != pieces:
        words, owners = [], []
        for token in (str(tokenizer.id_to_token(piece)) for piece in pieces):
            if token.startswith("##") and words:
                words[-1] += token[2:]
            else:
                words.append(token)
            owners.append(len(words) - 1)
    edges = 1 + np.searchsorted(owners, np.arange(len(words) + 1))
    features = {
        name: rows if len(rows) == 1 else pool_ranges(rows, edges[:-1], edges[1:])
        for name, rows in item.features.items()
    }
    return replace(item, words=words, features=features, token_ids=None)


def _pieces(token_ids: Sequence[int]) -> list[int]:
    """MMSA-FET cuts long rows off, [SEP] and all."""
    return list(token_ids[1:-1] if token_ids and token_ids[-1] == _SEP else token_ids[1:])


def _tokenizer_of(utterances: Utterances, own: Tokenizer | None) -> Tokenizer:
    name = Path(str(utterances.tokenizer)).name
    if name not in (UNNAMED_TOKENIZER, _ENGLISH, "bert-large-uncased", _CHINESE):
        raise MsaError(
            f"{utterances.source} was tokenised by {utterances.tokenizer}, whose tokens cannot be joined into words. "
            "Give 'words' or 'text' in place of 'input_ids'."
        )
    compared = [item for item in utterances if item.words and item.token_ids][:_ROWS_COMPARED]
    if not compared:
        pieces = {piece for item in utterances for piece in item.token_ids or ()}
        is_chinese = name == _CHINESE or (name == UNNAMED_TOKENIZER and not pieces.isdisjoint(_UNUSED_IN_ENGLISH))
        return _vocabulary(_CHINESE if is_chinese else _ENGLISH, own)
    if own and _agreement(own, compared) > _LEAST_AGREEMENT:
        return own
    likely = _CHINESE if any(has_chinese(item.text) for item in compared) else _ENGLISH
    if _agreement(_vocabulary(likely, own), compared) <= _LEAST_AGREEMENT:
        raise MsaError(
            f"The token ids in {utterances.source} are not what {likely} makes of its raw_text, so its rows cannot be "
            "matched to the words. Use the toolkit's unaligned file, or save words and rows as a features.npz."
        )
    return _vocabulary(likely, own)


def _agreement(tokenizer: Tokenizer, items: Sequence[Utterance]) -> float:
    """The share of the file's pieces that the tokenizer also finds in the words."""
    found: list[bool] = []
    for item in items:
        expected = set(tokenizer.encode(list(item.words), is_pretokenized=True, add_special_tokens=False).ids)
        found += [piece in expected for piece in _pieces(item.token_ids or ())]
    return sum(found) / len(found) if found else 1.0


def _vocabulary(name: str, own: Tokenizer | None) -> Tokenizer:
    # MiniLM, DistilBERT and many others share BERT's vocabulary. Its size and one common token tell it.
    size, token, token_id = (21_128, "的", 4638) if name == _CHINESE else (30_522, "the", 1996)
    if own and (own.get_vocab_size(), own.token_to_id(token)) == (size, token_id):
        return own
    return _fetched(name)


@cache
def _fetched(name: str) -> Tokenizer:
    try:
        return Tokenizer.from_pretrained(f"google-bert/{name}")
    except Exception as error:  # it passes on whatever the hub's client raised
        raise MsaError(
            f"Rows per word piece need {name}'s vocabulary, which is fetched once from Hugging Face, and that "
            f"failed ({error}). On a machine that is online, convert the file: msa-run inspect FILE -o features.npz"
        ) from error
