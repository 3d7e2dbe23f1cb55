"""The vector for each modality that TFN and LMF fuse."""

from collections.abc import Mapping

from torch import Tensor, nn

from msa_runtime.spec import Positive
from msa_train.layers import masked_mean, mlp
from msa_train.models.late_fusion import LateSettings
from msa_train.models.normalise import Track


class SubnetSettings(LateSettings, frozen=True, kw_only=True):
    text_width: Positive = 32
    track_width: Positive = 8
    subnet_width: Positive = 32
    fused_width: Positive = 64


class Subnets(nn.Module):
    def __init__(self, backbone_width: int, feature_widths: Mapping[str, int], settings: SubnetSettings) -> None:
        super().__init__()
        self.widths = [settings.text_width, *(settings.track_width for _ in feature_widths)]
        self.text = nn.Linear(backbone_width, settings.text_width)
        self.tracks = nn.ModuleDict(
            {name: mlp(inputs, settings.subnet_width, settings.track_width) for name, inputs in feature_widths.items()}
        )

    def forward(self, text: Tensor, tracks: Mapping[str, Track]) -> list[Tensor]:
        """An absent modality's vector is zero, which leaves only the products of the others."""
        nonverbal = [
            subnet(masked_mean(*tracks[name])) * tracks[name].exists[:, None] for name, subnet in self.tracks.items()
        ]
        return [self.text(text), *nonverbal]
