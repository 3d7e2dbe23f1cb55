"""The recogniser as a device runs it: from samples to text, with the decoding inside the graph."""

import shutil
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

from msa_export.graph.builder import Builder
from msa_runtime.bundle import RecogniserGraph
from msa_runtime.media.clarity import _LEAST_SURENESS
from msa_runtime.media.ctc import SPACE, Alphabet
from msa_runtime.media.front_end import Framing, Part, folder
from msa_runtime.media.recognise import _SHORTEST, _SILENCE

_GRAPH, _WEIGHTS = "recogniser.onnx", "recogniser.weights"
_SAMPLES, _PADDED = "waveform", "padded_waveform"


def write_recogniser(part: Part, draft: Path) -> RecogniserGraph:
    assert part.alphabet and part.framing
    model = onnx.load(folder() / part.graph, load_external_data=False)
    add_decoding(model, part.alphabet, part.framing)
    weights = part.files.keys() - {part.graph}
    for name in weights:
        shutil.copyfile(folder() / name, draft / _WEIGHTS)
    for tensor in model.graph.initializer:
        for entry in tensor.external_data:
            if entry.key == "location":
                entry.value = _WEIGHTS
    (draft / _GRAPH).write_bytes(model.SerializeToString())
    return RecogniserGraph(_GRAPH, _WEIGHTS if weights else None, part.recipe.model)


def add_decoding(model: onnx.ModelProto, alphabet: Alphabet, framing: Framing) -> None:
    """Make the graph's one output `text`: the word pieces joined, as UTF-8 bytes, with a space before each word."""
    graph, before, after = model.graph, Builder(), Builder()
    before.scope, after.scope = "framing", "decoding"
    before.rename(_padded(before, framing), _PADDED)
    after.rename(_text(after, graph.output[0].name, alphabet), "text")
    for node in graph.node:
        node.input[:] = [_PADDED if name == _SAMPLES else name for name in node.input]
    for node in reversed(before.nodes):
        graph.node.insert(0, node)
    graph.node.extend(after.nodes)
    graph.initializer.extend([*before.constants, *after.constants])
    del graph.output[:], graph.value_info[:]  # the traced lengths no longer hold
    graph.output.append(helper.make_tensor_value_info("text", TensorProto.UINT8, ["bytes"]))


def _padded(op: Builder, framing: Framing) -> str:
    shortfall = op("Max", op("Sub", [_SHORTEST], op("Shape", _SAMPLES)), [0])
    lead_in, tail = [framing.lead_in * framing.samples], op("Add", shortfall, [framing.overhang])
    return op("Pad", _SAMPLES, op("Concat", lead_in, tail, axis=0))


def _text(op: Builder, log_probabilities: str, alphabet: Alphabet) -> str:
    """As `ctc.recognise` reads them: each frame's likeliest piece, of which one that lasts counts once."""
    best = op("ArgMax", log_probabilities, axis=1, keepdims=0)
    previous = op("Concat", [-1], op("Slice", best, [0], [-1]), axis=0)
    is_new = op("Not", op("Equal", best, previous))
    is_speech = op("And", _is_audible(op), _is_sure(op, log_probabilities, best, is_new, alphabet))
    pieces = op("Compress", best, op("And", is_new, is_speech))
    padded = op("Reshape", op("Gather", _spellings(alphabet), pieces), [-1])
    return op("Cast", op("Compress", padded, op("Greater", padded, np.int32(0))), to=TensorProto.UINT8)


def _spellings(alphabet: Alphabet) -> np.ndarray:
    """Each piece's bytes, padded with zeros."""
    spelt = np.array([piece.replace(SPACE, " ").encode() for piece in alphabet.pieces])
    return spelt.view(np.uint8).reshape(len(spelt), -1).astype(np.int32)


def _is_audible(op: Builder) -> str:
    swing = op("Sub", op("ReduceMax", _SAMPLES), op("ReduceMin", _SAMPLES))
    is_long_enough = op("GreaterOrEqual", op("Shape", _SAMPLES), [_SHORTEST])
    return op("And", is_long_enough, op("GreaterOrEqual", swing, np.float32(2 * _SILENCE)))


def _is_sure(op: Builder, log_probabilities: str, best: str, is_new: str, alphabet: Alphabet) -> str:
    """As `clarity.sure_and_guessed` judges one phrase: by its words' sureness, weighted by their letters."""

    def of_frames(values: list[int] | list[bool]) -> str:
        return op("Gather", np.array(values, np.float32), best)

    new = op("Cast", is_new, to=TensorProto.FLOAT)
    begins_word = op("Mul", new, of_frames([piece.startswith(SPACE) for piece in alphabet.pieces]))
    letters = op("Mul", new, of_frames([len(piece.removeprefix(SPACE)) for piece in alphabet.pieces]))
    is_spoken = of_frames(alphabet.has_letters.tolist())
    word = op("CumSum", begins_word, 0)
    in_same_word = op("Cast", op("Equal", op("Unsqueeze", word, [1]), word), to=TensorProto.FLOAT)
    likeliest = op("Mul", op("ReduceMax", log_probabilities, [1], keepdims=0), is_spoken)
    spoken_frames = op("Max", op("MatMul", in_same_word, is_spoken), np.float32(1))
    sureness = op("Exp", op("Div", op("MatMul", in_same_word, likeliest), spoken_frames))
    return op(
        "GreaterOrEqual",
        op("ReduceSum", op("Mul", letters, op("Sub", sureness, np.float32(_LEAST_SURENESS)))),
        np.float32(0),
    )
