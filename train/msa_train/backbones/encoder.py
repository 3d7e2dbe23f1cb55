"""The language model, with a seam between its embeddings and its encoder for a fusion block."""

from typing import Any

import torch
from msgspec import Struct
from torch import Tensor, nn
from torch.nn import functional

from msa_train.layers import Attend, TransformerLayer, key_bias, masked_mean


class BackboneShape(Struct, frozen=True, omit_defaults=True):
    """Enough to build the backbone again, so that a run opens without the hub."""

    vocabulary_size: int
    positions: int
    width: int
    heads: int
    feed_forward: int
    layers: int
    epsilon: float
    # For `generic.py` alone, which has no use for `feed_forward` and `epsilon`.
    config: dict[str, Any] | None = None  # transformers'
    embedding_width: int | None = None

    @property
    def seam_width(self) -> int:
        """Of what `embed` gives and `encode` takes. In ELECTRA it is less than `width`, which `encode` gives."""
        return self.embedding_width or self.width


class Backbone(nn.Module):
    """The architecture that BERT, MiniLM, RoBERTa, XLM-R and DistilBERT share. `families.py` names their weights."""

    def __init__(self, shape: BackboneShape, dropout: float, attention_dropout: float = 0.0) -> None:
        super().__init__()
        self.width = shape.width
        self.words = nn.Embedding(shape.vocabulary_size, shape.width)
        self.positions = nn.Parameter(torch.zeros(shape.positions, shape.width))
        self.norm = nn.LayerNorm(shape.width, shape.epsilon)
        self.dropout = nn.Dropout(dropout)
        self.layers = nn.ModuleList(
            TransformerLayer(shape.width, shape.heads, shape.feed_forward, dropout, shape.epsilon)
            for _ in range(shape.layers)
        )
        for module in self.modules():
            if isinstance(module, Attend):
                module.dropout.p = attention_dropout

    @property
    def seam_size(self) -> float:
        """About how large a value of `embed` is."""
        return self.norm.weight.mean().item()

    def depth_of(self, name: str) -> int:
        """How many layers lie above a parameter."""
        return len(self.layers) - (int(name.split(".")[1]) + 1 if name.startswith("layers.") else 0)

    def freeze_lowest(self, count: int) -> None:
        """With nothing to learn below them, these layers need no backward pass."""
        if count:
            self.requires_grad_(False)
            self.layers[count:].requires_grad_(True)

    def embed(self, input_ids: Tensor) -> Tensor:
        positions = functional.embedding(torch.arange(input_ids.shape[1], device=input_ids.device), self.positions)
        embedded: Tensor = self.dropout(self.norm(self.words(input_ids) + positions))
        return embedded

    def encode(self, hidden: Tensor, mask: Tensor, first_only: bool = False) -> Tensor:
        """With `first_only`, the last layer works out the first token alone, which saves most of that layer."""
        bias = key_bias(mask)
        for layer in self.layers:
            hidden = layer(hidden[:, :1] if first_only and layer is self.layers[-1] else hidden, hidden, bias)
        return hidden

    def pool(self, hidden: Tensor, mask: Tensor, pooling: str) -> Tensor:
        """Encode, and give one vector per utterance."""
        if pooling == "first":
            return self.encode(hidden, mask, first_only=True)[:, 0]
        return masked_mean(self.encode(hidden, mask), mask)
