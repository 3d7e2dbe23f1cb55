"""Recordings and clips, heard by a cluster's workers. This needs the `media` extra."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

from msa_runtime.cluster.spreading import spread
from msa_runtime.data.utterances import Utterance, Utterances
from msa_runtime.errors import MsaError
from msa_runtime.file_scoring import AlreadyScored, FileOptions, score_file
from msa_runtime.load import Loaded
from msa_runtime.media.extraction.extractor import Extracted, Extractor
from msa_runtime.media.extraction.folders import unique_names
from msa_runtime.media.extraction.many import Extraction
from msa_runtime.media.request import FeatureRequest
from msa_runtime.predictor import Predictor

_LARGEST_PART = 64  # files


@dataclass
class Listener:
    """Each worker has a copy, and loads its own networks. With `scoring`, it sends back scores and no features."""

    request: FeatureRequest
    cores: int
    has_openface: bool
    scoring: tuple[Predictor, FileOptions] | None = None

    def spread_clips(self, clips: Utterances) -> list[Extracted | str]:
        parts = spread(self._clips, clips.items, lambda item: item.id, self.cores, _LARGEST_PART)
        return list(chain.from_iterable(parts))

    def spread_recordings(self, paths: Sequence[Path]) -> Iterator[Loaded]:
        work = partial(self._recordings, is_one_of_many=len(paths) > 1)
        named = list(zip(paths, unique_names(paths), strict=True))
        return chain.from_iterable(spread(work, named, lambda pair: str(pair[0]), self.cores, _LARGEST_PART))

    @cached_property
    def _extraction(self) -> Extraction:
        return Extraction(Extractor(self.request, self.cores, openface=self.has_openface))

    def _clips(self, items: Sequence[Utterance]) -> list[Extracted | str]:
        return list(self._extraction.clips(items))

    def _recordings(self, named: Sequence[tuple[Path, str]], is_one_of_many: bool) -> list[Loaded]:
        results = self._extraction.recordings([path for path, _ in named], is_one_of_many)
        return [self._loaded(path, name, result) for (path, name), result in zip(named, results, strict=True)]

    def _loaded(self, path: Path, name: str, result: Extracted | str) -> Loaded:
        if isinstance(result, str):
            return Loaded(path, problem=result)
        utterances = self.request.declared_in(self._extraction.extractor.named(result, path, name))
        if self.scoring is None:
            return Loaded(path, utterances)
        predictor, options = self.scoring
        try:
            return AlreadyScored(path, result=score_file(predictor, utterances, options).slimmed())
        except MsaError as error:
            return Loaded(path, problem=str(error))
