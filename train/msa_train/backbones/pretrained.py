"""A Hugging Face model, by id or from a folder, as our backbone's weights and a bundle's tokenizer."""

import json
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

_BERT_LAYER = {
    "attention.query": "attention.self.query",
    "attention.key": "attention.self.key",
    "attention.value": "attention.self.value",
    "merge": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "expand": "intermediate.dense",
    "contract": "output.dense",
    "output_norm": "output.LayerNorm",
}
_DISTILBERT_LAYER = {
    "attention.query": "attention.q_lin",
    "attention.key": "attention.k_lin",
    "attention.value": "attention.v_lin",
    "merge": "attention.out_lin",
    "attention_norm": "sa_layer_norm",
    "expand": "ffn.lin1",
    "contract": "ffn.lin2",
    "output_norm": "output_layer_norm",
}
# For each architecture: where its layers are, and what it calls their parts.
_FAMILIES = {
    "bert": ("encoder.layer", _BERT_LAYER),
    "roberta": ("encoder.layer", _BERT_LAYER),
    "distilbert": ("transformer.layer", _DISTILBERT_LAYER),
}


@dataclass(frozen=True)
class Pretrained:
    shape: BackboneShape
    weights: dict[str, Tensor]
    text: TextSpec
    tokenizer_json: str
    licence: str


def load_pretrained(name: str, lowercase: bool = True) -> Pretrained:
    model, tokenizer = _from_hugging_face(name)
    config = model.config
    weights = _renamed(model.state_dict(), config)
    shape = BackboneShape(
        vocabulary_size=config.vocab_size,
        positions=len(weights["positions"]),
        width=config.hidden_size,
        heads=config.num_attention_heads,
        feed_forward=len(weights["layers.0.expand.bias"]),
        layers=config.num_hidden_layers,
        epsilon=model.embeddings.LayerNorm.eps,
    )
    text = TextSpec(
        # A folder's place on this disk is no business of a shipped bundle.
        tokenizer=Path(name).resolve().name if Path(name).is_dir() else name,
        vocabulary_size=shape.vocabulary_size,
        token_limit=shape.positions,
        pad_id=tokenizer.pad_token_id,
        start_id=tokenizer.cls_token_id,
        end_id=tokenizer.sep_token_id,
    )
    return Pretrained(shape, weights, text, _word_tokenizer(tokenizer, lowercase), _licence(name))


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
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise MsaError(
            f"Cannot load the model '{name}': {str(error).strip().splitlines()[0]}\n"
            "Give a Hugging Face model id, or a folder written by save_pretrained."
        ) from error


def _from_hugging_face(name: str) -> tuple[Any, Any]:
    with _loading(name) as transformers:
        config = transformers.AutoConfig.from_pretrained(name)
        activation = getattr(config, "hidden_act", None) or getattr(config, "activation", None)
        positions = getattr(config, "position_embedding_type", "absolute")
        if config.model_type not in _FAMILIES or (activation, positions) != ("gelu", "absolute"):
            raise ValueError(
                f"it is a {config.model_type} model with {activation} and {positions} positions; "
                f"a backbone must be one of {', '.join(_FAMILIES)}, with gelu and absolute positions"
            )
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = load_checked("AutoModel", name, unused=("pooler.",))
    # Where the tokenizer's files are missing, transformers makes up an empty one.
    if not config.vocab_size / 2 < len(tokenizer) <= config.vocab_size:
        raise MsaError(
            f"The backbone '{name}' has {config.vocab_size} word embeddings, but its tokenizer has {len(tokenizer)} "
            "tokens. Save the model's own tokenizer beside it."
        )
    return model, tokenizer


def _renamed(source: dict[str, Tensor], config: Any) -> dict[str, Tensor]:
    # RoBERTa counts positions from after its pad id. Every token is in segment 0, so that row joins the positions.
    first_position = config.pad_token_id + 1 if config.model_type == "roberta" else 0
    segment = source.get("embeddings.token_type_embeddings.weight", torch.zeros(1, 1))[0]
    weights = {
        "words.weight": source["embeddings.word_embeddings.weight"],
        "positions": source["embeddings.position_embeddings.weight"][first_position:] + segment,
    }
    prefix, parts = _FAMILIES[config.model_type]
    names = {"norm": "embeddings.LayerNorm"}
    for index in range(config.num_hidden_layers):
        names |= {f"layers.{index}.{ours}": f"{prefix}.{index}.{theirs}" for ours, theirs in parts.items()}
    for ours, theirs in names.items():
        weights |= {f"{ours}.{kind}": source[f"{theirs}.{kind}"] for kind in ("weight", "bias")}
    return weights


def _word_tokenizer(tokenizer: Any, lowercase: bool) -> str:
    """tokenizer.json, holding every choice about text so that no runtime has to make one."""
    description = json.loads(tokenizer.backend_tokenizer.to_str())
    description["truncation"] = description["padding"] = None
    # Someone who says "[SEP]" has said a word, not ended the utterance.
    description["added_tokens"] = [token for token in description["added_tokens"] if not token["special"]]
    if description["pre_tokenizer"]["type"] == "ByteLevel":
        description["pre_tokenizer"]["add_prefix_space"] = True
    normalizer = description["normalizer"]
    if lowercase and normalizer and normalizer["type"] == "BertNormalizer":
        if normalizer["strip_accents"] is None:  # unset, it follows `lowercase`, and a cased model knows accents
            normalizer["strip_accents"] = normalizer["lowercase"]
        normalizer["lowercase"] = True
    elif lowercase:
        steps = [normalizer] if normalizer else []
        description["normalizer"] = {"type": "Sequence", "normalizers": [*steps, {"type": "Lowercase"}]}
    return json.dumps(description, ensure_ascii=False)


def _licence(name: str) -> str:
    try:
        card = Path(name, "README.md") if Path(name).is_dir() else hf_hub_download(name, "README.md")
        return str(ModelCard(Path(card).read_text(encoding="utf-8")).data.get("license") or "unknown")
    except (OSError, ValueError):  # a model need not have a card
        return "unknown"
