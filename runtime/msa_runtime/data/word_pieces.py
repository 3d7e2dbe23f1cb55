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
from msa_runtime.errors import MsaError

_BERT = "bert-base-uncased"
_CLS, _SEP = 101, 102


def as_words(utterances: Utterances) -> Utterances:
    """Input that came tokenised, joined into words; any other input as it is."""
    if utterances.tokenizer is None:
        return utterances
    if Path(utterances.tokenizer or "").name not in (_BERT, "bert-large-uncased"):
        raise MsaError(
            f"{utterances.source} was tokenised by {utterances.tokenizer}, whose tokens cannot be joined into words. "
            "Give 'words' or 'text' in place of 'input_ids'."
        )
    items = [item if item.token_ids is None else per_word(item, item.token_ids) for item in utterances]
    return replace(utterances, items=items, tokenizer=None)


@cache
def _bert_tokenizer() -> Tokenizer:
    try:
        return Tokenizer.from_pretrained(_BERT)
    except Exception as error:  # it passes on whatever the hub's client raised
        raise MsaError(
            f"Rows per word piece need {_BERT}'s vocabulary, which is fetched once from Hugging Face, and that "
            f"failed ({error}). On a machine that is online, convert the file: msa-run inspect FILE -o features.npz"
        ) from error


def per_word(item: Utterance, token_ids: Sequence[int]) -> Utterance:
    """The utterance's own words are kept if they give these pieces; otherwise the pieces are joined into words."""
    tokenizer, pieces = _bert_tokenizer(), list(token_ids[1:-1])
    framed = len(token_ids) > 1 and (token_ids[0], token_ids[-1]) == (_CLS, _SEP)
    if not framed or not all(0 <= piece < tokenizer.get_vocab_size() for piece in pieces):
        raise MsaError(f"The token ids of utterance {item.id} are not {_BERT}'s, which run from [CLS] to [SEP].")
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
