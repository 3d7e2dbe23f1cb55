"""DINOv2 on one small face crop."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from msa_runtime.media.recipe import FaceRecipe

# Where each lies in the detector's box, as shares of its side from the top or the left.
_EYES, _MOUTH, _ACROSS = (0.25, 0.5), (0.625, 0.875), (0.125, 0.875)


class Face(nn.Module):
    def __init__(self, source: Any, recipe: FaceRecipe) -> None:
        super().__init__()
        self.body, self.pooling, self.plain = source, recipe.pooling, recipe.plain
        self.side = recipe.crop // source.config.patch_size  # in patches
        self.width = source.config.hidden_size * (2 if recipe.pooling == "eyes-mouth" else 1)
        self.greys = nn.Buffer(torch.tensor([0.299, 0.587, 0.114]))
        source.encoder.layer = source.encoder.layer[: recipe.layer]
        embeddings, crop = source.embeddings, recipe.crop
        # The crop has one size, so its positions are interpolated once, here.
        tokens = torch.zeros(1, 1 + self.side**2, source.config.hidden_size)
        embeddings.position_embeddings = nn.Parameter(embeddings.interpolate_pos_encoding(tokens, crop, crop))
        # ImageNet's channel statistics, which it was trained with.
        self.mean, self.std = (
            nn.Buffer(255 * torch.tensor(values)) for values in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
        )

    def forward(self, face: Tensor) -> Tensor:
        """(crop, crop, 3) RGB from 0 to 255, to one row of features."""
        if self.plain:
            coarse = functional.avg_pool2d((face * self.greys).sum(2)[None, None], 2)
            face = functional.interpolate(coarse, face.shape[:2], mode="bilinear")[0, 0, :, :, None]
        tokens: Tensor = self.body(((face - self.mean) / self.std).permute(2, 0, 1)[None]).last_hidden_state[0]
        if self.pooling != "eyes-mouth":
            return tokens[0] if self.pooling == "class" else tokens[1:].mean(0)
        patches = tokens[1:].unflatten(0, (self.side, self.side))[:, self._within(*_ACROSS)]
        return torch.cat([patches[self._within(*part)].mean((0, 1)) for part in (_EYES, _MOUTH)])

    def _within(self, start: float, end: float) -> slice:
        return slice(math.floor(start * self.side), math.ceil(end * self.side))
