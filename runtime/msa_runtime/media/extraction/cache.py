"""What was extracted from each recording, kept so that a second attempt takes up where the first stopped."""

import hashlib
import json
import logging
import zipfile
from collections.abc import Callable
from pathlib import Path

import msgspec
import numpy as np

from msa_runtime.data.utterances import Floats, Utterance
from msa_runtime.files import sha256_of, whole_file
from msa_runtime.media.extraction.beside import Recording
from msa_runtime.media.extraction.extractor import Extracted
from msa_runtime.media.extraction.hearing import Fit
from msa_runtime.media.front_end import cache_folder
from msa_runtime.media.sessions import Sessions

log = logging.getLogger(__name__)

_VERSION = 2  # raise it whenever the same files and networks would give other utterances
_DESCRIPTION = "utterances.json"


class _Row(msgspec.Struct):
    words: list[str]
    speaker: str | None
    shapes: dict[str, tuple[int, int]]  # of its times and features


class _Entry(msgspec.Struct):
    rows: list[_Row]
    remarks: list[str]
    fit: Fit | None


class Cache:
    def __init__(self, sessions: Sessions, speaker_count: int | None = None) -> None:
        self._networks = (sorted(sessions.feature_sets.items()), sessions.recogniser_name, speaker_count)
        self._folder, self._can_be_written = cache_folder() / "clips", True

    def kept_or_made(self, recording: Recording, words: list[str] | None, make: Callable[[], Extracted]) -> Extracted:
        """`words` are what a clip list gives, and None for a recording that is to be cut."""
        # The names of the files beside it count too, since remarks quote them.
        beside = [(path.name, sha256_of(path)) for path in recording.files_beside if path.is_file()]
        key = ascii((_VERSION, sha256_of(recording.path), beside, words, self._networks))
        entry = self._folder / f"{hashlib.sha256(key.encode()).hexdigest()}.zip"
        try:
            return _read(entry)
        except Exception:  # it is absent, or damaged in any of the many ways that zipfile has no one name for
            extracted = make()
        self._keep(extracted, entry)
        return extracted

    def _keep(self, extracted: Extracted, entry: Path) -> None:
        if not self._can_be_written:
            return
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds what people said
            with whole_file(entry) as draft:
                _write(extracted, draft)
        except OSError as error:
            self._can_be_written = False
            log.warning("Cannot write to %s (%s), so a second attempt would start again", self._folder, error.strerror)


def _write(extracted: Extracted, path: Path) -> None:
    rows = []
    with zipfile.ZipFile(path, "w") as archive:
        for place, item in enumerate(extracted.utterances):
            arrays = {"times": np.asarray(item.times), **item.features}
            rows.append(_Row(list(item.words), item.speaker, {name: array.shape for name, array in arrays.items()}))
            for name, array in arrays.items():
                archive.writestr(f"{place}/{name}", array.astype("<f4").tobytes())
        # A file's name need not be Unicode, and json can write even that.
        archive.writestr(_DESCRIPTION, json.dumps(msgspec.to_builtins(_Entry(rows, extracted.remarks, extracted.fit))))


def _read(path: Path) -> Extracted:
    with zipfile.ZipFile(path) as archive:
        entry = msgspec.convert(json.loads(archive.read(_DESCRIPTION)), _Entry)
        utterances = []
        for place, row in enumerate(entry.rows):
            arrays: dict[str, Floats] = {
                name: np.frombuffer(archive.read(f"{place}/{name}"), "<f4").reshape(shape).astype(np.float32)
                for name, shape in row.shapes.items()
            }
            times = arrays.pop("times")
            utterances.append(Utterance("", row.words, arrays, speaker=row.speaker, times=times))
    return Extracted(utterances, entry.remarks, entry.fit)
