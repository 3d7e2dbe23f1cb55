"""Why a score is what it is: how far it moves when each word, the voice or the face is left out."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from msa_runtime.data.utterances import MODALITIES, Floats, Utterance, Utterances

# Scores utterances with these modalities missing.
Scorer = Callable[[Utterances, Collection[str]], Floats]

_CHUNK = 64  # an utterance makes as many variants as it has words


@dataclass(frozen=True)
class Explanation:
    """Each figure is the score less the score without that part, so a positive one pushed the score up."""

    words: list[Floats]
    modalities: dict[str, Floats]


def explain(score: Scorer, utterances: Utterances, scores: Floats, used: Collection[str]) -> Explanation:
    """`used` names the modalities that went into `scores`."""
    without = [name for name in MODALITIES if name not in used]
    modalities = {name: scores - score(utterances, [*without, name]) for name in used}
    words = []
    for start in range(0, len(utterances), _CHUNK):
        items = utterances.items[start : start + _CHUNK]
        shortened = score(
            utterances.with_items(variant for item in items for variant in _less_each_word(item)), without
        )
        parts = np.split(shortened, np.cumsum([len(item.words) for item in items])[:-1])
        words += [whole - part for whole, part in zip(scores[start:], parts, strict=False)]
    return Explanation(words, modalities)


def _less_each_word(item: Utterance) -> Iterator[Utterance]:
    for place in range(len(item.words)):
        features = {name: rows if len(rows) == 1 else np.delete(rows, place, 0) for name, rows in item.features.items()}
        yield replace(item, words=[*item.words[:place], *item.words[place + 1 :]], features=features)
