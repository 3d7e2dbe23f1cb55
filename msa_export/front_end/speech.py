"""A speech model as the recogniser's graph, with its transcript checked against PyTorch's."""

from abc import ABC, abstractmethod
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import onnx
import torch
from torch import Tensor

from msa_export.front_end.int8 import traced_graph
from msa_export.front_end.parakeet import parakeet_graph
from msa_export.front_end.spectrogram import Spectrogram
from msa_export.front_end.wav2vec2 import Wav2Vec2, standardised
from msa_runtime.data.utterances import Floats
from msa_runtime.errors import MsaError
from msa_runtime.media import ctc, decode
from msa_runtime.media.decode import RATE
from msa_runtime.media.front_end import Framing
from msa_train.backbones.pretrained import load_checked

# Two sentences of our own in a synthetic voice: Piper's, trained on LJ Speech, which is in the public domain.
SYNTHETIC_SPEECH = Path(__file__).with_name("synthetic-speech.opus")
_LEAST_AGREEMENT = 0.95  # the share of letters that the graph's transcript has in common with PyTorch's
_MOST_DRIFT = 0.05  # the share of a frame's probability that may move, on average
_WAV2VEC2_LEAD_IN = 5  # frames


class SpeechModel(ABC):
    """`source` is Hugging Face's model."""

    alphabet: ctc.Alphabet
    framing: Framing

    def __init__(self, source: Any, name: str) -> None:
        self.source, self._name = source, name

    @abstractmethod
    def graph(self) -> onnx.ModelProto: ...

    @abstractmethod
    def _inputs(self, waveform: Tensor) -> Tensor:
        """What `source` takes for this sound."""

    @torch.no_grad()
    def in_pytorch(self, samples: Floats) -> Floats:
        expected: Floats = self.source(self._inputs(torch.tensor(samples))[None]).logits[0].log_softmax(-1).numpy()
        return expected

    def check(self, session: Any) -> str:
        """Raises unless the graph hears what PyTorch does. Returns a line that says how closely."""
        samples = np.concatenate(list(decode.sound(SYNTHETIC_SPEECH)))
        found = session.run(None, {"waveform": samples})[0]
        expected = self.in_pytorch(samples)
        ours, theirs = (
            " ".join(word.text for word in ctc.recognise(rows, self.alphabet)) for rows in (found, expected)
        )
        agreement = SequenceMatcher(None, ours, theirs, autojunk=False).ratio()
        # A model for another language is unsure of English, and any rounding changes its letters.
        drift = np.abs(np.exp(found) - np.exp(expected)).sum(1).mean() / 2
        if not (drift <= _MOST_DRIFT or (agreement >= _LEAST_AGREEMENT and theirs)):
            raise MsaError(
                f'The graph of {self._name} hears "{ours}" where PyTorch hears "{theirs}", so it was not kept.'
            )
        return f"{agreement:.0%} of its transcript is PyTorch's"


class _Parakeet(SpeechModel):
    def __init__(self, source: Any, name: str, tokenizer: Any, settings: dict[str, Any]) -> None:
        super().__init__(source, name)
        config, self._spectrogram = source.config, msgspec.convert(settings, Spectrogram)
        tokens = _tokens(tokenizer, config)
        pieces = ["" if token in tokenizer.all_special_tokens else token.lower() for token in tokens]
        self.alphabet = ctc.Alphabet(pieces, config.pad_token_id)
        self.framing = Framing(self._spectrogram.hop_length * config.encoder_config.subsampling_factor)

    def graph(self) -> onnx.ModelProto:
        return parakeet_graph(self.source, self._spectrogram)

    def _inputs(self, waveform: Tensor) -> Tensor:
        return self._spectrogram.of(waveform)


class _Wav2Vec2(SpeechModel):
    def __init__(self, source: Any, name: str, tokenizer: Any, settings: dict[str, Any]) -> None:
        super().__init__(source, name)
        config, self._standardise = source.config, settings.get("do_normalize", True)
        space = getattr(tokenizer, "word_delimiter_token", "|")
        self.alphabet = ctc.Alphabet.of_letters(_tokens(tokenizer, config), config.pad_token_id, space)
        span, step = 1, 1  # of a frame, in samples
        for size, stride in zip(config.conv_kernel, config.conv_stride, strict=True):
            span += (size - 1) * step
            step *= stride
        self.framing = Framing(step, overhang=span - step, lead_in=_WAV2VEC2_LEAD_IN)

    def graph(self) -> onnx.ModelProto:
        model = Wav2Vec2(self.source, self._standardise).eval()
        return traced_graph(model, {"waveform": torch.zeros(RATE)}, "pieces", any_length=True)

    def _inputs(self, waveform: Tensor) -> Tensor:
        return standardised(waveform) if self._standardise else waveform


_ARCHITECTURES = {"parakeet_ctc": _Parakeet, "wav2vec2": _Wav2Vec2}


def load_speech_model(folder: str, name: str) -> SpeechModel:
    import transformers  # seconds to import, and every `make export` loads this file

    source = load_checked("AutoModelForCTC", folder, unused=("wav2vec2.masked_spec_embed",))
    config = source.config
    has_adapters = getattr(config, "add_adapter", False) or getattr(config, "adapter_attn_dim", None)
    if config.model_type not in _ARCHITECTURES or has_adapters:
        raise MsaError(
            f"The speech model '{name}' is {config.model_type}{' with adapters' if has_adapters else ''}. "
            "Give a Parakeet CTC model, or a wav2vec 2.0 CTC model without adapters."
        )
    try:
        settings, _ = transformers.FeatureExtractionMixin.get_feature_extractor_dict(folder)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    except (OSError, ValueError, TypeError) as error:
        raise MsaError(f"The speech model '{name}' lacks its processor. Save that beside it.") from error
    if (rate := settings.get("sampling_rate", RATE)) != RATE:
        raise MsaError(f"The speech model '{name}' hears {rate} Hz. Give one for {RATE} Hz.")
    model = _ARCHITECTURES[config.model_type](source, name, tokenizer, settings)
    if not any(piece.startswith(ctc.SPACE) for piece in model.alphabet.pieces):
        raise MsaError(f"The alphabet of '{name}' has no mark between words. Give a model that writes words.")
    return model


def _tokens(tokenizer: Any, config: Any) -> list[str]:
    return [token or "" for token in tokenizer.convert_ids_to_tokens(list(range(config.vocab_size)))]
