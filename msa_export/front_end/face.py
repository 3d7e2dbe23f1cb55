"""DINOv2 on one small face crop."""

from typing import Any

import torch
from torch import Tensor, nn

from msa_runtime.media.front_end import CROP


class Face(nn.Module):
    def __init__(self, source: Any) -> None:
        super().__init__()
        self.body, embeddings = source, source.embeddings
        # The crop has one size, so its positions are interpolated once, here.
        tokens = torch.zeros(1, 1 + (CROP // source.config.patch_size) ** 2, source.config.hidden_size)
        embeddings.position_embeddings = nn.Parameter(embeddings.interpolate_pos_encoding(tokens, CROP, CROP))
        # ImageNet's channel statistics, which it was trained with.
        self.mean, self.std = (
            nn.Buffer(255 * torch.tensor(values)) for values in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
        )

    def forward(self, face: Tensor) -> Tensor:
        """(CROP, CROP, 3) RGB from 0 to 255, to the class token."""
        features: Tensor = self.body(((face - self.mean) / self.std).permute(2, 0, 1)[None]).pooler_output[0]
        return features
