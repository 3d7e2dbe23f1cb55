"""Encoded utterances in batches of like length. Scoring, training, calibration and profiling all batch here."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from msa_runtime.data.encoding import Encoded, Encoder
from msa_runtime.data.utterances import Arrays, Floats


class Batches:
    """A batch's arrays are made only when they are asked for, so each worker thread can make its own."""

    def __init__(
        self,
        encoder: Encoder,
        items: Sequence[Encoded],
        max_tokens: int,
        max_size: int | None = None,
        without: Collection[str] = (),
        padded_to: int = 0,
    ) -> None:
        self._encoder, self._items, self._without, self._padded_to = encoder, items, without, padded_to
        # For each batch, where its utterances stand in `items`.
        self.places = length_batches([len(item.token_ids) for item in items], max_tokens, max_size)

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, number: int) -> Arrays:
        members = [self._items[place] for place in self.places[number]]
        return self._encoder.collate(members, self._without, self._padded_to)

    def __iter__(self) -> Iterator[Arrays]:
        return (self[number] for number in range(len(self)))

    def in_input_order(self, scores_by_batch: Sequence[Floats]) -> Floats:
        if len(self._items) == 1:
            return scores_by_batch[0]
        scores = np.empty(len(self._items), np.float32)
        for places, batch_scores in zip(self.places, scores_by_batch, strict=True):
            scores[places] = batch_scores
        return scores


def length_batches(lengths: Sequence[int], max_tokens: int, max_size: int | None = None) -> list[list[int]]:
    """Indices in batches of like length, longest first, each within `max_tokens` once padded."""
    order = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    batches, start = [], 0
    while start < len(order):
        size = max(1, min(max_tokens // lengths[order[start]], max_size or max_tokens))
        batches.append(order[start : start + size])
        start += size
    return batches
