"""A table or a data file, checked whole where it is read, and scored in parts by a cluster's workers."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from msa_runtime.cluster.spreading import spread
from msa_runtime.data.utterances import Utterance, Utterances
from msa_runtime.predictor import Predictor
from msa_runtime.scoring.explain import Explanation
from msa_runtime.scoring.records import Scored

_LARGEST_PART = 8192  # utterances


class SpreadScorer:
    """It stands in for a `Predictor`. An input of fewer than `fewest` utterances is not worth starting workers for."""

    def __init__(self, predictor: Predictor, fewest: int) -> None:
        self.bundle, self._predictor, self._fewest = predictor.bundle, predictor, fewest

    def scored(
        self,
        utterances: Utterances,
        without: Collection[str],
        allow_unfamiliar: bool,
        explained: bool,
        lists_modalities: bool,
    ) -> Scored:
        predictor = self._predictor
        if len(utterances) < self._fewest:
            return predictor.scored(utterances, without, allow_unfamiliar, explained, lists_modalities)
        utterances = predictor.screened(utterances, without, allow_unfamiliar, explained)
        predictor.encoder.refuse_too_long(utterances)
        work = partial(_scored_part, predictor, utterances.with_items([]), without, explained, lists_modalities)
        parts = spread(work, utterances.items, lambda item: item.id, predictor.threads, _LARGEST_PART)
        return _joined(utterances, parts)


def _scored_part(
    predictor: Predictor,
    empty: Utterances,
    without: Collection[str],
    explained: bool,
    lists_modalities: bool,
    items: Sequence[Utterance],
) -> Scored:
    scored = predictor.scored_as_it_is(empty.with_items(items), without, explained, lists_modalities)
    return replace(scored, utterances=empty)  # they need not travel back


def _joined(utterances: Utterances, parts: Sequence[Scored]) -> Scored:
    scores = np.concatenate([part.scores for part in parts])
    readable = np.concatenate([part.readable for part in parts])
    explanations = [part.explanation for part in parts if part.explanation]
    modalities = [found for part in parts for found in part.modalities or ()]
    return Scored(utterances, scores, readable, _as_one(explanations) if explanations else None, modalities or None)


def _as_one(explanations: Sequence[Explanation]) -> Explanation:
    words: list[list[tuple[str, float]]] = []
    estimated: set[int] = set()
    for part in explanations:
        estimated.update(len(words) + place for place in part.estimated)
        words += part.words
    names = explanations[0].modalities
    modalities = {name: np.concatenate([part.modalities[name] for part in explanations]) for name in names}
    return Explanation(words, modalities, frozenset(estimated))
