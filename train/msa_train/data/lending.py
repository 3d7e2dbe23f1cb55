"""A voice or face for training utterances that have none, such as transcripts trained on beside recordings.

A model that only meets telling words without a voice, and a voice with empty words, never has to weigh the two. It then
lets the voice overrule the words.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from msa_runtime.data.encoding import Encoded
from msa_runtime.data.utterances import Floats

# In standard deviations of the labels. Chosen on validation data; at 1, a lent voice is all but ignored.
_LABEL_JITTER = 0.5


class Lender:
    """Lends features from an utterance with a like label, so that they keep their meaning."""

    def __init__(self, items: Sequence[Encoded], labels: Floats, modalities: Collection[str]) -> None:
        self._items, self._labels, self._jitter = items, labels, _LABEL_JITTER * float(labels.std())
        self._owners = {
            name: np.flatnonzero([len(item.features.get(name, ())) for item in items]) for name in modalities
        }

    def completed(self, index: int, rng: np.random.Generator) -> Encoded:
        item = self._items[index]
        for modality, owners in self._owners.items():
            if modality not in item.features and len(owners):
                gaps = np.abs(self._labels[owners] - rng.normal(self._labels[index], self._jitter))
                rows = self._items[rng.choice(owners[gaps == gaps.min()])].features[modality]
                count = len(item if item.pieces_per_word is None else item.pieces_per_word)
                stretched = rows[np.linspace(0, len(rows) - 1, count).round().astype(int)]
                item = replace(item, features={**item.features, modality: stretched})
        return item
