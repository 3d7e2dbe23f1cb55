"""What the models that fuse after the backbone share."""

from typing import Any

from torch import Tensor, nn

from msa_train.models.base import presets_with, regression_head
from msa_train.settings import Settings


class LateSettings(Settings, frozen=True, kw_only=True):
    text_shortcut: bool = True


class LateHead(nn.Module):
    """The score of a model that fuses after the backbone.

    With `shortcut`, it starts as the text model and the fused vector learns a correction. Without, a small
    backbone's first steps follow the noise of the untrained layers above it, and it ends up behind the words alone.
    """

    def __init__(self, fused_width: int, text_width: int, dropout: float, shortcut: bool) -> None:
        super().__init__()
        self.fused = regression_head(fused_width, dropout, start=0.002 if shortcut else 0.02)
        self.text = regression_head(text_width, dropout) if shortcut else None

    def forward(self, fused: Tensor, text: Tensor) -> Tensor:
        scores: Tensor = self.fused(fused)
        return scores + self.text(text) if self.text else scores


def late_presets(new_rate: float, **paper: Any) -> dict[str, dict[str, Any]]:
    """`paper` has no shortcut."""
    return presets_with(new_rate, **{"text_shortcut": False, "loss": "l1", **paper})
