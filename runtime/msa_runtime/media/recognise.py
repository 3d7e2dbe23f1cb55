"""The words in a piece of sound, and their times."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from msa_runtime.data.utterances import Floats
from msa_runtime.media import ctc
from msa_runtime.media.decode import RATE
from msa_runtime.media.front_end import Framing
from msa_runtime.media.segment import windows

RULES = 1  # raise it when the same graph and sound would give other words or times; kept results are then made again
# Parakeet needs context: in windows of 5 to 12 s it got a quarter more words wrong, and longer ones gained nothing.
WINDOW_SECONDS = (10, 20)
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
        heard = self._log_probabilities(samples)
        recognised = ctc.recognise(heard, self._alphabet)
        found = recognised if words is None else ctc.align(heard, self._alphabet, words)
        if found is None:
            assert words is not None
            edges = np.linspace(0, len(heard), len(words) + 1).astype(int).tolist()
            found = [ctc.Word(word, edges[place], edges[place + 1]) for place, word in enumerate(words)]
        spans = np.array([(word.start, word.stop) for word in found], np.float32).reshape(-1, 2)
        times = ((spans - self._framing.lead_in) * np.float32(self._framing.samples / RATE)).clip(
            0, len(samples) / RATE
        )
        is_unclear = not found and not is_silent(samples) and samples.std() > 0.01
        matches = True
        if words and not is_silent(samples):
            letters = "".join(word.text for word in recognised)
            matches = SequenceMatcher(None, letters, "".join(words).lower(), autojunk=False).ratio() > 0.4
        return Heard([word.text for word in found], times, [(0.0, len(samples) / RATE)] if is_unclear else [], matches)

    def _log_probabilities(self, samples: Floats) -> Floats:
        """A row for each frame of the lead-in and of the sound, which is heard a window at a time."""
        step, lead_in = self._framing.samples, self._framing.lead_in
        count = lead_in + -(-len(samples) // step)
        heard = np.full((count, len(self._alphabet.pieces)), -20, np.float32)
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
