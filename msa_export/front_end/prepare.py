"""From Hugging Face models to the front end's folder."""

import hashlib
import logging
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from msa_export.front_end.face import Face
from msa_export.front_end.per_frame import per_frame_graph
from msa_export.front_end.speech import Speech
from msa_export.front_end.voice import Voice
from msa_export.graph.trace import trace_module
from msa_runtime.engines.session import open_session
from msa_runtime.errors import MsaError
from msa_runtime.files import sha256_of, whole_file
from msa_runtime.media.decode import RATE
from msa_runtime.media.front_end import CROP, DESCRIPTION, FrontEnd, Part, folder
from msa_runtime.media.request import OUR_SET
from msa_train.backbones.pretrained import load_checked

log = logging.getLogger(__name__)

SPEECH_MODEL, VOICE_MODEL, FACE_MODEL = "facebook/wav2vec2-base-960h", "openai/whisper-small", "facebook/dinov2-small"
# Raise this when the features change in meaning, so that bundles trained on the old ones are refused.
_RECIPE = 1
_LEAST_SIMILARITY = 0.98  # the cosine between the graph's features and PyTorch's


def prepare_front_end(
    speech_model: str = SPEECH_MODEL, voice_model: str = VOICE_MODEL, face_model: str = FACE_MODEL
) -> Path:
    import transformers

    log.info("Preparing %s, %s and %s in %s; this is done once", speech_model, voice_model, face_model, folder())
    generator = torch.Generator().manual_seed(0)
    waveform, any_length = {"waveform": torch.randn(RATE, generator=generator)}, {0: torch.export.Dim.DYNAMIC}
    picture = nn.functional.interpolate(255 * torch.rand(1, 3, 7, 7, generator=generator), CROP, mode="bilinear")
    face = {"face": picture[0].permute(1, 2, 0).contiguous()}

    source, alphabet = load_speech_model(speech_model), transformers.AutoTokenizer.from_pretrained(speech_model)
    letters = list(alphabet.convert_ids_to_tokens(list(range(source.config.vocab_size))))
    if source.config.pad_token_id != 0 or "|" not in letters:
        raise MsaError(f"The alphabet of {speech_model} must begin with the blank, and have '|' between words.")
    front_end = FrontEnd(
        speech=_part(source, Speech, "speech.onnx", waveform, "letters", any_length),
        audio=_part(load_voice_model(voice_model), Voice, "voice.onnx", waveform, "voice", any_length),
        visual=_part(load_face_model(face_model), Face, "face.onnx", face, "features", {}),
        letters=letters,
    )
    with whole_file(folder() / DESCRIPTION) as draft:
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(front_end)))
    return folder()


def load_speech_model(name: str) -> Any:
    return load_checked("Wav2Vec2ForCTC", name, unused=("wav2vec2.masked_spec_embed",))


def load_voice_model(name: str) -> Any:
    return load_checked("WhisperModel", name).encoder


def load_face_model(name: str) -> Any:
    return load_checked("Dinov2Model", name, attn_implementation="eager")


def _feature_set(model: Any) -> str:
    digest = hashlib.sha256(str(_RECIPE).encode())
    # Sorted, and by value alone: transformers renames weights from release to release.
    weights = (weight for key, weight in model.state_dict().items() if "masked_spec_embed" not in key)
    for weight_hash in sorted(hashlib.sha256(weight.contiguous().numpy()).digest() for weight in weights):
        digest.update(weight_hash)
    return f"{OUR_SET}{model.config.model_type}@{digest.hexdigest()[:16]}"


def _part(
    source: Any, kind: type[nn.Module], file: str, example: dict[str, Tensor], output: str, axes: dict[int, Any]
) -> Part:
    feature_set = _feature_set(source)  # first, since rearranging the model changes it
    model = kind(source).eval().requires_grad_(False)
    skeleton = trace_module(model, example, dict.fromkeys(example, axes), list(example), [output])
    graph = per_frame_graph(skeleton).SerializeToString()

    # At a length that tracing did not see, where the length is free.
    probe = {name: torch.cat([values, values[:4321]]) if axes else values for name, values in example.items()}
    expected = model(**probe).numpy()
    found = open_session(graph, 0).run(None, {name: values.numpy() for name, values in probe.items()})[0]
    similarity = float(np.vdot(found, expected) / np.linalg.norm(found) / np.linalg.norm(expected))
    if not similarity >= _LEAST_SIMILARITY:
        raise MsaError(f"{file} does not match PyTorch (cosine {similarity:.3f}), so it was not written.")
    log.info("%s: %.0f MB, cosine %.4f with PyTorch", file, len(graph) / 1e6, similarity)
    with whole_file(folder() / file) as draft:
        draft.write_bytes(graph)
    return Part(file, sha256_of(folder() / file), feature_set, expected.shape[-1])
