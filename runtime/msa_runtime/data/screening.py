"""Whether input suits a model: the kind of its features, how many values are missing, and the language."""

import logging
from collections.abc import Collection, Iterator

import numpy as np

from msa_runtime.data.utterances import MODALITIES, Flags, Floats, Utterances, is_all_zero
from msa_runtime.data.words import has_chinese
from msa_runtime.errors import MsaError
from msa_runtime.spec import FeatureSpec, InputSpec

log = logging.getLogger(__name__)

_BLOCK = 256  # utterances looked at together
# A new speaker or microphone moves a few columns by a few deviations. Another extractor moves many by far more.
_FAR = 8.0
_FAR_SHARE = 0.1
# Too little or too much spread shows only over many utterances.
_ENOUGH_FOR_SPREAD = 30
_ENOUGH_UNREADABLE = 5  # fewer say nothing about a file, and simply come out as unknown


def check_feature_kinds(utterances: Utterances, spec: InputSpec, without: Collection[str] = ()) -> None:
    """Refuse utterances whose features are not the kind that the model was trained on."""
    if unknown := sorted(set(without) - set(MODALITIES)):
        raise MsaError(f"Cannot leave out {', '.join(unknown)}: the modalities are {' and '.join(MODALITIES)}.")
    for name, expected in spec.features.items():
        if name in without or not utterances or (expected.optional and name not in utterances.widths):
            continue
        trained_on = f"{expected.width}" + (f" ({expected.feature_set})" if expected.feature_set else "")
        found_set = utterances.feature_sets.get(name)
        if name not in utterances.widths:
            problem = f"has no {name}, but this model was trained on {name} features of width {trained_on}"
        elif utterances.widths[name] != expected.width:
            problem = f"has {utterances.widths[name]} {name} features, but this model was trained on {trained_on}"
        elif found_set and expected.feature_set and found_set != expected.feature_set:
            problem = f"has {name} features from {found_set}, but this model was trained on {expected.feature_set}"
        else:
            continue
        raise MsaError(f"{utterances.source} {problem}. {_remedy(spec, name)}")


def _remedy(spec: InputSpec, modality: str) -> str:
    if spec.synthetic:
        return (
            "The model comes from the built-in synthetic sample, and cannot score real features. "
            "Train one on your own file (make export MODEL=gfmam DATA=FILE), "
            f"or try this one on the words alone with {' '.join(f'--without {name}' for name in spec.features)}."
        )
    if any(feature.per_utterance for feature in spec.features.values()):
        return (
            f"Score the words alone with {' '.join(f'--without {name}' for name in spec.features)}, give the "
            "recordings themselves (msa-run predict FOLDER), or train on this data: make export MODEL=gfmam DATA=FILE"
        )
    return (
        f"Give the features that it was trained on, leave {modality} out with --without {modality}, "
        "or train on this data: make export MODEL=gfmam DATA=FILE"
    )


def screen_features(utterances: Utterances, spec: InputSpec, without: Collection[str], allow_unfamiliar: bool) -> None:
    for name, feature in spec.features.items():
        if name in without or name not in utterances.widths:
            continue
        if len(utterances) < _ENOUGH_FOR_SPREAD and _is_plainly_fine(utterances, name, feature):
            continue
        report_non_finite(utterances, name)
        if not allow_unfamiliar and (cause := _unfamiliar(utterances, name, feature)):
            raise MsaError(
                f"The {name} features in {utterances.source} have the right width, but are not what this model was "
                f"trained on: {cause}. Check the extractor and any scaling, leave them out with --without {name}, "
                "or go on with --allow-unfamiliar."
            )


def refuse_unreadable(utterances: Utterances, readable: Flags, spec: InputSpec, however_few: bool = False) -> None:
    """Refuse a file that is mostly empty, or mostly in a script that the model does not know."""
    unreadable = utterances.where(~readable)
    if len(unreadable) <= len(utterances) / 2 or (len(unreadable) < _ENOUGH_UNREADABLE and not however_few):
        return
    found = f"{len(unreadable)} of the {len(utterances)} utterances in {utterances.source}"
    written = [item.text for item in unreadable if item.words]
    if len(written) < len(unreadable) / 2:
        raise MsaError(
            f"{found} have no text. Name the column that has it with --column text=NAME, or remove those rows."
        )
    backbone = (
        "google-bert/bert-base-chinese" if has_chinese(written[0]) else "google-bert/bert-base-multilingual-cased"
    )
    raise MsaError(
        f"{found} are mostly tokens that {spec.text.tokenizer} does not know, such as {written[0][:40]!r}. "
        f"Train with a backbone that reads them: --backbone {backbone} (BACKBONE= under make)."
    )


def _is_plainly_fine(utterances: Utterances, modality: str, feature: FeatureSpec) -> bool:
    """Settles the usual small request in a few operations, without the full look."""
    mean, std = feature.moments
    reach = _FAR * std
    tracks = (item.features[modality] for item in utterances.items if modality in item.features)
    return feature.normalisation == "training" and all((abs(rows - mean) <= reach).all() for rows in tracks)


def count_non_finite(utterances: Utterances, modality: str) -> int:
    return sum(block.size - int(np.count_nonzero(np.isfinite(block))) for block in _blocks(utterances, modality))


def report_non_finite(utterances: Utterances, modality: str) -> None:
    if count := count_non_finite(utterances, modality):
        log.warning(
            "%s has %d %s values that are NaN or infinite; they count as missing", utterances.source, count, modality
        )


def _blocks(utterances: Utterances, modality: str) -> Iterator[Floats]:
    for start in range(0, len(utterances), _BLOCK):
        items = utterances.items[start : start + _BLOCK]
        if rows := [item.features[modality] for item in items if modality in item.features]:
            yield np.concatenate(rows)


def _unfamiliar(utterances: Utterances, modality: str, feature: FeatureSpec) -> str | None:
    sample = utterances.items[:: 1 + len(utterances) // _BLOCK]
    per_utterance = [item.features[modality] for item in sample if modality in item.features]
    if feature.zeros_are_missing:
        per_utterance = [rows for rows in per_utterance if not is_all_zero(rows)]
    if not per_utterance:
        return None
    if feature.normalisation == "utterance":
        # The model normalises each utterance by itself, so any scale will do, but a lone row becomes all zeros.
        lone = [
            len(item.features[modality]) == 1 for item in sample if modality in item.features and len(item.words) > 1
        ]
        return "it needs one row per word, and these have one per utterance" if lone and all(lone) else None
    mean, std = feature.moments
    with np.errstate(all="ignore"):
        deviations = (np.concatenate(per_utterance) - mean) / std
    known = np.isfinite(deviations)
    far = int((np.abs(deviations[known]) > _FAR).sum()) / max(1, int(known.sum()))
    # One real utterance can be odd in more columns than many are on average.
    if far > _FAR_SHARE * (1 + 1 / len(per_utterance)):
        return f"{far:.0%} of their values lie more than {_FAR:.0f} standard deviations from the training mean"
    if len(per_utterance) >= _ENOUGH_FOR_SPREAD and known.any():
        columns = np.where(known, deviations, np.nan)[:, known.any(0)].astype(np.float64)
        spread, offset = np.median(np.nanstd(columns, 0)), np.median(np.abs(np.nanmean(columns, 0)))
        if 0 < spread < 0.02 or offset > 3:
            return f"a typical column is {offset:.1f} standard deviations off, with {spread:.2g} times the spread"
    return None
