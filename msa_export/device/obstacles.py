"""Why a device cannot make some of a model's features."""

from msa_runtime.media.recipe import OUR_SET
from msa_runtime.spec import FeatureSpec, InputSpec

_SOURCES = {"audio": "sound", "visual": "face crops"}


def obstacles(spec: InputSpec) -> dict[str, str]:
    """A whole message for each such modality. The manifest keeps them, so that every language says the same."""
    return {
        name: (
            f"This bundle cannot make its {name} features from {_SOURCES[name]}: {cause}. Give those features "
            "yourself or leave them out, or train on recordings with the usual front end."
        )
        for name, feature in spec.features.items()
        if (cause := _cause(feature))
    }


def _cause(feature: FeatureSpec) -> str | None:
    if not (feature.feature_set or "").startswith(OUR_SET):
        return f"they come from {feature.feature_set or 'another extractor'}, which is not one of our graphs"
    if not feature.per_utterance:
        return "it reads a row for each word, which needs the words' times"
    return None
