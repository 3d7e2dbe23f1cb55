"""The standard folds, which .csd files do not hold."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from msa_runtime.data.values import SPLIT_NAMES
from msa_runtime.files import read_text_file

log = logging.getLogger(__name__)

_FOLD = re.compile(r"^standard_(train|valid|test)_fold\s*=\s*(\[.*?\])", re.MULTILINE | re.DOTALL)


def standard_folds(folder: Path, videos: Sequence[str]) -> dict[str, str]:
    """Each video's split, or nothing if the folds are not known."""
    for path in sorted(folder.glob("*folds.py")):
        # The SDK keeps its folds in a Python file. It is read as text, and never run.
        folds = _FOLD.findall(read_text_file(path))
        return {video: SPLIT_NAMES[split] for split, listed in folds for video in re.findall(r"[\w-]+", listed)}
    if any("mosi" in path.name.lower() for path in folder.glob("*.csd")):
        # MOSI's folds are its video ids in order, cut at these two.
        return {
            video: "train" if video < "WKA5OygbEKI" else "valid" if video < "c7UH_rxdZv4" else "test"
            for video in videos
        }
    log.warning("%s has no splits. For MOSEI's standard folds, copy the SDK's cmu_mosei_std_folds.py into it", folder)
    return {}
