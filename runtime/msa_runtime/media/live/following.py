"""The sentences of sound that is still coming.

It is heard in the same windows as a recording, and a window takes up to 20 s to fill. So while the source keeps us
waiting, we glance at the window so far, and give the sentences that have ended in it. The whole window adds the rest.
"""

import logging
import time
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace

import numpy as np

from msa_runtime.backlog import Backlog
from msa_runtime.data.utterances import Floats, Utterance
from msa_runtime.media.decode import RATE
from msa_runtime.media.extraction.hearing import Hearing
from msa_runtime.media.live.sources import MOST_WAITING
from msa_runtime.media.recognise import WINDOW_SECONDS
from msa_runtime.media.segment import PAUSE, windows
from msa_runtime.media.sentences.cutting import Cutter, Passage, Word

log = logging.getLogger(__name__)

# Glances must leave us idle for this share of the time. A recording in a pipe comes too fast for any.
_IDLE_SHARE = 0.1
# The rest are in seconds.
_PACE_MEMORY = 1.0  # the most idle time that can be saved up, or owed
_FAR_BEHIND, _CAUGHT_UP = 10, 1  # for which sound has waited
_EDGE = 0.16  # this near the end of a glance, a word may be cut short, or not be heard yet
_LONGEST_WORD = 2  # what lasts longer is unclear sound, which ends a sentence however it goes on
_CONTEXT = 2  # what a glance hears before the sentence that is under way
_BETWEEN_GLANCES = 0.3  # at the least
_DRIFT = 0.3  # by which a word may move when it is heard again
_SHORTEST_UNCLEAR = 1  # less, after a sentence that was given, is that sentence's own sound


def follow(sound: Backlog[Floats], hearing: Hearing, exact: bool = False) -> Iterator[Utterance]:
    """Each utterance once it has ended. `exact` takes no glances, so that the pace of the sound changes nothing."""
    listener, pace = _Listener(hearing), _Pace(sound)
    while not sound.is_finished:
        yield from map(hearing.utterance, listener.add(pace.next_blocks()))
        if not exact and listener.is_glance_due and pace.has_time_to_spare:
            yield from map(hearing.utterance, listener.glance())
    yield from map(hearing.utterance, listener.finish())
    sound.check()


class _Listener:
    """Times are seconds from the first sample."""

    def __init__(self, hearing: Hearing) -> None:
        self._hearing, self._cutter = hearing, Cutter()
        self._window: Floats = np.empty(0, np.float32)  # so far
        self._samples_before = 0  # the window's first
        self._given_until = 0.0
        self._sentence_start = 0.0  # of the one that is under way, or the earliest that the next could have
        self._next_glance = PAUSE + _EDGE

    @property
    def is_glance_due(self) -> bool:
        return self._now >= self._next_glance

    def add(self, blocks: list[Floats]) -> Iterator[list[Word]]:
        if blocks:
            *full, self._window = windows([np.concatenate([self._window, *blocks])], *WINDOW_SECONDS)
            for window in full:
                yield from self._hear_whole(window)

    def glance(self) -> list[list[Word]]:
        """Only ended sentences count. The rest will be heard again, with more sound after it."""
        skipped = max(0, round((self._sentence_start - _CONTEXT) * RATE) - self._samples_before)
        words = self._new_words(self._window[skipped:], self._start + skipped / RATE)
        sure_until = self._now - _EDGE
        sure = [word for word in words if min(word.end, word.start + _LONGEST_WORD) <= sure_until]
        trial = deepcopy(self._cutter)
        ended = list(trial.add(Passage(sure, min([sure_until, *(word.start for word in words[len(sure) :])]))))
        under_way = [*trial.sentence, *words[len(sure) :]]
        self._sentence_start = under_way[0].start if under_way else sure_until
        # The next word may end a sentence, so one that is under way is watched closely.
        self._next_glance = self._now + (_BETWEEN_GLANCES if under_way else PAUSE + _EDGE)
        if ended:
            end = ended[-1][-1].end
            self._given_until = min(end + _DRIFT, (end + self._sentence_start) / 2)
            trial.sentence = [word for word in trial.sentence if word.end <= self._start]  # from whole windows
            self._cutter = trial
        return ended

    def finish(self) -> Iterator[list[Word]]:
        if len(self._window):
            yield from self._hear_whole(self._window)
        yield from self._cutter.finish()

    @property
    def _start(self) -> float:
        return self._samples_before / RATE

    @property
    def _now(self) -> float:
        return (self._samples_before + len(self._window)) / RATE

    def _hear_whole(self, window: Floats) -> Iterator[list[Word]]:
        start = self._start
        self._samples_before += len(window)
        return self._cutter.add(Passage(self._new_words(window, start), start + len(window) / RATE))

    def _new_words(self, samples: Floats, start: float) -> list[Word]:
        return self._hearing.recognise(samples, start, select=self._not_yet_given)

    def _not_yet_given(self, words: list[Word]) -> list[Word]:
        new, until = [], self._given_until
        for word in words:
            if word.start >= until or (word.text and (word.start + word.end) / 2 >= until):
                new.append(word)
            elif not word.text and word.end - until >= _SHORTEST_UNCLEAR:
                new.append(replace(word, start=until))
        return new


class _Pace:
    """Whether we wait for the sound, or it waits for us."""

    def __init__(self, sound: Backlog[Floats]) -> None:
        self._sound = sound
        self._spare_seconds, self._is_behind = -_PACE_MEMORY, False

    @property
    def has_time_to_spare(self) -> bool:
        return self._spare_seconds > 0

    def next_blocks(self) -> list[Floats]:
        self._report_lag(self._sound.age)
        asked = time.monotonic()
        blocks = self._sound.take()
        gained = time.monotonic() - asked - _IDLE_SHARE * sum(map(len, blocks)) / RATE
        self._spare_seconds = min(max(self._spare_seconds + gained, -_PACE_MEMORY), _PACE_MEMORY)
        return blocks

    def _report_lag(self, seconds: float) -> None:
        if seconds > _FAR_BEHIND and not self._is_behind:
            self._is_behind = True
            log.warning(
                "Falling behind: sound has waited %.0f s to be heard. Once %d s of it are waiting, the source is held "
                "up, and a live one loses sound. Free some cores, or read the rows sooner.",
                seconds,
                MOST_WAITING,
            )
        elif seconds < _CAUGHT_UP and self._is_behind:
            self._is_behind = False
            log.warning("Caught up with the sound")
