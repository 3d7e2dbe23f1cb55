"""Building each precision's graph, and tightening a reduced one until it keeps the bounds."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain, cycle

import numpy as np
import onnx

from msa_export.graph.fp16 import activation_peaks, fp16_graph
from msa_export.graph.lower import int8_graph, plain_graph, value_layers
from msa_export.graph.trace import trace
from msa_export.int8.quantise import Quantiser
from msa_export.verify.unusual import unusual_texts
from msa_runtime.data.batching import Batches
from msa_runtime.data.readers import read_stored
from msa_runtime.data.utterances import Arrays
from msa_runtime.errors import MsaError
from msa_train.run import CALIBRATION, Run
from msa_train.scoring import tensors

# Predicted mean drifts to try in turn. The first leaves a margin under the bound, for other data and processors.
_DRIFT_BUDGETS = (0.021, 0.017, 0.013, 0.009, 0.005, 0.002)
_BATCH_TOKENS = 384

# A graph, and the large layers that it keeps in float.
Candidate = tuple[onnx.ModelProto, list[str]]


class Graphs:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.model = run.trained_model().requires_grad_(False)
        if (size := sum(weight.nbytes for weight in self.model.parameters())) >= onnx.checker.MAXIMUM_PROTOBUF:
            raise MsaError(
                f"The model in {run.folder} has {size / 1e9:.1f} GB of weights, and an ONNX file holds at most 2.1. "
                "Teach a smaller one with msa-train distill, and export that."
            )
        self.skeleton = trace(self.model, run.record.inputs)

    def fp32(self) -> onnx.ModelProto:
        return plain_graph(self.skeleton)

    def int8(self) -> Iterator[Candidate]:
        """The fastest graph that should keep the bounds, then ever more careful ones."""
        tried = None
        for budget in _DRIFT_BUDGETS:
            plan = self._quantiser.plan(budget)
            if plan and (forms := list(map(id, plan.values()))) != tried:
                tried = forms
                yield int8_graph(self.skeleton, plan), [name for name in self._quantiser.layers if name not in plan]

    def fp16(self) -> Iterator[Candidate]:
        plain = self.fp32()
        peaks = activation_peaks(plain, self._calibration[::4])
        yield fp16_graph(plain, peaks), []
        # The layers that bear rounding to eight bits worst are the likeliest to mind eleven.
        for budget in _DRIFT_BUDGETS[::2]:
            if kept := self._quantiser.fragile_layers(budget):
                yield fp16_graph(self.fp32(), peaks, kept), kept

    @cached_property
    def _calibration(self) -> list[Arrays]:
        """Training rows and unusual texts in batches. Some lack a modality, as they will under --without."""
        encoder = self.run.encoder
        items = encoder.encode(read_stored(self.run.folder / CALIBRATION))
        items += chain(*unusual_texts(encoder, items, "calibrating").values())
        modalities = list(encoder.spec.features)
        absences = [[], [], [], [], modalities, modalities[:1], modalities[1:]]
        batches = list(Batches(encoder, items, _BATCH_TOKENS, max_size=1 + len(items) // 8))
        for inputs, absent in zip(batches, cycle(absences)):
            for name in absent:
                inputs[name].fill(np.nan)
        return batches

    @cached_property
    def _quantiser(self) -> Quantiser:
        batches = [tensors(batch) for batch in self._calibration]
        # Errors are predicted on rows that the rounding was not fitted to.
        fitting = [batch for place, batch in enumerate(batches) if place % 4 != 3]
        return Quantiser(
            self.model, self.skeleton.layers, fitting, batches[3::4] or fitting, value_layers(self.skeleton)
        )
