"""DINOv2 on one small face crop."""

from typing import Any

import torch
from torch import Tensor, nn

from msa_runtime.media.recipe import FaceRecipe


class Face(nn.Module):
    def __init__(self, source: Any, recipe: FaceRecipe) -> None:
        super().__init__()
        self.body, self.pooling = source, recipe.pooling
        source.encoder.layer = source.encoder.layer[: recipe.layer]
        embeddings, crop = source.embeddings, recipe.crop
        # The crop has one size, so its positions are interpolated once, here.
        tokens = torch.zeros(1, 1 + (crop // source.config.patch_size) ** 2, source.config.hidden_size)
        embeddings.position_embeddings = nn.Parameter(embeddings.interpolate_pos_encoding(tokens, crop, crop))
        # ImageNet's channel statistics, which it was trained with.
        self.mean, self.std = (
            nn.Buffer(255 * torch.tensor(values)) for values in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
        )

    def forward(self, face: Tensor) -> Tensor:
        """(crop, crop, 3) RGB from 0 to 255, to one row of features."""
        tokens: Tensor = self.body(((face - self.mean) / self.std).permute(2, 0, 1)[None]).last_hidden_state[0]
        return tokens[0] if self.pooling == "class" else tokens[1:].mean(0)
