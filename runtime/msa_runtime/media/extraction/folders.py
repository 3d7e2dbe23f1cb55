"""The recordings in a folder, and a name for each. This much works without the `media` extra."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from msa_runtime.errors import MsaError
from msa_runtime.media.request import is_recording


def recordings_under(folder: Path) -> list[Path]:
    """Sorted, at any depth, and without hidden files such as the ._ ones that macOS leaves."""
    found = list(_walk(folder, set()))
    if not found:
        raise MsaError(
            f"{folder} has no recordings, such as .wav, .mp3 or .mp4 files, and no train.pkl, .csd files, or label.csv "
            "beside Raw/. Name a file in it."
        )
    return found


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    visited.add(folder.resolve())  # links may lead in a circle
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError:
        yield folder  # reading it fails in the same way, and is then reported like any bad file
        return
    for path in paths:
        if not path.is_dir():
            if is_recording(path):
                yield path
        elif path.resolve() not in visited:
            yield from _walk(path, visited)


def unreadable(error: OSError, path: Path) -> str:
    return f"{error.filename or path} cannot be read ({error.strerror}). Check its name and permissions."


def unique_names(paths: Sequence[Path]) -> list[str]:
    """Each one's name without its suffix; or, where that is not enough, with its folders; or with its suffix too."""
    whole = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 (resolve() would follow links)
    # Paths on different drives have nothing in common.
    is_one_tree = len({path.anchor for path in whole}) == 1
    shared = len(Path(os.path.commonpath([path.parent for path in whole])).parts) if is_one_tree else 0
    choices = []
    for path in whole:
        relative = Path(*path.parts[shared:])
        choices.append([path.stem, relative.with_suffix("").as_posix(), relative.as_posix()])
    while True:
        counts = Counter(names[0] for names in choices)
        clashing = [names for names in choices if counts[names[0]] > 1 and len(names) > 1]
        if not clashing:
            return [names[0] for names in choices]
        for names in clashing:
            del names[0]
