"""A folder of the CMU Multimodal SDK's computational sequences: HDF5, one file for each modality."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from msa_runtime.data.limits import check_array
from msa_runtime.data.pooling import pool_by_time
from msa_runtime.data.readers.toolkits.folds import standard_folds
from msa_runtime.data.utterances import MODALITIES, Utterance, Utterances
from msa_runtime.data.values import as_label, as_text, malformed, no_words_error
from msa_runtime.errors import MsaError

log = logging.getLogger(__name__)

# What a file's name holds, for each role. The papers' features come first.
_MARKS = {
    "words": ("words",),
    "labels": ("labelssentiment", "sentimentlabels", "label"),
    "audio": ("covarep", "opensmile", "acoustic", "audio"),
    "visual": ("facet41", "facet", "openface", "visual", "vision"),
}
_PAUSE = "sp"
_MOST_COMPRESSION = 1100  # what deflate can reach


def read_csd_folder(folder: Path) -> Utterances:
    import h5py  # slow to import, and only this reader needs it

    paths = _roles(folder)
    log.info("Reading %s", ", ".join(f"{role} from {path.name}" for role, path in paths.items()))
    with ExitStack() as files, malformed(f"the .csd files in {folder}", "/NAME/data/VIDEO/features and intervals"):
        files.enter_context(_damage_named(folder))
        sequences = {}
        for role, path in paths.items():
            with _damage_named(path):
                file = files.enter_context(h5py.File(path, "r"))
            sequences[role] = _member(_member(file, min(file)), "data")
        folds = standard_folds(folder, [_video_of(key) for key in sequences["labels"]])
        items = [item for key in sequences["labels"] for item in _segments(sequences, key, folds.get(_video_of(key)))]
    if folds and (unplaced := sum(item.split is None for item in items)):
        log.warning("Leaving out %d segments whose videos are in none of the standard folds", unplaced)
        items = [item for item in items if item.split]
    shapes = {(name, rows.shape[1]) for item in items for name, rows in item.features.items()}
    if len(dict(shapes)) < len(shapes):
        raise MsaError(f"The features in {folder} change width from video to video: {sorted(shapes)}.")
    return Utterances(items, str(folder), dict(sorted(shapes)), layout="CMU Multimodal SDK")


@contextmanager
def _damage_named(place: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:  # what the HDF5 library reports
        raise MsaError(f"{place} holds HDF5 that cannot be read ({error}). Download it again.") from error


def _roles(folder: Path) -> dict[str, Path]:
    names = {path: path.stem.lower().replace("_", "").replace(".", "") for path in sorted(folder.glob("[!.]*.csd"))}
    paths = {}
    for role, marks in _MARKS.items():
        matches = ([path for path, name in names.items() if mark in name] for mark in marks)
        found = next(filter(None, matches), [])
        if len(found) > 1:
            raise MsaError(
                f"{' and '.join(path.name for path in found)} could each be the {role}. Keep one in {folder}."
            )
        if found:
            paths[role] = found[0]
    if "words" not in paths and any("vectors" in name or "glove" in name for name in names.values()):
        raise MsaError(f"{no_words_error(str(folder))} Or add the SDK's TimestampedWords.csd to the folder.")
    if lacking := [role for role in ("words", "labels") if role not in paths]:
        raise MsaError(
            f"{folder} has no .csd file of {' or '.join(lacking)}. Add the SDK's TimestampedWords and Labels."
        )
    return paths


def _video_of(key: str) -> str:
    """Once the SDK has aligned a folder, each entry is one segment, named such as video[3]."""
    return key.partition("[")[0]


def _segments(sequences: dict[str, Any], key: str, split: str | None) -> list[Utterance]:
    tracks = {role: _track(videos, key) for role, videos in sequences.items() if key in videos}
    spoken, times = tracks.get("words", (np.empty((0, 1)), np.empty((0, 2))))
    words = np.array([as_text(word) for word in spoken[:, 0]], object)
    words, times = words[words != _PAUSE], times[words != _PAUSE]
    rows = {name: pool_by_time(*tracks[name], times) for name in MODALITIES if name in tracks}
    middles, items = times.mean(1), []
    for index, (label, (start, end)) in enumerate(zip(*tracks["labels"], strict=True)):
        is_whole = key != _video_of(key) and len(tracks["labels"][0]) == 1
        inside = slice(None) if is_whole else (start <= middles) & (middles < end)
        features = {name: pooled[inside] for name, pooled in rows.items()}
        segment = key if is_whole else f"{key}[{index}]"
        items.append(Utterance(segment, words[inside].tolist(), features, as_label(label), split))
    return items


def _track(videos: Any, video: str) -> tuple[NDArray[Any], NDArray[Any]]:
    features, intervals = (_values(_member(_member(videos, video), name)) for name in ("features", "intervals"))
    if features.ndim != 2 or intervals.shape != (len(features), 2):
        raise ValueError(f"{video} has features {features.shape} and intervals {intervals.shape}")
    return features, intervals


def _member(group: Any, name: str) -> Any:
    """HDF5 can link to other files on the disk, and a data file has no business reading those."""
    if type(group.get(name, getlink=True)).__name__ != "HardLink":
        raise ValueError(f"{group.name}/{name} is missing from {group.file.filename}, or is a link")
    return group[name]


def _values(dataset: Any) -> NDArray[Any]:
    source = dataset.file.filename
    declared = check_array(dataset.shape, dataset.dtype.itemsize, source)
    if dataset.external or dataset.is_virtual or declared > _MOST_COMPRESSION * dataset.id.get_storage_size() + 2**20:
        raise ValueError(f"{dataset.name} declares {declared:,} bytes, which {source} does not hold")
    return np.asarray(dataset[()])
