"""The words in a piece of sound, and their times."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from msa_runtime.data.pooling import pool_ranges
from msa_runtime.data.utterances import Floats
from msa_runtime.errors import MsaError
from msa_runtime.media import clarity, ctc
from msa_runtime.media.decode import RATE
from msa_runtime.media.front_end import Framing
from msa_runtime.media.recipe import USUAL
from msa_runtime.media.segment import windows

RULES = 1  # raise it when the same graph and sound would give other words or times; kept results are then made again
# Parakeet needs context: in windows of 5 to 12 s it got a quarter more words wrong, and longer ones gained nothing.
WINDOW_SECONDS = (10, 20)
_SPEAKER = "speaker"  # the output that Parakeet's graph has beside its pieces
_NEVER = -20  # the log-probability of a piece in silence
_SHORTEST = 640  # samples
_SHORTEST_TO_JUDGE = RATE  # in less, cut tight as a subtitle may be, the model misses words that are there
_SILENCE = 1e-4  # the peak below which there is nothing to hear; a model would amplify it into something


def is_silent(samples: Floats) -> bool:
    return len(samples) < _SHORTEST or bool(np.ptp(samples) < 2 * _SILENCE)


@dataclass(frozen=True)
class Heard:
    """Times are seconds from the first sample."""

    words: list[str]
    times: Floats  # (words, 2)
    unclear: list[tuple[float, float]]  # stretches of real sound that cannot be made out
    matches: bool  # False if words were given that do not fit the sound


class Recogniser:
    def __init__(self, session: Any, alphabet: ctc.Alphabet, framing: Framing) -> None:
        self._session, self._alphabet, self._framing = session, alphabet, framing

    def listen(self, samples: Floats, words: Sequence[str] | None = None) -> Heard:
        """Align `words`, or recognise them if there are none."""
        step, lead_in = self._framing.samples, self._framing.lead_in
        rows = self._log_probabilities(samples)
        levels = np.pad(clarity.frame_levels(samples, step), (lead_in, 0), constant_values=clarity.NO_SOUND)
        found, guessed = clarity.sure_and_guessed(ctc.recognise(rows, self._alphabet), step / RATE)
        unclear = self._seconds(clarity.unclear_spans(levels, found, guessed, step / RATE), samples)
        matches = True
        if words is not None:
            found, matches = self._place(words, rows, samples)
        times = self._seconds(ctc.spans_of(found), samples)
        return Heard([word.text for word in found], times, [(start, end) for start, end in unclear.tolist()], matches)

    def speaker_rows(self, window: Floats) -> tuple[Floats, Floats]:
        """The times of one window's words, and for each a row that tells speakers apart. Guessed words count too."""
        if _SPEAKER not in (outputs := {output.name: output for output in self._session.get_outputs()}):
            raise MsaError(
                "This recogniser cannot tell speakers apart; only Parakeet can. Prepare it with "
                f"'msa-export --front-end --speech-model {USUAL['speech'].model}', or give the turns in an RTTM file."
            )
        if is_silent(window):
            return np.empty((0, 2), np.float32), np.empty((0, outputs[_SPEAKER].shape[1]), np.float32)
        pieces, frames = self._session.run(None, {"waveform": window})
        spans = ctc.spans_of(ctc.recognise(pieces, self._alphabet))
        starts, stops = spans.T
        # A word's sound mostly outlasts its last piece by a frame.
        lasting = np.minimum(stops + 1, np.concatenate([starts[1:], [len(frames)]]))
        return self._seconds(spans, window), pool_ranges(frames, starts, lasting)

    def _place(self, words: Sequence[str], rows: Floats, samples: Floats) -> tuple[list[ctc.Word], bool]:
        """Given words with their frames, and whether they fit. With nothing to go by, they share the sound evenly."""
        evenly = _shared_evenly(words, self._framing.lead_in, len(rows))
        if is_silent(samples):
            return evenly, True
        placed = ctc.align(rows, self._alphabet, words) or evenly
        spelt = [word for word in placed if self._alphabet.letters_of(word.text)]
        return placed, len(samples) < _SHORTEST_TO_JUDGE or clarity.are_heard(spelt)

    def _seconds(self, spans: ArrayLike, samples: Floats) -> Floats:
        frames = np.array(spans, np.float32).reshape(-1, 2) - self._framing.lead_in
        return (frames * np.float32(self._framing.samples / RATE)).clip(0, len(samples) / RATE)

    def _log_probabilities(self, samples: Floats) -> Floats:
        """A row for each frame of the lead-in and of the sound, which is heard a window at a time."""
        step, lead_in = self._framing.samples, self._framing.lead_in
        count = lead_in + math.ceil(len(samples) / step)
        heard = np.full((count, len(self._alphabet.pieces)), _NEVER, np.float32)
        heard[:, self._alphabet.blank] = 0
        cuts = [round(cut / step) for cut in accumulate(map(len, windows([samples], *WINDOW_SECONDS)))][:-1]
        for first, stop in pairwise([0, *cuts, count - lead_in]):
            if is_silent(window := samples[first * step : stop * step]):
                continue
            led = lead_in if first == 0 else 0
            if self._framing.overhang:  # such a model gives only whole frames
                window = window[: len(window) // step * step]
            waveform = np.pad(window, (led * step, self._framing.overhang))
            rows = self._session.run(None, {"waveform": waveform})[0]
            heard[lead_in + first - led :][: len(rows)] = rows
        return heard


def _shared_evenly(words: Sequence[str], first: int, stop: int) -> list[ctc.Word]:
    edges = np.linspace(first, stop, len(words) + 1).astype(int).tolist()
    return [ctc.Word(word, *span, sureness=0.0) for word, span in zip(words, pairwise(edges), strict=True)]
