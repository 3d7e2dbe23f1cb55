"""Made-up pairs of words, voice and face, which teach how far each should count. No labelled video could be had.

The rule that they follow is ours: the voice and the face decide where the words say nothing, and hardly count where
the words are telling.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from msa_runtime.data.utterances import Floats, Utterance, Utterances, combine

# What an emotion's score is multiplied by when there are no words. The noise in training takes a third of it away.
_GAINS = {"audio": 1.15, "visual": 1.3}
_GAINS_TOGETHER = {"audio": 1.0, "visual": 0.45}  # speaking moves the mouth, and the faces are still pictures
_AGREEING = 0.6  # the share of pairs in which the face has the voice's sign
# What is left of that beside words: plain ones, any that score near zero, and all others.
_PLAIN, _UNDECIDED, _TELLING = 0.9, 0.2, 0.06
_NEAR_ZERO = 0.7
_SHORT = 8  # words. Acted clips are no longer, and in longer talk the voice is less to be trusted.

_KINDS = {(): 0.28, ("audio",): 0.4, ("visual",): 0.14, ("audio", "visual"): 0.18}
_WORDLESS_SHARE, _PLAIN_SHARE = 0.15, 0.35  # of the pairs that have a voice or face


class Lessons:
    def __init__(self, rows: Mapping[str, Utterances], seed: int = 0) -> None:
        """`rows` has the labelled voices and faces, of one split."""
        self._rng = np.random.default_rng(seed)
        self._described = combine(list(rows.values()))
        self._by_sign: dict[tuple[str, int], list[Utterance]] = defaultdict(list)
        for modality, utterances in rows.items():
            for item in utterances:
                self._by_sign[modality, int(np.sign(_score(item)))].append(item)

    def of(self, plain: Sequence[Utterance], others: Sequence[Utterance], count: int, split: str) -> Utterances:
        """The texts' labels are their scores alone. `plain` ones state facts, ask or greet."""
        rng, items = self._rng, []
        for number, kind in enumerate(rng.choice(len(_KINDS), count, p=list(_KINDS.values()))):
            modalities = list(_KINDS)[kind]
            draw = rng.random() if modalities else rng.uniform(0.4, 1)
            if draw < _WORDLESS_SHARE:
                text, share = Utterance("", [], label=0.0), 1.0
            elif draw < _WORDLESS_SHARE + _PLAIN_SHARE:
                text = plain[int(rng.integers(len(plain)))]
                share = _share_beside(text, _PLAIN)
            else:
                text = others[int(rng.integers(len(others)))]
                share = _share_beside(text, _UNDECIDED)
            items.append(replace(self._paired(text, modalities, share), id=f"{split}-{number}", split=split))
        return replace(self._described, items=items, source="lessons")

    def _paired(self, text: Utterance, modalities: Sequence[str], share: float) -> Utterance:
        features: dict[str, Floats] = {}
        score, sign = _score(text), self._any_sign()
        gains = _GAINS_TOGETHER if len(modalities) > 1 else _GAINS
        for modality in modalities:
            choices = self._by_sign[modality, sign]
            source = choices[self._rng.integers(len(choices))]
            features |= source.features
            score += share * gains[modality] * _score(source)
            sign = sign if self._rng.random() < _AGREEING else self._any_sign()
        return Utterance("", text.words, features, label=float(np.clip(score, -3, 3)))

    def _any_sign(self) -> int:
        return int(self._rng.integers(-1, 2))


def _share_beside(text: Utterance, at_zero: float) -> float:
    nearness = math.exp(-((_score(text) / _NEAR_ZERO) ** 2))
    return _TELLING + (at_zero - _TELLING) * nearness * min(1, _SHORT / len(text.words))


def _score(item: Utterance) -> float:
    assert isinstance(item.label, float)
    return item.label
