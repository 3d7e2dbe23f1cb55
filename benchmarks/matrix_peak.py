"""How near our graph comes to the most int8 arithmetic that this machine can do."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from onnx import TensorProto, helper

from benchmarks.cases import Case
from benchmarks.processes import seconds_of
from msa_export.graph.builder import Builder
from msa_export.graph.int8_layers import Coding, Int8Linear
from msa_export.graph.trace import IR_VERSION, OPSET
from msa_runtime.engines.session import open_session
from msa_runtime.scoring.batches import score_with
from msa_train.scoring import TorchEngine


def matrix_share(case: Case, utterances_per_second: float, threads: int) -> dict[str, float]:
    """Our multiply-adds in linear layers, as a share of what one large int8 product reaches on every core."""
    size, op = 1024, Builder()
    ones = torch.ones(size)
    result = Int8Linear(torch.ones(size, size, dtype=torch.int8), ones, ones, Coding()).emit(op, "x", rank=2)
    tensors = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in ("x", result)]
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_model(
        helper.make_graph(op.nodes, "peak", *tensors, op.constants), opset_imports=opsets, ir_version=IR_VERSION
    )
    session, inputs, repeats = open_session(graph.SerializeToString(), 1), {"x": np.ones((256, size), np.float32)}, 200
    with ThreadPoolExecutor(threads) as pool:
        seconds = min(
            seconds_of(lambda: list(pool.map(lambda _: session.run(None, inputs), range(repeats)))) for _ in range(3)
        )
    peak = repeats * 256 * size * size / seconds

    model, counted = case.run.trained_model(), []
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.register_forward_hook(lambda layer, _, output: counted.append(output.numel() * layer.in_features))
    # The count is linear in the length, so two utterances give it for the mean length.
    items, counts = case.run.encoder.encode(case.test), []
    ends = [min(items, key=len), max(items, key=len)]
    for item in ends:
        score_with(TorchEngine(model), case.run.encoder, [item])
        counts.append(sum(counted))
        counted.clear()
    per_utterance = float(np.interp(np.mean([len(item) for item in items]), [len(item) for item in ends], counts))
    return {"peak_tmacs": peak / 1e12, "share": per_utterance * utterances_per_second / peak}
