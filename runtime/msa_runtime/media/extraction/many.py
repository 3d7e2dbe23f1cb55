"""Many recordings or clips, spread over the cores. One that cannot be read spoils no other."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

from msa_runtime.data.utterances import Utterance, Utterances
from msa_runtime.errors import MsaError, some_of
from msa_runtime.media.extraction.beside import Neighbours, Recording
from msa_runtime.media.extraction.cache import Cache
from msa_runtime.media.extraction.extractor import Extracted, Extractor, is_shorter
from msa_runtime.media.extraction.folders import unique_names, unreadable
from msa_runtime.media.extraction.hearing import Fit
from msa_runtime.media.extraction.progress import file_counter
from msa_runtime.media.front_end import UnpreparedError
from msa_runtime.media.parallel import map_in_order

log = logging.getLogger(__name__)

_LONG_SECONDS = 120  # a longer recording has enough windows for all the cores, and has them to itself


class Extraction:
    """For each file in turn, what it holds or what is wrong with it. No result depends on another file."""

    def __init__(self, extractor: Extractor) -> None:
        self.extractor, self._neighbours = extractor, Neighbours()
        self._recordings, self._clips = Cache(extractor.sessions, extractor.speaker_count), Cache(extractor.sessions)

    def recordings(self, paths: Sequence[Path], is_one_of_many: bool) -> Iterator[Extracted | str]:
        """The results of one among many are kept."""

        def extract(path: Path, is_alone: bool) -> Extracted:
            recording = self.extractor.files_of(path, self._neighbours)
            work = partial(self.extractor.conversation, recording, is_alone)
            if is_one_of_many:
                return self._recordings.kept_or_made(recording, None, work)
            for file in filter(None, (recording.subtitles, recording.rttm)):
                log.info("Taking the %s from %s", "speakers" if file is recording.rttm else "words", file)
            return work()

        for is_alone, run in groupby(paths, lambda path: len(paths) == 1 or not is_shorter(path, _LONG_SECONDS)):
            attempt = partial(_attempt, partial(extract, is_alone=is_alone))
            yield from map_in_order(attempt, run, 1 if is_alone else self.extractor.workers)

    def clips(self, items: Iterable[Utterance]) -> Iterator[Extracted | str]:
        """The results are kept."""
        return map_in_order(partial(_attempt, self._clip), items, self.extractor.workers)

    def _clip(self, item: Utterance) -> Extracted:
        if "file" not in item.files:
            raise MsaError("it names no recording under 'file'.")
        path = item.files["file"]
        subtitles = None if item.words else self._neighbours.subtitles_of(path)
        recording = Recording(path, subtitles, openface=self.extractor.openface_of(path, item.files.get("openface")))
        work = partial(self.extractor.clip, recording, item.words)
        return self._clips.kept_or_made(recording, list(item.words), work)


def extract_recordings(paths: Sequence[Path], extractor: Extractor) -> Iterator[Utterances | str]:
    """For each in turn, its utterances or what is wrong with it."""
    results = Extraction(extractor).recordings(paths, is_one_of_many=len(paths) > 1)
    with file_counter(len(paths)) as counter:
        for path, name, result in zip(paths, unique_names(paths), results, strict=True):
            counter.update()
            yield result if isinstance(result, str) else extractor.named(result, path, name)


def extract_clips(clips: Utterances, extractor: Extractor) -> list[Extracted | str]:
    results = []
    with file_counter(len(clips)) as counter:
        for result in Extraction(extractor).clips(clips):
            counter.update()
            results.append(result)
    return results


def usable_clips(
    clips: Utterances, results: Sequence[Extracted | str], extractor: Extractor
) -> tuple[Utterances, list[str]]:
    """The clips that could be read, with their words and features, and a message for each that could not."""
    can_judge = _can_judge_texts(results)
    kept, problems, ids_by_remark = [], [], defaultdict(list)
    for item, result in zip(clips, results, strict=True):
        if isinstance(result, str):
            problems.append(f"{item.id}: {result}")
        elif can_judge and result.fit is Fit.OTHER_WORDS:
            problems.append(
                f"{item.id}: its {'text does' if item.words else 'subtitles do'} not match what is said in "
                f"{item.files['file']}. Correct the words, or leave them out to have the speech recognised."
            )
        else:
            (heard,) = result.utterances
            kept.append(replace(item, words=heard.words, times=heard.times, features=heard.features))
            # Transcripts in training sets are often loose, and their labels are for the words as written.
            doubts = (
                [] if result.fit in (None, Fit.GOOD) else ["The text is used as given, but may not match the sound"]
            )
            for remark in (*doubts, *result.remarks):
                ids_by_remark[remark].append(item.id)
    for remark, ids in ids_by_remark.items():
        log.warning("%s: %s in %s", clips.source, remark, some_of(ids))
    return extractor.described(clips.with_items(kept)), problems


def _can_judge_texts(results: Sequence[Extracted | str]) -> bool:
    """In a language that it does not know, the recogniser is mostly unsure, but now and then sure of nonsense."""
    fits = [result.fit for result in results if isinstance(result, Extracted) and result.fit]
    return fits.count(Fit.DOUBTFUL) <= len(fits) / 2


def _attempt[Input: (Path, Utterance)](extract: Callable[[Input], Extracted], source: Input) -> Extracted | str:
    try:
        return extract(source)
    except UnpreparedError:
        raise
    except MsaError as error:
        return str(error)
    except OSError as error:
        return unreadable(error, source if isinstance(source, Path) else source.files["file"])
