"""An LSTM that skips absent rows. PyTorch's own cannot, hides its cells, and freezes the length when traced."""

import torch
from torch import Tensor, nn

from msa_train.models.normalise import Track


class LstmSteps(nn.Module):
    """The part that must go token by token. Export writes it as one Scan."""

    def __init__(self, width: int, reverse: bool) -> None:
        super().__init__()
        self.reverse, self.out_features = reverse, 2 * width
        self.feedback = nn.Parameter(torch.empty(width, 4 * width).uniform_(-(width**-0.5), width**-0.5))

    def forward(self, drives: Tensor, present: Tensor, state: Tensor) -> Tensor:
        """Tokens are the first axis. A state is the output beside the cell."""
        states, steps = [], list(zip(drives.float(), present, strict=True))
        for drive, is_present in reversed(steps) if self.reverse else steps:
            output, cell = state.chunk(2, -1)
            admit, keep, candidate, emit = (drive + output @ self.feedback).chunk(4, -1)
            cell = keep.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
            state = torch.where(is_present, torch.cat([emit.sigmoid() * cell.tanh(), cell], -1), state)
            states.append(state)
        return torch.stack(states[::-1] if self.reverse else states)


class Lstm(nn.Module):
    def __init__(self, inputs: int, width: int, reverse: bool = False) -> None:
        super().__init__()
        self.width, self.end = width, 0 if reverse else -1
        self.drive = nn.Linear(inputs, 4 * width)
        self.steps = LstmSteps(width, reverse)

    def forward(self, track: Track) -> tuple[Tensor, Tensor]:
        """The outputs and the cells, each (batch, tokens, width). An absent row repeats the state before it."""
        values, present = track
        start = torch.zeros(values.shape[0], 2 * self.width, device=values.device)
        states = self.steps(self.drive(values).transpose(0, 1), present.T[..., None], start).transpose(0, 1)
        return states[..., : self.width], states[..., self.width :]


class LstmSummary(nn.Module):
    """One vector for a track: the last output of each layer in each direction. It is zero for a track with no rows."""

    def __init__(self, inputs: int, width: int, layers: int = 1, both_ways: bool = False) -> None:
        super().__init__()
        directions = (False, True) if both_ways else (False,)
        self.width = layers * len(directions) * width
        self.layers = nn.ModuleList(
            nn.ModuleList(Lstm(len(directions) * width if layer else inputs, width, reverse) for reverse in directions)
            for layer in range(layers)
        )

    def forward(self, track: Track) -> Tensor:
        ends = []
        for layer in self.layers:
            outputs = [(lstm(track)[0], lstm.end) for lstm in layer.children()]
            ends += [output[:, end] for output, end in outputs]
            track = Track(torch.cat([output for output, _ in outputs], -1), track.present)
        return torch.cat(ends, -1)
