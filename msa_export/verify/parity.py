"""What a score promises, and measuring whether a graph keeps the promise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from msa_runtime.bundle import Parity
from msa_runtime.data.encoding import Encoded, Encoder
from msa_runtime.data.utterances import Floats
from msa_runtime.engines.cores import usable_cores
from msa_runtime.engines.cpu import CpuEngine
from msa_runtime.scoring.batches import score_with


@dataclass(frozen=True)
class Bounds:
    mean: float
    p99: float
    worst: float
    batch: float


FP32_BOUNDS = Bounds(mean=1e-4, p99=1e-4, worst=1e-4, batch=1e-4)
REDUCED_BOUNDS = Bounds(mean=0.03, p99=0.15, worst=0.5, batch=0.01)
_MAE_SLACK = 0.005
_REBATCHED = 64  # validation utterances that are scored again in other company


@dataclass(frozen=True)
class Probes:
    """What a graph is checked on: held-out utterances, then made-up ones that reach the corners."""

    encoder: Encoder
    held_out: Sequence[Encoded]
    labels: Floats
    label_scale: float
    examples: Sequence[Encoded]
    unusual: Mapping[str, Sequence[Encoded]]  # by kind

    @property
    def items(self) -> list[Encoded]:
        return [*self.held_out, *self.examples, *chain(*self.unusual.values())]

    @property
    def made_up(self) -> dict[str, slice]:
        """Where each kind of made-up utterance stands in `items`."""
        places, start = {}, len(self.held_out)
        for kind, members in {"made-up utterances": self.examples, **self.unusual}.items():
            places[kind] = slice(start, start := start + len(members))
        return places


@dataclass(frozen=True)
class Verdict:
    scores: Floats  # for Probes.items
    parity: Parity
    misses: list[str]


def check_graph(graph: Path | bytes, probes: Probes, expected: Floats, against: str, bounds: Bounds) -> Verdict:
    engine, count = CpuEngine(graph, usable_cores()), len(probes.held_out)
    scores = score_with(engine, probes.encoder, probes.items)
    drift = np.abs(scores - expected)
    worsening = np.abs(scores[:count] - probes.labels) - np.abs(expected[:count] - probes.labels)
    parity = Parity(
        against=against,
        utterances=count,
        mean=float(drift[:count].mean()),
        p99=float(np.quantile(drift[:count], 0.99)),
        worst=float(drift.max()),
        batch=_batch_dependence(engine, probes, scores),
        mae_increase=float(worsening.mean()),
        mae_increase_allowed=_MAE_SLACK + 2 * float(worsening.std()) / count**0.5,
    )
    limits = {
        "mean drift": (parity.mean, bounds.mean),
        "99th percentile drift": (parity.p99, bounds.p99),
        "worst drift": (parity.worst, bounds.worst),
        **{f"mean drift on {kind}": (float(drift[at].mean()), bounds.mean) for kind, at in probes.made_up.items()},
        "batch dependence": (parity.batch, bounds.batch),
        "MAE increase": (parity.mae_increase, parity.mae_increase_allowed),
    }
    # Written so that NaN misses.
    misses = [
        f"{name} is {found:.2g}, above {bound:.2g}" for name, (found, bound) in limits.items() if not found <= bound
    ]
    return Verdict(scores, parity, misses)


def _batch_dependence(engine: CpuEngine, probes: Probes, scores: Floats) -> float:
    """`scores` came from sorted batches with a core each. Compare them with each utterance alone, and much padded."""
    items, encoder = probes.items, probes.encoder
    chosen = [
        *range(0, len(probes.held_out), 1 + len(probes.held_out) // _REBATCHED),
        *range(len(probes.held_out), len(probes.held_out) + len(probes.examples)),
    ]
    alone = np.concatenate([score_with(engine, encoder, [items[index]]) for index in chosen])
    length = min(61, encoder.spec.text.token_limit)
    padded = score_with(engine, encoder, [items[index] for index in chosen[::2]], batch_size=5, padded_to=length)
    return float(np.abs(np.concatenate([alone - scores[chosen], padded - scores[chosen[::2]]])).max())
