"""From one Hugging Face model to one checked part of the front end."""

import hashlib
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import torch
from msgspec.structs import replace
from onnx.external_data_helper import set_external_data
from torch import Tensor, nn

from msa_export.front_end.face import Face
from msa_export.front_end.int8 import traced_graph
from msa_export.front_end.speech import load_speech_model
from msa_export.front_end.voice import UtteranceVoice, Voice
from msa_runtime.engines.session import open_session
from msa_runtime.errors import MsaError
from msa_runtime.files import sha256_of
from msa_runtime.media.decode import RATE
from msa_runtime.media.front_end import FrontEnd, Part, folder, record
from msa_runtime.media.recipe import FaceRecipe, Recipe, VoiceRecipe
from msa_train.backbones.pretrained import load_checked

log = logging.getLogger(__name__)

_LEAST_SIMILARITY = 0.98  # the cosine between the graph's features and PyTorch's
_PAGE = 4096


@torch.no_grad()
def make_part(recipe: Recipe, source_folder: str) -> Part:
    """The part for `recipe`, which is built unless the folder has it. Weights that it names must match."""
    if isinstance(recipe, VoiceRecipe):
        source = load_checked("WhisperModel", source_folder).encoder
    elif isinstance(recipe, FaceRecipe):
        source = load_checked("Dinov2Model", source_folder, attn_implementation="eager")
    else:
        speech = load_speech_model(source_folder, recipe.model)
        source = speech.source
    weights = _weights_name(source.requires_grad_(False))  # first, since rearranging the model changes it
    if recipe.weights and weights != recipe.weights:
        raise MsaError(
            f"The weights {recipe.weights} are needed, but '{recipe.model}' has {weights}. "
            "Name the model that the bundle was trained with, by --voice-model or --face-model."
        )
    # A folder's place on this disk is no business of a shipped bundle.
    model = Path(recipe.model).resolve().name if Path(recipe.model).is_dir() else recipe.model
    recipe = replace(recipe, model=model, weights=weights)
    if (prepared := FrontEnd.open().making(recipe)) and prepared.is_whole():
        return prepared

    log.info("Converting %s to int8", model)
    if isinstance(recipe, VoiceRecipe):
        part = _voice_part(source, recipe)
    elif isinstance(recipe, FaceRecipe):
        part = _face_part(source, recipe)
    else:
        graph, files = _written(speech.graph, "speech", recipe, speech.check)
        width = len(speech.alphabet.pieces)
        part = Part("speech", recipe.feature_set, width, graph, files, speech.alphabet, speech.framing)
    record(part)
    return part


def _voice_part(source: Any, recipe: VoiceRecipe) -> Part:
    _check_layer(source, recipe)
    voice = (UtteranceVoice if recipe.is_per_utterance else Voice)(source, recipe).eval()
    noise = torch.randn(RATE + 4321, generator=torch.Generator().manual_seed(0))
    # It is checked at a length that tracing did not see.
    build = partial(traced_graph, voice, {"waveform": noise[:RATE]}, "voice", any_length=True)
    graph, files = _written(build, "voice", recipe, partial(_check_features, recipe, voice, {"waveform": noise}))
    return Part("audio", recipe.feature_set, voice.width, graph, files)


def _face_part(source: Any, recipe: FaceRecipe) -> Part:
    _check_layer(source, recipe)
    colours = 255 * torch.rand(1, 3, 7, 7, generator=torch.Generator().manual_seed(0))
    blurred = nn.functional.interpolate(colours, recipe.crop, mode="bilinear")
    face, picture = Face(source, recipe).eval(), {"face": blurred[0].permute(1, 2, 0).contiguous()}
    build = partial(traced_graph, face, picture, "features", any_length=False)
    graph, files = _written(build, "face", recipe, partial(_check_features, recipe, face, picture))
    return Part("visual", recipe.feature_set, face.width, graph, files)


def _check_layer(source: Any, recipe: VoiceRecipe | FaceRecipe) -> None:
    if recipe.layer is not None and not 0 < recipe.layer <= (depth := source.config.num_hidden_layers):
        raise MsaError(f"The recipe reads layer {recipe.layer}, but {recipe.model} has layers 1 to {depth}.")


def _weights_name(model: Any) -> str:
    digest = hashlib.sha256(b"1")  # stored bundles pin hashes that begin so
    # Sorted, and by value alone: transformers renames weights from release to release.
    weights = (weight for key, weight in model.state_dict().items() if "masked_spec_embed" not in key)
    for weight_hash in sorted(hashlib.sha256(weight.contiguous().numpy()).digest() for weight in weights):
        digest.update(weight_hash)
    return f"{model.config.model_type}@{digest.hexdigest()[:16]}"


def _check_features(recipe: Recipe, model: nn.Module, inputs: dict[str, Tensor], session: Any) -> str:
    expected = model(**inputs).numpy()
    found = session.run(None, {name: values.numpy() for name, values in inputs.items()})[0]
    similarity = float(np.vdot(found, expected) / np.linalg.norm(found) / np.linalg.norm(expected))
    if not similarity >= _LEAST_SIMILARITY:
        raise MsaError(
            f"The graph of {recipe.model} does not match PyTorch (cosine {similarity:.3f}), so it was not kept."
        )
    return f"cosine {similarity:.4f} with PyTorch"


def _written(
    build: Callable[[], onnx.ModelProto], role: str, recipe: Recipe, check: Callable[[Any], str]
) -> tuple[str, dict[str, str]]:
    """The graph's name, and the hash of each file. They reach the front end's folder only if they pass `check`."""
    name = f"{role}-{hashlib.sha256(recipe.feature_set.encode()).hexdigest()[:8]}.onnx"
    folder().mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".draft-", dir=folder()) as drafts:
        paths = _save(build(), Path(drafts, name), weights_apart=role == "speech")
        verdict = check(open_session(paths[0], 0))
        log.info("%s: %.0f MB, %s", name, sum(path.stat().st_size for path in paths) / 1e6, verdict)
        return name, {path.name: sha256_of(path.replace(folder() / path.name)) for path in paths}


def _save(graph: onnx.ModelProto, path: Path, weights_apart: bool) -> list[Path]:
    """ONNX Runtime maps weights that lie apart, where it would parse and copy those in the graph."""
    paths = [path]
    if weights_apart:
        paths.append(path.with_suffix(".weights"))
        with paths[1].open("wb") as file:
            for tensor in graph.graph.initializer:
                if len(content := tensor.raw_data) >= _PAGE:
                    set_external_data(tensor, paths[1].name, file.tell(), len(content))
                    tensor.ClearField("raw_data")
                    file.write(content + bytes(-len(content) % _PAGE))
    path.write_bytes(graph.SerializeToString())
    return paths
