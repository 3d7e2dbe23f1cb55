"""A Hugging Face model, by id or from a folder, as our backbone's weights and a bundle's tokenizer."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import ModelCard, hf_hub_download
from safetensors import SafetensorError
from torch import Tensor

from msa_runtime.errors import MsaError, some_of
from msa_runtime.spec import TextSpec
from msa_train.backbones.encoder import BackboneShape
from msa_train.backbones.families import is_ours, renamed_weights
from msa_train.backbones.generic import GenericBackbone, generic_shape, generic_weights
from msa_train.backbones.tokenizer import word_tokenizer


@dataclass(frozen=True)
class Pretrained:
    shape: BackboneShape
    weights: dict[str, Tensor]
    text: TextSpec
    tokenizer_json: str
    licence: str


def load_pretrained(name: str, lowercase: bool = True) -> Pretrained:
    model, tokenizer = _from_hugging_face(name)
    shape, weights = _as_ours(model) if is_ours(model.config) else _as_generic(model, name)
    text = TextSpec(
        # A folder's place on this disk is no business of a shipped bundle.
        tokenizer=Path(name).resolve().name if Path(name).is_dir() else name,
        vocabulary_size=shape.vocabulary_size,
        token_limit=shape.positions,
        pad_id=tokenizer.pad_token_id,
        start_id=tokenizer.cls_token_id,
        end_id=tokenizer.sep_token_id,
    )
    return Pretrained(shape, weights, text, word_tokenizer(tokenizer, lowercase), _licence(name))


def load_checked(architecture: str, name: str, unused: tuple[str, ...] = (), **options: Any) -> Any:
    """transformers fills the weights that it cannot find with random numbers; here that is an error."""
    with _loading(name) as transformers:
        loader = getattr(transformers, architecture)
        model, report = loader.from_pretrained(name, dtype=torch.float32, output_loading_info=True, **options)
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unused)):
        raise MsaError(f"The model '{name}' lacks the weights {some_of(missing)}. Download or save it again.")
    return model


@contextmanager
def _loading(name: str) -> Iterator[Any]:
    import transformers  # seconds to import, and only a new run needs it

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield transformers
    except MsaError:
        raise
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise MsaError(
            f"Cannot load the model '{name}': {str(error).strip().splitlines()[0]}\n"
            "Give a Hugging Face model id, or a folder written by save_pretrained."
        ) from error


def _from_hugging_face(name: str) -> tuple[Any, Any]:
    """What can be refused is refused before the weights are downloaded."""
    with _loading(name) as transformers:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        kind = type(config)
        generates = kind in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
        only_generates = generates and kind not in transformers.MODEL_FOR_MASKED_LM_MAPPING
        if only_generates or config.is_encoder_decoder or getattr(config, "is_decoder", False):
            raise _unsuitable(name, f"it is a {config.model_type} model that generates text, and no plain encoder")
        if is_ours(config) and (positions := getattr(config, "position_embedding_type", "absolute")) != "absolute":
            raise _unsuitable(name, f"it has {positions} positions, which transformers' {config.model_type} ignores")
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if not tokenizer.is_fast:
        raise _unsuitable(
            name,
            f"its {type(tokenizer).__name__} is Python code, and a bundle needs one that a tokenizer.json can hold",
        )
    if None in (tokenizer.pad_token_id, tokenizer.cls_token_id, tokenizer.sep_token_id):
        raise _unsuitable(name, "its tokenizer lacks a pad, cls or sep token")
    # Where the tokenizer's files are missing, transformers makes up an empty one.
    if not config.vocab_size / 2 < len(tokenizer) <= config.vocab_size:
        raise MsaError(
            f"The backbone '{name}' has {config.vocab_size} word embeddings, but its tokenizer has {len(tokenizer)} "
            "tokens. Save the model's own tokenizer beside it."
        )
    return load_checked("AutoModel", name, unused=("pooler.",), trust_remote_code=False), tokenizer


def _as_ours(model: Any) -> tuple[BackboneShape, dict[str, Tensor]]:
    config = model.config
    weights = renamed_weights(model.state_dict(), config)
    shape = BackboneShape(
        vocabulary_size=config.vocab_size,
        positions=len(weights["positions"]),
        width=config.hidden_size,
        heads=config.num_attention_heads,
        feed_forward=len(weights["layers.0.expand.bias"]),
        layers=config.num_hidden_layers,
        epsilon=model.embeddings.LayerNorm.eps,
    )
    return shape, weights


def _as_generic(model: Any, name: str) -> tuple[BackboneShape, dict[str, Tensor]]:
    try:
        shape, weights = generic_shape(model), generic_weights(model)
        backbone = GenericBackbone(shape, dropout=0.0)
        backbone.load_state_dict(weights, assign=True)
        same = _computes_the_same(backbone.eval(), model)
    except Exception as error:  # an unknown architecture can fail in any way
        cause = str(error).strip().partition("\n")[0]
        raise _unsuitable(name, f"it does not run from word embeddings and a mask alone ({cause})") from error
    if not same:
        raise _unsuitable(name, "its results change with an utterance's padding, or when it is given word embeddings")
    return shape, weights


@torch.no_grad()
def _computes_the_same(backbone: GenericBackbone, model: Any) -> bool:
    """A padded utterance through the seam, against the same one alone in the model as it was published."""
    ids, length = model.config.vocab_size // 2 + torch.arange(12)[None], 8
    padded = backbone.encode(backbone.embed(ids), torch.arange(12)[None] < length)
    alone = model(input_ids=ids[:, :length])[0]
    return torch.allclose(padded[:, :length], alone, rtol=1e-3, atol=1e-3)


def _unsuitable(name: str, cause: str) -> MsaError:
    return MsaError(
        f"'{name}' cannot be a backbone: {cause}. Choose a text encoder such as BERT, RoBERTa or ModernBERT."
    )


def _licence(name: str) -> str:
    try:
        card = Path(name, "README.md") if Path(name).is_dir() else hf_hub_download(name, "README.md")
        return str(ModelCard(Path(card).read_text(encoding="utf-8")).data.get("license") or "unknown")
    except OSError, ValueError:  # a model need not have a card
        return "unknown"
