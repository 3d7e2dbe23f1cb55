"""Context for a voice or face track, shared by the models that read one as a sequence."""

import torch
from torch import Tensor, nn

from msa_train.layers import TransformerLayer, key_bias, sinusoids
from msa_train.models.normalise import Track


class TrackEncoder(nn.Module):
    """A projection, positions, and Transformer layers that see only the rows that are present."""

    positions: Tensor

    def __init__(self, inputs: int, width: int, heads: int, token_limit: int, dropout: float, layers: int = 1) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, width)
        self.register_buffer("positions", sinusoids(token_limit, width), persistent=False)
        self.layers = nn.ModuleList(TransformerLayer(width, heads, 4 * width, dropout) for _ in range(layers))

    def forward(self, track: Track) -> Track:
        places = torch.arange(track.values.shape[1], device=track.values.device)
        hidden = self.project(track.values) + self.positions[places]
        for layer in self.layers:
            hidden = layer(hidden, hidden, key_bias(track.present))
        return Track(hidden, track.present)
