"""The speech that subtitles leave out. It is heard together with the speech around it, which the recogniser needs."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import chain

from msa_runtime.data.utterances import Floats, Utterance
from msa_runtime.media.decode import RATE
from msa_runtime.media.extraction.hearing import Hearing, bare, in_windows
from msa_runtime.media.sentences import english
from msa_runtime.media.sentences.cutting import Word, span_of
from msa_runtime.media.speakers.attribution import Speakers

# All in seconds.
_WORD_EDGE = 0.1  # by which a recognised word's times may differ from those of the same word aligned
_SHORTEST_GAP = 0.4
_SCRAP_DISTANCE = 0.2
_SHORTEST_UNCLEAR = 2  # less, between two sentences, is what goes on under them too
_LAG = 6  # by which live captions may follow the speech

_KNOWN_SHARE = 0.7  # of recognised words; some are misheard


def left_out(
    written: Sequence[Sequence[Word]], blocks: Iterable[Floats], hearing: Hearing, speakers: Speakers
) -> list[Utterance]:
    """What can be heard between these sentences."""
    gaps = _Gaps(written)
    excerpts = (
        (samples, start) for samples, start in in_windows(blocks) if gaps.within(start, start + len(samples) / RATE)
    )
    known = sorted((word.start, bare(word.text)) for word in chain.from_iterable(written))
    heard = hearing.utterances(excerpts, speakers, gaps.select)
    return [item for item in heard if not _is_a_scrap(item, gaps) and not _is_known(item, known)]


class _Gaps:
    def __init__(self, sentences: Sequence[Sequence[Word]]) -> None:
        self._starts: list[float] = []
        self._ends: list[float] = []
        covered_until = 0.0
        for start, end in [*sorted((words[0].start, words[-1].end) for words in sentences), (math.inf, math.inf)]:
            if start - _WORD_EDGE - covered_until >= _SHORTEST_GAP:
                self._starts.append(covered_until)
                self._ends.append(start - _WORD_EDGE)
            covered_until = max(covered_until, end + _WORD_EDGE)

    def within(self, start: float, end: float) -> list[tuple[float, float]]:
        """The parts of this time that no sentence covers."""
        places = range(bisect_right(self._ends, start), bisect_left(self._starts, end))
        return [(max(start, self._starts[place]), min(end, self._ends[place])) for place in places]

    def select(self, words: list[Word]) -> list[Word]:
        selected = []
        for word in words:
            middle = (word.start + word.end) / 2
            if not word.text:
                selected += [replace(word, start=start, end=end) for start, end in self.within(word.start, word.end)]
            elif self.within(middle, middle):
                selected.append(word)
        return [word for word in selected if word.text or word.end - word.start >= _SHORTEST_UNCLEAR]


def _is_a_scrap(item: Utterance, gaps: _Gaps) -> bool:
    """An "um", or a lone word at the very edge of a sentence, which is most often that sentence's own sound."""
    if len(item.words) != 1 or english.is_a_reply(item.words[0]):
        return False
    start, end = span_of(item)
    around = (max(0, start - _SCRAP_DISTANCE), end + _SCRAP_DISTANCE)
    return english.needs_more(item.words[0]) or gaps.within(*around) != [around]


def _is_known(item: Utterance, known: list[tuple[float, str]]) -> bool:
    """Whether the subtitles do have these words, a little early or late."""
    if not item.words:
        return False
    start, end = span_of(item)
    first, last = (bisect_left(known, (time, "")) for time in (start - _LAG, end + _LAG))
    said, nearby = [bare(word) for word in item.words], [word for _, word in known[first:last]]
    runs = SequenceMatcher(None, said, nearby, autojunk=False).get_matching_blocks()
    shared = sum(run.size for run in runs if run.size >= min(2, len(said)))  # single words recur by chance
    return shared >= _KNOWN_SHARE * len(said)
