"""Dividing data that has no splits, without a speaker or video on both sides."""

import logging
import random
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from msa_runtime.data.utterances import Utterance, Utterances
from msa_runtime.errors import MsaError, some_of

log = logging.getLogger(__name__)

# The field's ids: video[3], video$_$3 and video_3.
_CLIP_OF_VIDEO = re.compile(r"(.+?)(?:\[\d+\]|\$_\$\d+|_\d+)")
_HELD_OUT_SHARE = 0.15


def with_splits(data: Utterances, needs_valid: bool = True) -> tuple[Utterances, str]:
    """The data with its splits, and how it came by them. The same data is always divided the same way."""
    named = {item.split for item in data}
    if None in named and len(named) > 1:
        unplaced = [item.id for item in data if item.split is None]
        raise MsaError(
            f"{data.source} gives no split for {some_of(unplaced)}. Give one to every utterance, or to none."
        )
    if None not in named and not (needs_valid and "train" in named and "valid" not in named):
        return data, "as given"
    wanted = ["valid"] if "train" in named else ["valid", "test"]
    pool = [index for index, item in enumerate(data) if item.split != "test"]
    unit, groups = groups_of([data.items[index] for index in pool], at_least=len(wanted) + 1)
    random.Random(0).shuffle(groups)
    placed = dict.fromkeys(pool, "train")
    for spare, name in zip(range(len(wanted), 0, -1), wanted, strict=True):
        taken = 0
        while taken < _HELD_OUT_SHARE * len(pool) and len(groups) > spare:
            group = groups.pop()
            placed |= {pool[member]: name for member in group}
            taken += len(group)
    items = (replace(item, split=placed.get(index, item.split)) for index, item in enumerate(data))
    return data.with_items(items), f"{' and '.join(wanted)} held out by {unit}"


def groups_of(items: Sequence[Utterance], at_least: int) -> tuple[str, list[list[int]]]:
    """Indices that must stay on one side of a split, and what they have in common."""
    videos = [match[1] if (match := _CLIP_OF_VIDEO.fullmatch(item.id)) else None for item in items]
    for unit, keys in (("speaker", [item.speaker for item in items]), ("video", videos)):
        members = defaultdict(list)
        for index, key in enumerate(keys):
            members[key].append(index)
        if None not in members and len(members) >= at_least:
            return unit, list(members.values())
    return "utterance", [[index] for index in range(len(items))]


def for_evaluation(data: Utterances, split: str, split_method: str) -> Utterances:
    """The utterances to evaluate a model on, given how its own training data was divided."""
    if split == "all" or any(item.split for item in data):
        return data.split(split)
    if "and test held out" not in split_method:
        log.info("%s has no splits, so all of it is evaluated", data.source)
        return data
    # This may be the file that the model was trained on, and its training part must not be counted.
    divided, method = with_splits(data)
    log.info("%s has no splits, so it is divided as in training (%s); --split all takes it whole", data.source, method)
    return divided.split(split)
