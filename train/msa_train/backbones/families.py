"""The architectures that our own encoder runs, which is faster than transformers' classes, and their weights' names."""

from typing import Any

import torch
from torch import Tensor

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
    "xlm-roberta": ("encoder.layer", _BERT_LAYER),
    "distilbert": ("transformer.layer", _DISTILBERT_LAYER),
}


def is_ours(config: Any) -> bool:
    activation = getattr(config, "hidden_act", None) or getattr(config, "activation", None)
    return config.model_type in _FAMILIES and activation == "gelu"


def renamed_weights(source: dict[str, Tensor], config: Any) -> dict[str, Tensor]:
    # RoBERTa counts positions from after its pad id. Every token is in segment 0, so that row joins the positions.
    first_position = config.pad_token_id + 1 if config.model_type.endswith("roberta") else 0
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
