"""Why a score is what it is: how far it moves when each word, the voice or the face is left out."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from msa_runtime.data.utterances import MODALITIES, Flags, Floats, Utterance, Utterances
from msa_runtime.data.words import has_chinese, split_words

# Scores utterances with these modalities missing.
Scorer = Callable[[Utterances, Collection[str]], Floats]

_CHUNK = 64  # an utterance makes as many variants as it has words


@dataclass(frozen=True)
class Explanation:
    """Each figure is the score less the score without that part, so a positive one pushed the score up."""

    words: list[list[tuple[str, float]]]
    modalities: dict[str, Floats]


def explanation_of(
    score: Scorer, utterances: Utterances, scores: Floats, readable: Flags, used: Collection[str]
) -> Explanation:
    """`used` names the modalities that went into `scores`. Nothing moved the score of what could not be read."""
    without = [name for name in MODALITIES if name not in used]
    modalities = {name: np.where(readable, scores - score(utterances, [*without, name]), 0) for name in used}
    words = [[(word, 0.0) for word in split_words(item.text)] for item in utterances]
    places = np.flatnonzero(readable).tolist()
    for start in range(0, len(places), _CHUNK):
        variants = {place: list(_less_each_word(utterances.items[place])) for place in places[start : start + _CHUNK]}
        shortened = utterances.with_items(variant for pairs in variants.values() for _, variant in pairs)
        shortened_scores = iter(score(shortened, without))
        for place, pairs in variants.items():
            words[place] = [(word, float(scores[place] - next(shortened_scores))) for word, _ in pairs]
    return Explanation(words, modalities)


def _less_each_word(item: Utterance) -> Iterator[tuple[str, Utterance]]:
    for place, word in enumerate(item.words):
        before, after = item.words[:place], item.words[place + 1 :]
        parts = split_words(word) if has_chinese(word) else [word]
        if len(parts) > 1:  # Chinese with no spaces loses a character at a time, and keeps its row
            for number, part in enumerate(parts):
                rest = "".join([*parts[:number], *parts[number + 1 :]])
                yield part, replace(item, words=[*before, rest, *after])
        else:
            rows_left = {
                name: rows if len(rows) == 1 else np.delete(rows, place, 0) for name, rows in item.features.items()
            }
            yield word, replace(item, words=[*before, *after], features=rows_left)
