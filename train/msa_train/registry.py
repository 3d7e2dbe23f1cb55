"""The registry. A model named here trains, exports, is checked and is tested with no other change."""

from collections.abc import Mapping
from typing import Any

from msa_runtime.errors import MsaError
from msa_train.models.base import SentimentModel
from msa_train.models.cited.lmf import Lmf
from msa_train.models.cited.mfn import Mfn
from msa_train.models.cited.misa import Misa
from msa_train.models.cited.mmim import Mmim
from msa_train.models.cited.self_mm import SelfMm
from msa_train.models.cited.tfn import Tfn
from msa_train.models.gfmam import Gfmam
from msa_train.models.mag import Mag
from msa_train.models.mult import Mult
from msa_train.models.nonverbal import Audio, Visual
from msa_train.models.text import Text
from msa_train.models.tmmda import Tmmda
from msa_train.settings import PRESETS, Settings, checked

MODELS: dict[str, type[SentimentModel[Any]]] = {
    "gfmam": Gfmam,
    "tmmda": Tmmda,
    "mag": Mag,
    "mult": Mult,
    "tfn": Tfn,
    "lmf": Lmf,
    "mfn": Mfn,
    "misa": Misa,
    "self-mm": SelfMm,
    "mmim": Mmim,
    "text": Text,
    "audio": Audio,
    "visual": Visual,
}


def model_named(name: str) -> type[SentimentModel[Any]]:
    if name not in MODELS:
        raise MsaError(f"There is no model '{name}'. Choose one of: {', '.join(MODELS)}.")
    return MODELS[name]


def settings_for(model: str, preset: str, overrides: Mapping[str, Any]) -> Settings:
    kind = model_named(model)
    if preset not in PRESETS:
        raise MsaError(f"There is no preset '{preset}'. Choose one of: {', '.join(PRESETS)}.")
    own = kind.presets.get("edge" if preset == "nano" else preset, {})  # nano is edge, cut down
    return checked(kind.settings_type, {**PRESETS[preset], **own, **overrides})
