"""The utterances that engines are timed on, already encoded, in a form that needs only NumPy to read."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

FIELD_LENGTH, FIELD_BATCH = 50, 32
# Single utterances are timed a few at a time, since a machine's slow spells can be shorter than one pass over them.
TURNS = [f"singles {number}" for number in range(7)]


@dataclass(frozen=True)
class Workloads:
    inputs: dict[str, Any]  # the graph's inputs for every utterance, padded alike
    members: dict[str, list[int]]  # the utterances of each workload

    @classmethod
    def load(cls, folder: Path) -> Workloads:
        return cls(dict(np.load(folder / "inputs.npz")), json.loads((folder / "workloads.json").read_text()))

    def save(self, folder: Path) -> None:
        np.savez(folder / "inputs.npz", **self.inputs)
        (folder / "workloads.json").write_text(json.dumps(self.members))

    def batches(self, name: str, max_tokens: int, as_the_field: bool = False) -> tuple[list[int], list[dict[str, Any]]]:
        """Length-sorted batches, or single utterances if `max_tokens` is 0. Also the order that they are in."""
        lengths, order = self.inputs["attention_mask"].sum(1), self.members[name]
        if max_tokens and not as_the_field:
            order = sorted(order, key=lambda index: -lengths[index])
        batches, start = [], 0
        while start < len(order):
            size = FIELD_BATCH if max_tokens and as_the_field else max(1, max_tokens // lengths[order[start]])
            chosen = order[start : start + size]
            # The field cuts utterances off at 50 tokens. Here the few longer ones only lengthen their batch.
            length = max(FIELD_LENGTH if as_the_field else 0, lengths[chosen].max())
            batches.append({key: np.ascontiguousarray(values[chosen, :length]) for key, values in self.inputs.items()})
            start += size
        return order, batches
