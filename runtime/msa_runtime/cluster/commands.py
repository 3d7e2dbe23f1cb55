"""What `predict` and `extract` do under --ray. Finding, checking and putting in order stay with the command."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msa_runtime.cluster.starting import connected
from msa_runtime.data.readers.tables.columns import Columns
from msa_runtime.data.utterances import Utterances
from msa_runtime.file_scoring import FileOptions, score_files
from msa_runtime.load import Loaded, Loader, read_with
from msa_runtime.media.request import FeatureRequest
from msa_runtime.predictor import Predictor
from msa_runtime.scoring.records import ScoredFiles

if TYPE_CHECKING:
    from msa_runtime.media.extraction.extractor import Extracted, Extractor

_FEWEST_AMONG_SEVERAL = 10_000  # rows; each table starts workers of its own, which takes seconds


def score_on_cluster(address: str, predictor: Predictor, paths: Sequence[Path], options: FileOptions) -> ScoredFiles:
    request = options.request_for(predictor.bundle)
    loader = _SpreadLoader(request, options.split, predictor.threads, options.columns, (predictor, options))
    with connected(address):
        from msa_runtime.cluster.tables import SpreadScorer  # it imports Ray, which must not come sooner

        scorer = SpreadScorer(predictor, fewest=1 if len(paths) == 1 else _FEWEST_AMONG_SEVERAL)
        return score_files(scorer, loader, paths, options)


def read_on_cluster(
    address: str, path: Path, request: FeatureRequest, cores: int, columns: Columns
) -> tuple[Utterances, list[str]]:
    with connected(address):
        return read_with(_SpreadLoader(request, "all", cores, columns), path)


class _SpreadLoader(Loader):
    def __init__(
        self,
        request: FeatureRequest,
        split: str,
        cores: int,
        columns: Columns,
        scoring: tuple[Predictor, FileOptions] | None = None,
    ) -> None:
        super().__init__(request, split, cores, columns)
        self._scoring = scoring

    def _heard_clips(self, clips: Utterances, extractor: Extractor) -> list[Extracted | str]:
        from msa_runtime.cluster.recordings import Listener

        return Listener(self._request, self._jobs, extractor.sessions.openface).spread_clips(clips)

    def _heard_recordings(self, paths: Sequence[Path], extractor: Extractor) -> Iterator[Loaded]:
        from msa_runtime.cluster.recordings import Listener

        return Listener(self._request, self._jobs, extractor.sessions.openface, self._scoring).spread_recordings(paths)
