"""The one place that chooses between a reader and the media front end, which runs neural networks."""

import logging
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from msa_runtime.data.readers import is_stored_folder, read_stored
from msa_runtime.data.readers.tables.columns import Columns
from msa_runtime.data.utterances import Utterance, Utterances, combine
from msa_runtime.engines.cores import usable_cores
from msa_runtime.errors import MsaError
from msa_runtime.media.extraction.folders import recordings_under, unreadable
from msa_runtime.media.request import FeatureRequest, is_recording

if TYPE_CHECKING:
    from msa_runtime.media.extraction.extractor import Extracted, Extractor
    from msa_runtime.media.live.sources import Source

log = logging.getLogger(__name__)

_PROBLEMS_SHOWN = 10


def read(
    path: str | Path,
    request: FeatureRequest | None = None,
    split: str = "all",
    jobs: int | None = None,
    columns: Columns | None = None,
) -> Utterances:
    """Read a data file, a recording, a folder of either, a clip list, or standard input if `path` is "-"."""
    data, problems = read_what_can_be(Path(path), request or FeatureRequest(), split, jobs or usable_cores(), columns)
    if problems:
        listed = "\n".join(problems[:_PROBLEMS_SHOWN])
        raise MsaError(
            f"{len(problems)} of the clips in {path} cannot be read:\n{listed}\n"
            f"Mend or remove them, or keep the others with: msa-run extract {path} -o features.npz"
        )
    return data


def read_what_can_be(
    path: Path, request: FeatureRequest, split: str, jobs: int, columns: Columns | None = None
) -> tuple[Utterances, list[str]]:
    """The utterances, and a message for each clip of a list, or recording of a folder, that was left out."""
    return read_with(Loader(request, split, jobs, columns), path)


def read_with(loader: Loader, path: Path) -> tuple[Utterances, list[str]]:
    if _is_folder_of_recordings(path):
        loaded = list(loader.each(recordings_under(path)))
        whole = combine([part.utterances for part in loaded if part.utterances is not None])
        return replace(whole, source=str(path), layout="recording"), [part.problem for part in loaded if part.problem]
    if _is_a_recording(path):
        (alone,) = loader.each([path])
        if alone.utterances is None:
            raise MsaError(alone.problem)
        return alone.utterances, []
    return loader.with_clips_heard(loader.as_stored(path))


@dataclass(frozen=True)
class Loaded:
    """It has either utterances, which may be none at all, or a problem."""

    path: Path
    utterances: Utterances | None = None
    problem: str | None = None  # a message that names the file


