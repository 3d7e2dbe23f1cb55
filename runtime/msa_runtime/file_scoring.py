"""Whole files through a predictor: what `msa-run predict` and `Predictor.predict_file` share."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from msa_runtime.bundle import Bundle
from msa_runtime.data.readers.tables.columns import Columns
from msa_runtime.data.screening import refuse_unreadable
from msa_runtime.data.utterances import Utterances
from msa_runtime.engines.forking import abandon, restart_after_fork
from msa_runtime.errors import MsaError
from msa_runtime.load import Loaded, Loader
from msa_runtime.media.request import FeatureRequest
from msa_runtime.scoring.records import Scored, ScoredFiles


@dataclass(frozen=True)
class FileOptions:
    without: Collection[str] = ()
    allow_unfamiliar: bool = False
    explained: bool = False
    split: str = "all"
    columns: Columns = field(default_factory=Columns)
    speakers: int | None = None

    def __post_init__(self) -> None:
        if self.speakers is not None and self.speakers < 1:
            raise MsaError(f"speakers must be at least 1, not {self.speakers}.")

    def request_for(self, bundle: Bundle) -> FeatureRequest:
        return replace(FeatureRequest.by(bundle.manifest.inputs, self.without, bundle.folder), speakers=self.speakers)


@dataclass(frozen=True)
class AlreadyScored(Loaded):
    """A recording that was scored where it was heard."""

    result: Scored = field(kw_only=True)


class Scorer(Protocol):
    bundle: Bundle

    def scored(
        self,
        utterances: Utterances,
        without: Collection[str],
        allow_unfamiliar: bool,
        explained: bool,
        lists_modalities: bool,
    ) -> Scored: ...


def score_file(predictor: Scorer, file: Utterances, options: FileOptions) -> Scored:
    """A data file that is mostly unreadable is refused. A recording may well be mostly music."""
    result = score_part(predictor, file, options)
    if not options.allow_unfamiliar and not result.is_recording:
        refuse_unreadable(result.utterances, result.readable, predictor.bundle.manifest.inputs)
    return result


def score_part(predictor: Scorer, part: Utterances, options: FileOptions) -> Scored:
    has_optional = any(feature.optional for feature in predictor.bundle.manifest.inputs.features.values())
    return predictor.scored(part, options.without, options.allow_unfamiliar, options.explained, has_optional)


def score_files(predictor: Scorer, loader: Loader, paths: Sequence[Path], options: FileOptions) -> ScoredFiles:
    """One bad file spoils no other. If there is no other, its problem is raised."""
    results, problems = [], []
    for loaded in loader.each(paths):
        if isinstance(loaded, AlreadyScored):
            results.append(loaded.result)
            continue
        if loaded.utterances is None:
            problems.append(str(loaded.problem))
            continue
        if len(paths) == 1:
            options.columns.check_all_found()  # before any work
        try:
            results.append(score_file(predictor, loaded.utterances, options).slimmed())
        except MsaError as error:
            problems.append(str(error))
    if problems and not results:
        raise MsaError("\n".join(problems))
    if not problems:
        options.columns.check_all_found()
    return ScoredFiles(results, problems, predictor.bundle.manifest.label_scale, options.columns.kept, len(paths) > 1)


class KeptLoader:
    """The last loader serves the next call too, if it can, since the front end's networks take seconds to load."""

    def __init__(self, bundle: Bundle, jobs: int) -> None:
        self._bundle, self._jobs = bundle, jobs
        self._last: tuple[object, Loader] | None = None
        restart_after_fork(self)

    def loader_for(self, options: FileOptions) -> Loader:
        key, last = (set(options.without), options.split, options.columns, options.speakers), self._last
        # Named columns keep a note of where they were found, so they cannot serve twice.
        if last is None or last[0] != key or options.columns.roles or options.columns.kept:
            loader = Loader(options.request_for(self._bundle), options.split, self._jobs, options.columns)
            last = self._last = key, loader
        return last[1]

    def restart_in_child(self) -> None:
        abandon(self._last)
        self._last = None

    def close(self) -> None:
        self._last = None
