"""Scores from a bundle."""

from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from msa_runtime.bundle import TOKENIZER, Bundle, Graph
from msa_runtime.collector import collector_paused
from msa_runtime.data.arrays import KEYS, from_arrays
from msa_runtime.data.encoding import Encoded, Encoder
from msa_runtime.data.readers.tables.columns import Columns
from msa_runtime.data.screening import check_feature_kinds, screen_features
from msa_runtime.data.utterances import Flags, Floats, Utterances
from msa_runtime.engines import cuda
from msa_runtime.engines.choice import start_engine
from msa_runtime.engines.cores import usable_cores
from msa_runtime.errors import MsaError, PartlyReadError, some_of
from msa_runtime.file_scoring import FileOptions, KeptLoader, score_files
from msa_runtime.scoring.batches import Engine, score_readable, score_with
from msa_runtime.scoring.explain import explanation_of
from msa_runtime.scoring.records import Record, Scored, ScoredFiles
from msa_runtime.stream_scoring import Rows, score_live, score_standard_input

if TYPE_CHECKING:
    from msa_runtime.media.live.sources import Source

DEVICES = ("auto", "cpu", "cuda")
# Utterances are encoded this many at a time, so that working memory does not grow with the input.
_CHUNK = 8192


class Predictor:
    """Scores utterances with one graph of a bundle. One instance can be shared between threads, forked and pickled."""

    def __init__(
        self,
        bundle: str | Path | None = None,
        *,
        device: str = "auto",
        precision: str | None = None,
        batch_size: int | None = None,
        threads: int | None = None,
    ) -> None:
        if device not in DEVICES:
            raise MsaError(f"There is no device '{device}'. Choose one of: {', '.join(DEVICES)}.")
        if any(count is not None and count < 1 for count in (batch_size, threads)):
            raise MsaError(f"batch_size and threads must be at least 1, not {batch_size} and {threads}.")
        self.bundle = Bundle.open(bundle)
        self.threads = threads or usable_cores()
        self.encoder = Encoder(self.bundle.checked_file(TOKENIZER), self.bundle.manifest.inputs)
        self.device, self.graph, self._engine = start_engine(self.bundle, device, precision, self.threads)
        self._place, self._is_closed = str(self.bundle.on_hub or self.bundle.folder.absolute()), False
        self._loaders = KeptLoader(self.bundle, self.threads)
        self.batch_size = batch_size or (cuda.BATCH_BUCKETS[-1] if self.device == "cuda" else None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the bundle's place, not its weights, and opens it again."""
        options = {"device": self.device, "batch_size": self.batch_size, "threads": self.threads}
        return _reopened, (self._place, self.graph, options)

    def __str__(self) -> str:
        return f"{self.bundle.place} ({self.bundle.manifest.description}), {self.graph.file}, on {self.device}"

    def predict(self, *, without: Collection[str] = (), allow_unfamiliar: bool = False, **arrays: Any) -> Floats:
        """One score for each utterance, in input order. The keywords are the keys of features.npz.

        An utterance that the model cannot read scores 0; `can_read` tells which.
        """
        return self.score(_utterances_of(arrays), without=without, allow_unfamiliar=allow_unfamiliar)

    def score(self, utterances: Utterances, *, without: Collection[str] = (), allow_unfamiliar: bool = False) -> Floats:
        """As `predict`, for what `msa_runtime.read` returns."""
        return self.scored(utterances, without, allow_unfamiliar).scores

    def predict_file(
        self,
        path: str | Path,
        *,
        without: Collection[str] = (),
        allow_unfamiliar: bool = False,
        explain: bool = False,
        split: str = "all",
        columns: Mapping[str, str] | None = None,
        keep: Sequence[str] = (),
        speakers: int | None = None,
    ) -> list[Record]:
        """The records that `msa-run predict` gives for a table, a data file, a recording or a folder of recordings.

        If only some of a folder's files can be read, the others' records are in the `PartlyReadError` that is raised.
        """
        named = Columns.parse([f"{role}={name}" for role, name in (columns or {}).items()], _names(keep))
        options = FileOptions(_names(without), allow_unfamiliar, explain, split, named, speakers)
        scored = self.scored_files([Path(path)], options)
        records = list(scored.records(scored.columns(explain)))
        if scored.problems:
            raise PartlyReadError(scored.problems, records)
        return records

    def stream(
        self,
        blocks: Iterable[ArrayLike],
        *,
        rate: int = 16_000,
        without: Collection[str] = (),
        explain: bool = False,
        exact: bool = False,
    ) -> Generator[Record]:
        """The records that `msa-run listen` gives for blocks of samples, each as soon as its sentence has ended.

        `blocks` is read in a thread of its own. With `exact`, the records are always a recording's, but come later.
        """
        from msa_runtime.media.live.sources import source_of_arrays  # needs the media extra

        source = source_of_arrays(blocks, rate)
        with source.sound:
            for rows in self.scored_live(source, without, explain, exact):
                yield from rows.records

    def can_read(self, utterances: Utterances | None = None, *, without: Collection[str] = (), **arrays: Any) -> Flags:
        """False for each utterance whose sentiment is unknown. It takes what `predict` or `score` takes."""
        without = _names(without)
        chunks = self.encoded_chunks(_utterances_of(arrays) if utterances is None else utterances)
        return np.array([self.encoder.can_read(item, without) for chunk in chunks for item in chunk], bool)

    def scored(
        self,
        utterances: Utterances,
        without: Collection[str],
        allow_unfamiliar: bool,
        explained: bool = False,
        lists_modalities: bool = False,
    ) -> Scored:
        """The scores, with all that goes into their records."""
        without = _names(without)
        screened = self.screened(utterances, without, allow_unfamiliar, explained)
        return self.scored_as_it_is(screened, without, explained, lists_modalities)

    def scored_as_it_is(
        self, utterances: Utterances, without: Collection[str], explained: bool, lists_modalities: bool
    ) -> Scored:
        """For what `screened` gave, or any part of it."""
        parts, modalities = [], []
        for part in self._parts(utterances):
            with collector_paused() if len(utterances) > _CHUNK else nullcontext():
                chunk = self.encoder.encode(utterances, part)
                parts.append(score_readable(self._open_engine(), self.encoder, chunk, without, self.batch_size))
                if lists_modalities:
                    modalities += [self.encoder.modalities_of(item, without) for item in chunk]
                del chunk  # before the collector can look at it
        scores, readable = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        explanation = None
        if explained:
            used = [name for name in self.bundle.manifest.inputs.features if name not in without]
            explanation = explanation_of(self._graph_scores, utterances, scores, readable, used)
        return Scored(utterances, scores, readable, explanation, modalities if lists_modalities else None)

    def screened(
        self, utterances: Utterances, without: Collection[str], allow_unfamiliar: bool, explained: bool
    ) -> Utterances:
        """The utterances in the form that is scored, once the checks that need the whole input have passed."""
        spec = self.bundle.manifest.inputs
        check_feature_kinds(utterances, spec, without)
        utterances = self.encoder.in_words(utterances) if explained else self.encoder.in_own_tokens(utterances)
        screen_features(utterances, spec, without, allow_unfamiliar)
        return utterances

    def scored_files(self, paths: Sequence[Path], options: FileOptions) -> ScoredFiles:
        self._open_engine()  # before any file is read
        return score_files(self, self._loaders.loader_for(options), paths, options)

    def scored_live(self, source: Source, without: Collection[str], explained: bool, exact: bool) -> Iterator[Rows]:
        self._open_engine()
        # The features are our own front end's, and one odd sound must not end hours of listening.
        options = FileOptions(_names(without), allow_unfamiliar=True, explained=explained)
        return score_live(self, self._loaders.loader_for(options).live(source, exact), options)

    def scored_lines(self, options: FileOptions) -> Iterator[Rows]:
        return score_standard_input(self, self._loaders.loader_for(options), options)

    def warm_up(self) -> None:
        """Load the graph now, for small calls and for large ones, so that no later call has to wait for it."""
        text = self.bundle.manifest.inputs.text
        item = Encoded([text.start_id, text.end_id], [], {})
        for count in (1, 2 * self.threads):  # two batches for each thread make a large call
            score_with(self._open_engine(), self.encoder, [item] * count, batch_size=1)

    def close(self) -> None:
        """Free the graph's memory and threads."""
        self._is_closed = True
        self._loaders.close()
        self._engine.close()

    def _graph_scores(self, variants: Utterances, without: Collection[str]) -> Floats:
        engine, chunks = self._open_engine(), self.encoded_chunks(variants)
        return np.concatenate([score_with(engine, self.encoder, chunk, without, self.batch_size) for chunk in chunks])

    def _open_engine(self) -> Engine:
        if self._is_closed:
            raise MsaError("This Predictor has been closed. Open another.")
        return self._engine

    def encoded_chunks(self, utterances: Utterances) -> Iterator[list[Encoded]]:
        """At least one, which may be empty."""
        return (self.encoder.encode(utterances, part) for part in self._parts(utterances))

    def _parts(self, utterances: Utterances) -> list[slice]:
        if len(utterances) > _CHUNK:
            self.encoder.refuse_too_long(utterances)  # now, and not after all that comes before it has been scored
        return [slice(start, start + _CHUNK) for start in range(0, max(len(utterances), 1), _CHUNK)]


def _utterances_of(arrays: dict[str, Any]) -> Utterances:
    if unknown := [key for key in arrays if key not in KEYS]:
        raise MsaError(f"predict() does not take {some_of(sorted(unknown))}. It takes: {', '.join(KEYS)}.")
    return from_arrays({key: value for key, value in arrays.items() if value is not None}, "The input")


def _names(given: Collection[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _reopened(folder: str, graph: Graph, options: dict[str, Any]) -> Predictor:
    predictor = Predictor(folder, precision=graph.precision, **options)
    if predictor.graph.sha256 != graph.sha256:
        raise MsaError(f"The bundle {folder} has changed since this Predictor was pickled. Open it again.")
    return predictor
