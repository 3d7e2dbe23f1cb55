"""Going on from a whole run: its fusion layers, its head and its handling of features, as well as its backbone."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from msgspec import structs

from msa_runtime.data.labels import same_scale
from msa_runtime.data.screening import check_feature_kinds, screen_features
from msa_runtime.errors import MsaError
from msa_runtime.spec import InputSpec
from msa_train.data.splits import Splits
from msa_train.models.base import SentimentModel
from msa_train.registry import model_named
from msa_train.run import Run
from msa_train.settings import Settings, checked

# These were settled when the earlier run began.
_FIXED = ("backbone", "layers", "backbone_width", "feed_forward", "vocabulary", "lowercase")
# These were chosen for the earlier run's data.
_FRESH = ("seed", "epochs", "train_share", "keep_probe", "probe_penalty")
# The starter's own settings are for 36,000 made-up pairs. These adapt it to a user's rows without unlearning the rest.
_AFTER_THE_STARTER = {"loss": "l1", "batch_size": 16, "learning_rate": 1e-4, "new_rate": 3e-4, "averaging": 2.0}
_FEWEST_EPOCHS, _FEWEST_STEPS = 4, 44


def settings_after(earlier: Run, model: str, overrides: Mapping[str, Any]) -> Settings:
    if model != earlier.record.model:
        raise MsaError(
            f"{earlier.folder} is a run of '{earlier.record.model}', not of '{model}'. "
            "To go on from its backbone alone, give it as --backbone."
        )
    if fixed := [key for key in _FIXED if key in overrides]:
        raise MsaError(f"With --from, {fixed[0]} is the earlier run's. Leave that setting out.")
    inherited = {key: value for key, value in earlier.record.settings.items() if key not in _FRESH}
    if earlier.record.is_starter:
        inherited |= _AFTER_THE_STARTER
    return checked(model_named(model).settings_type, {**inherited, **overrides})


def with_epochs_after(earlier: Run, settings: Settings, rows: int) -> Settings:
    """The starter needs few steps. With more it learns the rows by heart, and a few validation rows hide that."""
    if settings.epochs or not earlier.record.is_starter:
        return settings
    steps_per_epoch = math.ceil(rows / settings.batch_size)
    return structs.replace(settings, epochs=max(_FEWEST_EPOCHS, math.ceil(_FEWEST_STEPS / steps_per_epoch)))


def splits_after(earlier: Run, splits: Splits) -> Splits:
    """With only the features that the earlier run reads, and on its scale."""
    spec, splits = earlier.record.inputs, on_scale_of(earlier, splits)
    if new := sorted(splits.train.widths.keys() - spec.features.keys()):
        raise MsaError(
            f"{splits.train.source} has {new[0]} features, which {earlier.folder} has no layers for. "
            "To learn them on its backbone, give that run as --backbone."
        )
    absent = [name for name in spec.features if name not in splits.train.widths]
    check_feature_kinds(splits.train, spec, without=absent)
    screen_features(splits.train, spec, without=absent, allow_unfamiliar=False)
    return splits


def on_scale_of(run: Run, splits: Splits) -> Splits:
    scale = run.record.label_scale
    if not same_scale(round(splits.label_scale), round(scale)):
        raise MsaError(
            f"The labels of {splits.train.source} are on ±{splits.label_scale:g}, but {run.folder} scores on "
            f"±{scale:g}. Bring them onto its scale with --labels, or use another run."
        )
    return replace(splits, label_scale=scale)


def inputs_after(earlier: Run, splits: Splits, is_synthetic: bool) -> InputSpec:
    spec = earlier.record.inputs
    features = {
        name: structs.replace(feature, optional=feature.optional or name in splits.lacked)
        for name, feature in spec.features.items()
    }
    return InputSpec(spec.text, features, synthetic=spec.synthetic and is_synthetic)


def take_weights(network: SentimentModel[Any], earlier: Run) -> None:
    try:
        network.load_state_dict(earlier.trained_model().state_dict())
    except RuntimeError as error:
        raise MsaError(
            f"With these settings the model has other layers than {earlier.folder}. With --from, --set can change "
            "how it trains, but not its shape."
        ) from error
