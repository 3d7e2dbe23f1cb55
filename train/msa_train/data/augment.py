"""New utterances made from the training ones, for a teacher to score when there is no other text."""

from dataclasses import replace

import numpy as np

from msa_runtime.data.utterances import Utterance, Utterances
from msa_runtime.data.words import split_words

_DROPPED_WORDS = 0.15


def augmented(train: Utterances, copies: int, seed: int) -> Utterances:
    """Each copy loses some words, or has its end replaced by another utterance's. Rows stay with their words."""
    rng = np.random.default_rng(seed)
    sources = [item for item in map(_in_separate_words, train) if len(item.words) > 1]
    items: list[Utterance] = []
    for item in sources * copies:
        if rng.random() < 0.5:
            pieces = [(item, np.flatnonzero(rng.random(len(item.words)) >= _DROPPED_WORDS))]
        else:
            other = sources[rng.integers(len(sources))]
            cut = rng.uniform(0.2, 0.8)  # the same share of each, so that the result is no longer than they are
            start, end = np.arange(len(item.words)), np.arange(len(other.words))
            pieces = [(item, start[: round(cut * len(start))]), (other, end[round(cut * len(end)) :])]
        items.append(_joined(pieces, f"{item.id}+{len(items)}"))
    return replace(train, items=items, source="augmented training utterances")


def _in_separate_words(item: Utterance) -> Utterance:
    """A Chinese sentence would be one word, with nothing to drop or splice."""
    has_row_for_each_word = any(len(rows) > 1 for rows in item.features.values())
    return item if has_row_for_each_word else replace(item, words=split_words(item.text))


def _joined(pieces: list[tuple[Utterance, np.typing.NDArray[np.intp]]], name: str) -> Utterance:
    words = [item.words[place] for item, places in pieces for place in places]
    shared = [modality for modality in pieces[0][0].features if all(modality in item.features for item, _ in pieces)]
    features = {
        modality: pieces[0][0].features[modality]
        if all(len(item.features[modality]) == 1 for item, _ in pieces)
        else np.concatenate([item.features[modality].take(places, 0, mode="clip") for item, places in pieces])
        for modality in shared
    }
    return Utterance(name, words, features, speaker=pieces[0][0].speaker, is_copy=True)
