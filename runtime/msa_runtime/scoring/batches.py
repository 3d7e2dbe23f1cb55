"""Encoded utterances through an engine, which may be ONNX Runtime's or PyTorch's."""

from collections.abc import Collection, Sequence
from itertools import compress
from typing import Protocol

import numpy as np

from msa_runtime.data.batching import Batches
from msa_runtime.data.encoding import Encoded, Encoder
from msa_runtime.data.utterances import Flags, Floats


class Engine(Protocol):
    batch_tokens: int  # the size of batch that suits it

    def run(self, batches: Batches) -> list[Floats]: ...


def score_with(
    engine: Engine,
    encoder: Encoder,
    items: Sequence[Encoded],
    without: Collection[str] = (),
    batch_size: int | None = None,
    padded_to: int = 0,
) -> Floats:
    """One score for each item, in their order."""
    max_tokens = engine.batch_tokens
    if batch_size:
        # Room for that many utterances of an ordinary length; long ones get smaller batches.
        max_tokens = max(max_tokens, batch_size * encoder.spec.text.token_limit // 8)
    batches = Batches(encoder, items, max_tokens, batch_size, without, padded_to)
    return batches.in_input_order(engine.run(batches))


def score_readable(
    engine: Engine,
    encoder: Encoder,
    items: Sequence[Encoded],
    without: Collection[str] = (),
    batch_size: int | None = None,
) -> tuple[Floats, Flags]:
    """The scores, and which items the model could read. The others score 0."""
    readable = [encoder.can_read(item, without) for item in items]
    if all(readable):
        return score_with(engine, encoder, items, without, batch_size), np.array(readable, bool)
    scores = np.zeros(len(items), np.float32)
    scores[readable] = score_with(engine, encoder, list(compress(items, readable)), without, batch_size)
    return scores, np.array(readable, bool)
