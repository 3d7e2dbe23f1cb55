"""The one place that decides splits. A speaker or video stays on one side, whatever the order of the rows."""

import hashlib
import logging
import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from msa_runtime.data.utterances import MODALITIES, Utterance, Utterances, hash_of
from msa_runtime.errors import MsaError, some_of
from msa_runtime.spec import Division, TrainedOn, Unit

log = logging.getLogger(__name__)

# The field's ids: video[3], video$_$3 and video_3.
_CLIP_OF_VIDEO = re.compile(r"(.+?)(?:\[\d+\]|\$_\$\d+|_\d+)")
_HELD_OUT_SHARE = 0.15
_WHOLE = "If the model was not trained on this file, evaluate all of it with --split all."


def _video_of(item: Utterance) -> str | None:
    return match[1] if (match := _CLIP_OF_VIDEO.fullmatch(item.id)) else None


def _first_row(item: Utterance, modality: str) -> str | None:
    return item.features[modality][:1].tobytes().hex() if modality in item.features else None


# What can hold rows together. Each looks at one row alone, so no other row can move it.
_KEYS: dict[Unit, Callable[[Utterance], str | None]] = {
    "speaker": lambda item: item.speaker,
    "video": _video_of,
    "text": lambda item: str(item.token_ids) if item.token_ids and not item.words else item.text.lower(),
    "id": lambda item: item.id,
    "audio": lambda item: _first_row(item, "audio"),
    "visual": lambda item: _first_row(item, "visual"),
}


@dataclass(frozen=True)
class Divided:
    """Files in which every utterance has a split."""

    files: list[Utterances]
    method: str
    divisions: list[Division]


def divide(files: Sequence[Utterances], by_row_order: bool = False) -> Divided:
    """Each file is divided on its own, so that one without splits can join one that has them.

    `by_row_order` is for going on with a run of format version 1, which keeps the division that it began with.
    """
    has_valid = any(item.split == "valid" for file in files for item in file)
    divided, methods, divisions = [], [], []
    for file in files:
        wanted = _lacking_splits(file, has_valid)
        if not wanted:
            divided.append(file)
            methods.append("as given")
            continue
        pool = [item for item in file if item.split != "test"]
        unit: str
        if by_row_order:
            unit, splits = _splits_by_row_order(pool, wanted)
        else:
            divisions.append(_division_of(pool, wanted))
            unit, splits = divisions[-1].unit, _splits_by_hash(pool, divisions[-1])
        remaining = iter(splits)
        divided.append(
            file.with_items(item if item.split == "test" else replace(item, split=next(remaining)) for item in file)
        )
        methods.append(f"{' and '.join(wanted)} held out by {unit}")
    return Divided(divided, "; ".join(dict.fromkeys(methods)), divisions)


def for_evaluation(data: Utterances, split: str | None, trained: TrainedOn) -> Utterances:
    """The utterances to evaluate a model on. `split` is None where the user has named none, and then means test."""
    if split is None and {item.split for item in data} == {"valid"}:
        log.info("%s holds a validation split alone, so that is evaluated", data.source)
        return data
    name = split or "test"
    if name == "all" or any(item.split for item in data):
        return data.split(name)
    if not trained.had_no_splits:
        log.info("%s has no splits, so all of it is evaluated. Be sure that none of it trained the model.", data.source)
        return data
    # This may be the file that the model was trained on, and its training part must not be counted.
    if trained.divided_by_row_order:
        chosen = _as_divided_by_row_order(data, trained, is_vouched_for=split is not None).split(name)
    else:
        of_whole_files = [division for division in trained.divisions if division.test_below]
        chosen = _on_one_side(data, name, of_whole_files or trained.divisions)
    log.info(
        "%s has no splits, so it is divided as in training, and its %s part has %d of its %d utterances. %s",
        *(data.source, name, len(chosen), len(data), _WHOLE),
    )
    return chosen


def groups_of(items: Sequence[Utterance], at_least: int) -> list[list[int]]:
    """The indices that must stay together, for cross-validation."""
    unit = _best_unit(items, at_least)
    members = defaultdict(list)
    for index, item in enumerate(items):
        members[_place_of(item, unit) or 0.0].append(index)
    return [members[place] for place in sorted(members)]


def _lacking_splits(file: Utterances, has_valid: bool) -> list[str]:
    named = {item.split for item in file}
    if None in named and len(named) > 1:
        unplaced = [item.id for item in file if item.split is None]
        raise MsaError(
            f"{file.source} gives no split for {some_of(unplaced)}. Give one to every utterance, or to none."
        )
    if None in named:
        return ["valid", "test"]
    return ["valid"] if "train" in named and not has_valid else []


def _place_of(item: Utterance, unit: Unit) -> float | None:
    """Where the row's group stands, from 0 to 1. None if it has no such group."""
    key = _KEYS[unit](item)
    if key is None:
        return None
    return int.from_bytes(hashlib.sha256(key.encode(errors="replace")).digest()[:6]) / 2**48


