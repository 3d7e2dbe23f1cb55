"""Layers that the models of sound share. Convolutions over time become linear layers, which have an int8 form."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from msa_train.layers import Attention


def neighbours(frames: Tensor, size: int, stride: int) -> Tensor:
    """(1, time, channels) to the (1, time, size × channels) that a convolution over time sees."""
    starts = torch.arange(0, frames.shape[1] - size + 1, stride)
    places = (starts[:, None] + torch.arange(size)).flatten()
    return frames.index_select(1, places).reshape(1, -1, size * frames.shape[2])


def first_frames(frames: Tensor, count: int) -> Tensor:
    """A slice would make the tracer ask whether there are that many, which it cannot work out."""
    return frames.index_select(1, torch.arange(count))


def as_linear(kernel: Tensor, bias: Tensor | None) -> nn.Linear:
    """The layer that applies an (outputs, inputs, size) kernel to `neighbours`."""
    linear = nn.Linear(kernel[0].numel(), len(kernel), bias=False)
    linear.weight.data = kernel.detach().mT.flatten(1).contiguous()
    if bias is not None:
        linear.bias = nn.Parameter(bias.detach())
    return linear


class Strided(nn.Module):
    """A convolution, its norm if it has one, and its GELU."""

    def __init__(self, convolution: nn.Conv1d, norm: nn.Module | None = None) -> None:
        super().__init__()
        (self.size,), (self.stride,) = convolution.kernel_size, convolution.stride
        self.padding = int(convolution.padding[0])
        self.linear = as_linear(convolution.weight, convolution.bias)
        self.norm = norm or nn.Identity()

    def forward(self, frames: Tensor) -> Tensor:
        padded = functional.pad(frames, (0, 0, self.padding, self.padding)) if self.padding else frames
        return functional.gelu(self.norm(self.linear(neighbours(padded, self.size, self.stride))))


class PreNormLayer(nn.Module):
    """A Transformer layer that, unlike BERT's, normalises before each branch. `theirs` is Hugging Face's attention."""

    def __init__(self, attention_norm: nn.Module, theirs: Any, feed_forward: nn.Module) -> None:
        super().__init__()
        self.attention = Attention(theirs.embed_dim, theirs.num_heads)
        self.attention.query, self.attention.key, self.attention.value = theirs.q_proj, theirs.k_proj, theirs.v_proj
        self.attention_norm, self.merge, self.feed_forward = attention_norm, theirs.out_proj, feed_forward

    def forward(self, hidden: Tensor) -> Tensor:
        normalised = self.attention_norm(hidden)
        hidden = hidden + self.merge(self.attention(normalised, normalised))
        output: Tensor = hidden + self.feed_forward(hidden)
        return output
