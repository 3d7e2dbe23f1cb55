"""From a stream of timed words to sentences and turns. What is decided never depends on words that come later."""

import statistics
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from msa_runtime.data.utterances import Floats, Utterance
from msa_runtime.media.segment import PAUSE, cut_at_pauses
from msa_runtime.media.sentences import english

# No tokenizer makes more tokens than a text has bytes, so this much fits into a model's 512.
MOST_BYTES = 500
_LONG_PAUSE = 2.0  # seconds that end even a sentence that is plainly unfinished, or a stretch of unclear sound
_SHORTEST_PAUSE = 0.2
# A beat is the time from the start of one word to the next. It measures a speaker's pace.
_USUAL_BEAT = 0.25  # seconds, until the speaker's own is known
_BEATS_REMEMBERED, _BEATS_ASSUMED = 40, 5
_BEATS_BEFORE_AN_OPENING, _BEATS_BEFORE_A_SUBJECT = 0.9, 2
# Before other words, a pause must be longer; but the longer a sentence has run, the likelier it is over.
_WORDS_SO_FAR, _BEATS_BEFORE_OTHER_WORDS = (10, 30), (3.5, 1.5)
_SHORTEST_CLAUSE = 3  # words
_WHOLE_CLAUSE = 8  # words, after which "and" or "so" is taken to open another


@dataclass(frozen=True, slots=True)
class Word:
    text: str  # empty for a stretch of sound that cannot be made out
    start: float
    end: float
    speaker: str | None = None
    voice: Floats | None = None
    sound: NDArray[np.float16] | None = None  # in place of `voice`, where the whole utterance gets one row
    opens_sentence: bool | None = None  # what punctuation or a mark says; with None, pauses decide


class Passage(NamedTuple):
    """The next words, in order. No later word starts before `end`."""

    words: Sequence[Word]
    end: float


def sentences(passages: Iterable[Passage]) -> Iterator[list[Word]]:
    """Each sentence, as soon as it is known to have ended."""
    cutter = Cutter()
    for passage in passages:
        yield from cutter.add(passage)
    yield from cutter.finish()


class Cutter:
    """Takes passages one at a time, and gives the sentences that each one ends."""

    def __init__(self) -> None:
        self.sentence: list[Word] = []  # the one that is under way
        self._paces: dict[str | None, _Pace] = defaultdict(_Pace)

    def add(self, passage: Passage) -> Iterator[list[Word]]:
        for word in passage.words:
            yield from self._add_word(word)
        if self.sentence and passage.end - self.sentence[-1].end >= _longest_pause_within(self.sentence):
            yield from self.finish()

    def finish(self) -> Iterator[list[Word]]:
        if self.sentence:
            yield self._first_words(len(self.sentence))

    def _add_word(self, word: Word) -> Iterator[list[Word]]:
        pace = self._paces[word.speaker]
        if _is_stranded(self.sentence, word):
            self.sentence = [replace(self.sentence[0], speaker=word.speaker)]
        if self.sentence and _comes_after(word, self.sentence, pace):
            yield from self.finish()
        if self.sentence and word.text:
            pace.add(word.start - self.sentence[-1].start)
        self.sentence.append(word)
        while len(self.sentence) > 1 and sum(len(held.text.encode()) + 1 for held in self.sentence) > MOST_BYTES:
            yield self._first_words(_best_place_to_divide(self.sentence))
        if not word.text:  # unclear sound may go on for hours
            self.sentence = [Word("", self.sentence[0].start, word.end, word.speaker)]

    def _first_words(self, count: int) -> list[Word]:
        taken, self.sentence = self.sentence[:count], self.sentence[count:]
        return taken


def as_utterance(words: Sequence[Word]) -> Utterance:
    """It has no id yet."""
    voices = [word.voice for word in words if word.voice is not None]
    return Utterance(
        "",
        [word.text for word in words if word.text],
        {"audio": np.stack(voices)} if voices else {},
        speaker=words[0].speaker,
        times=times_of(words),
    )


def span_of(utterance: Utterance) -> tuple[float, float]:
    assert utterance.times is not None
    return float(utterance.times[0, 0]), float(utterance.times[-1, 1])


def evenly(texts: Sequence[str], start: float, end: float) -> list[Word]:
    """With no sound to go by, each word has an equal share of the time."""
    edges = np.linspace(start, end, len(texts) + 1).tolist()
    return [Word(text, *span) for text, span in zip(texts, pairwise(edges), strict=True)]


def times_of(words: Sequence[Word]) -> Floats:
    return np.array([(word.start, word.end) for word in words], np.float32).reshape(-1, 2)


class _Pace:
    def __init__(self) -> None:
        self._beats = deque([_USUAL_BEAT] * _BEATS_ASSUMED, _BEATS_REMEMBERED)

    def add(self, beat: float) -> None:
        self._beats.append(beat)

    @property
    def beat(self) -> float:
        return statistics.median(self._beats)


def _is_stranded(sentence: list[Word], word: Word) -> bool:
    """A lone "and" just before another speaker's words is theirs, since the times of a turn are not exact."""
    if len(sentence) != 1 or word.opens_sentence is not None or not word.text:
        return False
    return english.needs_more(sentence[0].text) and word.start - sentence[0].end < _SHORTEST_PAUSE


def _comes_after(word: Word, sentence: list[Word], pace: _Pace) -> bool:
    """Whether the sentence ends before this word."""
    last = sentence[-1]
    if word.opens_sentence or word.speaker != last.speaker or bool(word.text) != bool(last.text):
        return True
    return word.start - last.end >= _ending_pause(sentence, word, pace.beat)


def _ending_pause(sentence: list[Word], word: Word, beat: float) -> float:
    """How long a pause before `word` must be to end the sentence."""
    if word.opens_sentence is False:
        return _LONG_PAUSE
    longest = _longest_pause_within(sentence)
    if longest == _LONG_PAUSE or english.carries_on(word.text):
        return longest
    return min(max(_ending_beats(sentence, word.text) * beat, _SHORTEST_PAUSE), longest)


def _ending_beats(sentence: list[Word], following: str) -> float:
    last, length = sentence[-1].text, len(sentence)
    usual = float(np.interp(length, _WORDS_SO_FAR, _BEATS_BEFORE_OTHER_WORDS))
    is_a_lead_in = length < _SHORTEST_CLAUSE and not english.is_a_reply(last)  # "honestly ... I hated it"
    if is_a_lead_in or english.takes_a_clause(last):
        return usual
    if english.opens(following) or (length >= _WHOLE_CLAUSE and english.links(following)):
        return _BEATS_BEFORE_AN_OPENING
    if english.may_open(following):
        return min(usual, _BEATS_BEFORE_A_SUBJECT)
    return usual


def _longest_pause_within(sentence: list[Word]) -> float:
    """Whatever is heard next."""
    last = sentence[-1].text
    return _LONG_PAUSE if not last or english.needs_more(last) else PAUSE


def _best_place_to_divide(words: list[Word]) -> int:
    return int(cut_at_pauses(times_of(words), pause=np.inf, most_words=len(words) - 1)[0].stop)