def _units_of(items: Sequence[Utterance]) -> list[Unit]:
    """What these rows give, best first."""
    ids = [item.id for item in items]
    order: list[Unit] = ["speaker", "video", "text", "audio", "visual"]
    if len(set(ids)) <= len(ids) / 2:  # so they name videos or conversations, and not rows
        order.insert(order.index("text"), "id")
    elif not all(map(str.isdigit, ids)):  # a bare number is only a row's place
        order.insert(order.index("audio"), "id")
    return [unit for unit in order if any(_KEYS[unit](item) is not None for item in items)]


def _best_unit(items: Sequence[Utterance], at_least: int) -> Unit:
    """The first that most rows have, and that makes enough groups."""
    for unit in _units_of(items):
        keys = Counter(key for key in map(_KEYS[unit], items) if key is not None)
        # Where many say one sentence, as actors do, that sentence alone would fill a held-out split.
        is_scripted = unit == "text" and max(keys.values()) > max(1, _HELD_OUT_SHARE * len(items))
        if len(keys) >= at_least and keys.total() > len(items) / 2 and not is_scripted:
            return unit
    return "text"


def _file_hash(items: Sequence[Utterance], unit: Unit) -> str:
    rows = sorted((_KEYS[unit](item) or "", item.text) for item in items)
    return hashlib.sha256(ascii(rows).encode()).hexdigest()[:16]


def _division_of(items: Sequence[Utterance], wanted: Sequence[str]) -> Division:
    unit = _best_unit(items, at_least=len(wanted) + 1)
    sizes = Counter(place for item in items if (place := _place_of(item, unit)) is not None)
    places = sorted(sizes)
    cuts, used = {"test": 0.0}, 0
    for groups_to_spare, name in zip(range(len(wanted), 0, -1), reversed(wanted), strict=True):
        taken = 0
        while taken < _HELD_OUT_SHARE * len(items) and len(places) - used > groups_to_spare:
            taken += sizes[places[used]]
            used += 1
        # Between two groups, so that the cut is the hash of neither.
        cuts[name] = (places[used - 1] + places[used]) / 2 if used else 0.0
    return Division(unit, _file_hash(items, unit), test_below=cuts["test"], valid_below=cuts["valid"])


def _side_of(item: Utterance, division: Division) -> str | None:
    place = _place_of(item, division.unit)
    if place is None:
        return None
    if place < division.test_below:
        return "test"
    return "valid" if place < division.valid_below else "train"


def _splits_by_hash(items: Sequence[Utterance], division: Division) -> list[str]:
    """A row with a blank speaker goes where the rest of its video goes, and otherwise into training."""
    sides = [_side_of(item, division) for item in items]
    if None not in sides:
        return [str(side) for side in sides]
    held_out = sorted(
        (side, video)
        for item, side in zip(items, sides, strict=True)
        if side in ("valid", "test") and (video := _video_of(item))
    )
    side_of_video: dict[str | None, str] = {video: side for side, video in held_out}
    return [side or side_of_video.get(_video_of(item), "train") for item, side in zip(items, sides, strict=True)]


def _on_one_side(data: Utterances, split: str, divisions: Sequence[Division]) -> Utterances:
    """The rows that fall in this split under the division of every training file that this one could be."""
    same = [division for division in divisions if division.file_hash == _file_hash(data.items, division.unit)]
    possible = same or divisions  # a file that has been changed could hold rows of any of them
    units = _units_of(data.items)
    if lacking := [division.unit for division in possible if division.unit not in units]:
        raise MsaError(
            f"The model's training data was divided by {lacking[0]}, which {data.source} does not give, so its "
            f"held-out rows cannot be told from those that trained it. {_WHOLE}"
        )
    chosen = data.where(all(_side_of(item, division) == split for division in possible) for item in data)
    if not chosen:
        raise MsaError(f"{data.source} has no splits, and none of its rows falls in the model's {split} part. {_WHOLE}")
    return chosen


def _as_divided_by_row_order(data: Utterances, trained: TrainedOn, is_vouched_for: bool) -> Utterances:
    (divided,) = divide([data], by_row_order=True).files
    as_read = divided.without(set(MODALITIES) - set(trained.modalities))
    parts = (as_read.where(item.split == name for item in as_read) for name in ("train", "valid"))
    if not is_vouched_for and hash_of(*parts) != trained.data_hash:
        raise MsaError(
            f"This model's training data was divided by the order of its rows, and {data.source} is not exactly that "
            f"data, so its test part may hold training rows. {_WHOLE} If it is one of the files that the model was "
            "trained on, with the same rows in the same order, say --split test."
        )
    return divided


def _splits_by_row_order(items: Sequence[Utterance], wanted: Sequence[str]) -> tuple[str, list[str]]:
    """The division that runs and bundles of format version 1 were made with."""
    unit, groups = "utterance", [[index] for index in range(len(items))]
    for better in ("video", "speaker"):
        members = defaultdict(list)
        for index, item in enumerate(items):
            members[_KEYS[better](item)].append(index)
        if None not in members and len(members) > len(wanted):
            unit, groups = better, list(members.values())
    random.Random(0).shuffle(groups)
    splits = ["train"] * len(items)
    for groups_to_spare, name in zip(range(len(wanted), 0, -1), wanted, strict=True):
        taken = 0
        while taken < _HELD_OUT_SHARE * len(items) and len(groups) > groups_to_spare:
            for index in groups.pop():
                splits[index] = name
                taken += 1
    return unit, splits
