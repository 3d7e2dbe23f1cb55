"""The words in a piece of sound, and their times."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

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
        frame_seconds = step / RATE
        rows = self._log_probabilities(samples)
        levels = np.pad(clarity.frame_levels(samples, step), (lead_in, 0), constant_values=clarity.NO_SOUND)
        found, guessed = clarity.sure_and_guessed(ctc.recognise(rows, self._alphabet), frame_seconds)
        unclear = clarity.unclear_spans(levels, found, guessed, frame_seconds)

        matches = True
        if words is not None:
            # With nothing to place them by, words share the sound evenly.
            aligned = None if is_silent(samples) else ctc.align(rows, self._alphabet, words)
            found = aligned or _shared_evenly(words, lead_in, len(rows))
            spelt = [word for word in found if self._alphabet.letters_of(word.text)]
            matches = is_silent(samples) or clarity.are_heard(spelt)

        def seconds(spans: Sequence[clarity.Span]) -> Floats:
            frames = np.array(spans, np.float32).reshape(-1, 2) - lead_in
            return (frames * np.float32(frame_seconds)).clip(0, len(samples) / RATE)

        times = seconds([(word.start, word.stop) for word in found])
        return Heard([word.text for word in found], times, list(map(tuple, seconds(unclear).tolist())), matches)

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
        spans = np.array([(word.start, word.stop) for word in ctc.recognise(pieces, self._alphabet)], int).reshape(
            -1, 2
        )
        starts, stops = spans.T
        # A word's sound mostly outlasts its last piece by a frame.
        lasting = np.minimum(stops + 1, np.append(starts[1:], len(frames)))
        return (spans * self._framing.samples / RATE).astype(np.float32), pool_ranges(frames, starts, lasting)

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
            waveform = np.pad(window, (led * step, self._framing.overhang))
            rows = self._session.run(None, {"waveform": waveform})[0]
            heard[lead_in + first - led :][: len(rows)] = rows
        return heard


def _shared_evenly(words: Sequence[str], first: int, stop: int) -> list[ctc.Word]:
    edges = np.linspace(first, stop, len(words) + 1).astype(int).tolist()
    return [ctc.Word(word, *span, sureness=0.0) for word, span in zip(words, pairwise(edges), strict=True)]
