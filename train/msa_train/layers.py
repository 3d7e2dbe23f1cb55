"""Attention and the Transformer layer, shared by the backbone and the fusion models.

PyTorch's own layers freeze the sequence length when traced, and cannot compute the first token alone.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

# Low enough to remove a key from a softmax, and still a number in fp16.
MASKED = -1e4


def key_bias(present: Tensor) -> Tensor:
    """(batch, keys) booleans to the (batch, 1, 1, keys) term that attention adds to its logits."""
    return torch.where(present, 0.0, MASKED)[:, None, None]


def masked_mean(values: Tensor, present: Tensor) -> Tensor:
    """The mean over the sequence axis of the present rows; zero where there are none."""
    weights = present[..., None].to(values.dtype)
    return (values * weights).sum(1) / weights.sum(1).clamp(min=1)


def sinusoids(length: int, width: int) -> Tensor:
    """The original Transformer's position table."""
    angles = torch.arange(length)[:, None] * 10_000 ** -(torch.arange(width) // 2 * 2 / width)
    return torch.where(torch.arange(width) % 2 == 0, angles.sin(), angles.cos())


class Attend(nn.Module):
    """Written out, because on utterances this short it trains four times faster on a CPU than the fused kernel."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.head_width = heads, width // heads
        self.dropout = nn.Dropout(0.0)

    def forward(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
        query, key, value = (part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in (query, key, value))
        logits = query @ key.mT * self.head_width**-0.5
        logits = logits if bias is None else logits + bias
        weights: Tensor = self.dropout(logits.softmax(-1).to(value.dtype))
        return (weights @ value).transpose(1, 2).flatten(2)


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(width, width) for _ in range(3))
        self.attend = Attend(width, heads)

    def forward(self, queries: Tensor, context: Tensor, bias: Tensor | None = None) -> Tensor:
        attended: Tensor = self.attend(self.query(queries), self.key(context), self.value(context), bias)
        return attended


class TransformerLayer(nn.Module):
    """BERT's layer. `queries` may be `context` itself, its first token alone, or another sequence."""

    def __init__(self, width: int, heads: int, feed_forward: int, dropout: float, epsilon: float = 1e-5) -> None:
        super().__init__()
        self.attention = Attention(width, heads)
        self.merge = nn.Linear(width, width)
        self.attention_norm = nn.LayerNorm(width, epsilon)
        self.expand = nn.Linear(width, feed_forward)
        self.contract = nn.Linear(feed_forward, width)
        self.output_norm = nn.LayerNorm(width, epsilon)
        self.dropout = nn.Dropout(dropout)

    def forward(self, queries: Tensor, context: Tensor, bias: Tensor | None = None) -> Tensor:
        hidden = self.attention_norm(queries + self.dropout(self.merge(self.attention(queries, context, bias))))
        output: Tensor = self.output_norm(hidden + self.dropout(self.contract(functional.gelu(self.expand(hidden)))))
        return output


def mlp(inputs: int, hidden: int, outputs: int, activation: type[nn.Module] = nn.ReLU) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), activation(), nn.Linear(hidden, outputs))