class Loader:
    """Reads many files. The front end's networks are loaded when they are first needed, and stay loaded."""

    def __init__(
        self,
        request: FeatureRequest | None = None,
        split: str = "all",
        jobs: int | None = None,
        columns: Columns | None = None,
    ) -> None:
        self._request, self._split, self._columns = request or FeatureRequest(), split, columns
        self._jobs = jobs or usable_cores()
        self._extractor: Extractor | None = None
        self._has_openface = False
        self._choosing = Lock()

    def each(self, paths: Iterable[str | Path]) -> Iterator[Loaded]:
        """Each file in turn, and each recording under a folder. A clip list is followed by its bad clips' problems.

        Only a fault that is no file's is raised, such as a front end that is not prepared.
        """
        inputs = list(_files_of(map(Path, paths)))
        recordings = [path for path in inputs if isinstance(path, Path) and _is_a_recording(path)]
        to_be_heard = set(recordings)
        with closing(self._recordings(recordings)) as heard:
            for path in inputs:
                if isinstance(path, Loaded):
                    yield path
                elif path in to_be_heard:
                    yield next(heard)
                else:
                    yield from self._stored(path)

    def as_stored(self, path: Path) -> Utterances:
        return read_stored(path, self._columns).split(self._split)

    def with_clips_heard(self, data: Utterances) -> tuple[Utterances, list[str]]:
        """Data that is a clip list gains its words and features. There is a message for each clip that is left out."""
        if not self._needs_its_clips(data):
            return data, []
        self._request.check_available(data.source)
        from msa_runtime.media.extraction.many import usable_clips  # needs the media extra

        extractor = self._loaded_extractor(threads=1, has_openface=any("openface" in item.files for item in data))
        log.info("Running the front end's networks on the clips of %s", data.source)
        clips = replace(data, layout="clip list")
        extracted, problems = usable_clips(clips, self._heard_clips(clips, extractor), extractor)
        return self._request.declared_in(extracted), problems

    def live(self, source: Source, exact: bool) -> Iterator[Utterances]:
        """Each utterance of sound that is still coming, by itself. The networks are loaded before this returns."""
        self._request.check_available(source.name)
        from msa_runtime.media.extraction.hearing import Hearing  # needs the media extra
        from msa_runtime.media.live.following import follow

        extractor = self._loaded_extractor(threads=self._jobs)  # there is only ever one window to hear
        hearing = Hearing(extractor.sessions)
        hearing.load()

        def alone(number: int, item: Utterance) -> Utterances:
            heard = Utterances([replace(item, id=f"live_{number}")], source.name, layout="recording")
            return self._request.declared_in(extractor.described(heard))

        return map(alone, count(1), follow(source.sound, hearing, exact))

    def _stored(self, path: Path) -> Iterator[Loaded]:
        try:
            stored = self.as_stored(path)
        except MsaError as error:
            yield Loaded(path, problem=str(error))
        except OSError as error:
            yield Loaded(path, problem=unreadable(error, path))
        else:
            utterances, problems = self.with_clips_heard(stored)
            if utterances or not problems:
                yield Loaded(path, utterances)
            yield from (Loaded(path, problem=f"In {path}, {problem}") for problem in problems)

    def _recordings(self, paths: Sequence[Path]) -> Generator[Loaded]:
        what = str(paths[0]) if len(paths) == 1 else f"{len(paths)} recordings"
        self._request.check_available(what)
        if self._split != "all":
            raise MsaError(f"Recordings have no '{self._split}' split. Take every utterance with --split all.")
        from msa_runtime.media.extraction.extractor import threads_for  # needs the media extra

        extractor = self._loaded_extractor(threads_for(paths[0], self._jobs) if len(paths) == 1 else 1)
        log.info("Running the front end's networks on %s", what)
        yield from self._heard_recordings(paths, extractor)

    # A cluster's loader has its workers do these two.

    def _heard_clips(self, clips: Utterances, extractor: Extractor) -> list[Extracted | str]:
        from msa_runtime.media.extraction.many import extract_clips

        return extract_clips(clips, extractor)

    def _heard_recordings(self, paths: Sequence[Path], extractor: Extractor) -> Iterator[Loaded]:
        from msa_runtime.media.extraction.many import extract_recordings

        for path, result in zip(paths, extract_recordings(paths, extractor), strict=True):
            if isinstance(result, str):
                yield Loaded(path, problem=result)
            else:
                yield Loaded(path, self._request.declared_in(result))

    def _needs_its_clips(self, data: Utterances) -> bool:
        """A table of texts may have a 'file' column too. With no text at all, its files can only be recordings."""
        files = [item.files["file"] for item in data if "file" in item.files]
        if not any(item.words or item.token_ids for item in data):
            return bool(files)
        has_everything = not self._request.modalities and all(item.words for item in data)
        return any(map(is_recording, files)) and not has_everything

    def _loaded_extractor(self, threads: int, has_openface: bool = False) -> Extractor:
        """The first use decides the threads, since another number would need a second copy of the recogniser."""
        from msa_runtime.media.extraction.extractor import Extractor

        # With a trained model, the model decides where the faces come from.
        has_openface = has_openface and "visual" in set(self._request.modalities) - set(self._request.expected)
        with self._choosing:
            if self._extractor is None or has_openface != self._has_openface:
                self._extractor = Extractor(self._request, self._jobs, threads, has_openface)
                self._has_openface = has_openface
            return self._extractor


def _files_of(paths: Iterable[Path]) -> Iterator[Path | Loaded]:
    """A recording that is named twice comes once. A folder that gives none comes as its problem."""
    seen: set[Path] = set()
    for path in paths:
        try:
            files = recordings_under(path) if _is_folder_of_recordings(path) else [path]
        except MsaError as error:
            yield Loaded(path, problem=str(error))
            continue
        for file in files:
            place = file.parent.resolve() / file.name
            if not (is_recording(file) and place in seen):
                yield file
            seen.add(place)


def _is_a_recording(path: Path) -> bool:
    return is_recording(path) and path.is_file()


def _is_folder_of_recordings(path: Path) -> bool:
    return path.is_dir() and not is_stored_folder(path)
