"""The starter's calibration, parity and example utterances. None of its data may be passed on, so they are made up."""

from dataclasses import replace
from typing import Any

import numpy as np

from msa_runtime.data.utterances import Floats, Utterance, Utterances
from msa_runtime.spec import InputSpec
from msa_train.models.base import SentimentModel

_SENTENCE = "I got your message this morning"
_MOODS = {"warm": 1.0, "flat": 0.0, "cross": -1.3}
# The units of each probe's two outputs, mood and strength. With them, made-up rows spread about as real ones do.
_UNITS = {"audio": (2.0, 2.6), "visual": (2.2, 1.4)}


class MadeUp:
    """Rows for which the model's probes give a chosen mood."""

    def __init__(self, model: SentimentModel[Any], spec: InputSpec) -> None:
        self._features = {str(name): feature for name, feature in spec.features.items()}
        self._directions: dict[str, Floats] = {
            name: np.linalg.pinv(model.state_dict()[f"normalisers.{name}.probe"].numpy()) for name in spec.features
        }

    def example(self) -> Utterances:
        """One sentence, said and shown in three moods."""
        items = [
            Utterance(
                name, _SENTENCE.split(), {kind: self._row(kind, mood, abs(mood) - 0.5) for kind in self._directions}
            )
            for name, mood in _MOODS.items()
        ]
        return self._described(Utterances(items, "the starter's example"))

    def beside(self, sentences: Utterances) -> Utterances:
        """A third of the sentences get a voice, and another third a face as well."""
        rng = np.random.default_rng(0)
        items = []
        for number, item in enumerate(sentences):
            kinds = list(self._directions)[: number % 3]
            items.append(replace(item, features={kind: self._row(kind, *rng.normal(0, 0.7, 2)) for kind in kinds}))
        return self._described(sentences.with_items(items))

    def _row(self, modality: str, mood: float, strength: float) -> Floats:
        mean, std = self._features[modality].moments
        outputs = np.array([[mood, strength]]) * _UNITS[modality]
        return np.asarray(mean + std * (outputs @ self._directions[modality]), np.float32)

    def _described(self, utterances: Utterances) -> Utterances:
        features = self._features.items()
        sets: dict[str, str] = {name: str(feature.feature_set) for name, feature in features}
        return replace(utterances, widths={name: feature.width for name, feature in features}, feature_sets=sets)
