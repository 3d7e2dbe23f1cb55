"""Convolutions over time as linear layers, which have an int8 form."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def neighbours(frames: Tensor, size: int, stride: int) -> Tensor:
    """(1, time, channels) to the (1, time, size × channels) that a convolution over time sees."""
    starts = torch.arange(0, frames.shape[1] - size + 1, stride)
    places = (starts[:, None] + torch.arange(size)).flatten()
    return frames.index_select(1, places).reshape(1, -1, size * frames.shape[2])


class Strided(nn.Module):
    """A convolution and its GELU."""

    def __init__(self, convolution: nn.Conv1d) -> None:
        super().__init__()
        (self.size,), (self.stride,) = convolution.kernel_size, convolution.stride
        self.padding = int(convolution.padding[0])
        self.linear = nn.Linear(convolution.in_channels * self.size, convolution.out_channels, bias=False)
        self.linear.weight.data = convolution.weight.data.mT.flatten(1).contiguous()
        if convolution.bias is not None:
            self.linear.bias = nn.Parameter(convolution.bias.data)

    def forward(self, frames: Tensor) -> Tensor:
        padded = functional.pad(frames, (0, 0, self.padding, self.padding)) if self.padding else frames
        return functional.gelu(self.linear(neighbours(padded, self.size, self.stride)))
