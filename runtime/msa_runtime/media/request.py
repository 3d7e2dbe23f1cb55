"""Naming recordings, and what is wanted from them. This much works without the `media` extra."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from msa_runtime.data.utterances import MODALITIES, Utterances
from msa_runtime.errors import MsaError
from msa_runtime.media.recipe import OUR_SET
from msa_runtime.spec import FeatureSpec, InputSpec

_SOUND_SUFFIXES = (
    "3ga aac ac3 adts aif aifc aiff amr ape au awb bwf caf dts eac3 flac gsm m4a m4b m4r mka mp2 mp3 mpa oga ogg opus "
    "ra rf64 snd sph spx tta voc w64 wav wave weba wma wv"
)
_VIDEO_SUFFIXES = (
    "3g2 3gp 3gpp asf avi divx dv f4v flv m2t m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv qt rm rmvb ts vob webm wmv"
)
_SUFFIXES = frozenset(f"{_SOUND_SUFFIXES} {_VIDEO_SUFFIXES}".split())
OPENFACE = "openface"


def is_recording(path: str | Path) -> bool:
    return Path(path).suffix.lower().lstrip(".") in _SUFFIXES


@dataclass(frozen=True)
class FeatureRequest:
    """The modalities to extract and, where there is a trained model, the features that it expects."""

    modalities: Collection[str] = MODALITIES
    expected: Mapping[str, FeatureSpec] = field(default_factory=dict)
    bundle: Path | None = None  # where the model is, for messages
    speakers: int | None = None  # how many to tell apart on one channel, if that is wanted

    @classmethod
    def by(cls, spec: InputSpec, without: Collection[str] = (), bundle: Path | None = None) -> FeatureRequest:
        """A modality that the model can do without is not asked for if no recording can give it."""
        expected: dict[str, FeatureSpec] = {
            name: part
            for name, part in spec.features.items()
            if name not in without and (_can_be_computed(part.feature_set) or not part.optional)
        }
        return cls(list(expected), expected, bundle)

    @property
    def feature_sets(self) -> dict[str, str | None]:
        return {name: part.feature_set for name, part in self.expected.items()}

    def declared_in(self, extracted: Utterances) -> Utterances:
        """A recording with no picture has a missing face, and need not be declared so with --without."""
        return replace(
            extracted, widths={name: part.width for name, part in self.expected.items()} | dict(extracted.widths)
        )

    def check_available(self, source: str) -> None:
        """Refuse before any decoding, if no recording can give what the model needs."""
        foreign = [name for name, made_by in self.feature_sets.items() if not _can_be_computed(made_by)]
        if foreign:
            extractors = " and ".join(
                f"{name} from {self.feature_sets[name] or 'another extractor'}" for name in foreign
            )
            raise MsaError(
                f"This model was trained on {extractors}, which cannot be computed from {source}: "
                "COVAREP needs MATLAB, and Facet is proprietary. Score the words alone with "
                f"--without {' --without '.join(foreign)}, or train on recordings: make export DATA=clips.csv"
            )


def _can_be_computed(feature_set: str | None) -> bool:
    return (feature_set or "").startswith((OUR_SET, OPENFACE))
