"""Input that is still coming, through a predictor: live sound, and the lines of standard input."""

from collections.abc import Iterator
from typing import NamedTuple

from msa_runtime.data.readers.tables.arriving import read_arriving
from msa_runtime.data.utterances import Utterances
from msa_runtime.errors import PartlyReadError
from msa_runtime.file_scoring import FileOptions, Scorer, score_file, score_part
from msa_runtime.files import standard_input
from msa_runtime.load import Loader
from msa_runtime.scoring.records import Record, Scored, ScoredFiles


class Rows(NamedTuple):
    columns: list[str]
    records: list[Record]
    is_last: bool = False


def score_live(predictor: Scorer, heard: Iterator[Utterances], options: FileOptions) -> Iterator[Rows]:
    for utterance in heard:
        scored = _as_files(predictor, score_part(predictor, utterance, options), options)
        columns = scored.columns(options.explained)
        yield Rows(columns, list(scored.records(columns)))


def score_standard_input(predictor: Scorer, loader: Loader, options: FileOptions) -> Iterator[Rows]:
    """The first batch is judged as a file is, and settles the columns. Later, unreadable lines are only unknown."""
    columns: list[str] = []
    problems: list[str] = []
    for batch in read_arriving(standard_input(), "standard input", options.columns):
        utterances, left_out = loader.with_clips_heard(batch.utterances)
        problems += left_out
        if not columns and batch.is_last:
            options.columns.check_all_found()  # before any work
        score = score_part if columns else score_file
        scored = _as_files(predictor, score(predictor, utterances, options), options)
        columns = columns or scored.columns(options.explained)
        yield Rows(columns, list(scored.records(columns)), batch.is_last)
    if problems:
        raise PartlyReadError(problems)
    options.columns.check_all_found()


def _as_files(predictor: Scorer, result: Scored, options: FileOptions) -> ScoredFiles:
    return ScoredFiles([result], [], predictor.bundle.manifest.label_scale, options.columns.kept, False)
