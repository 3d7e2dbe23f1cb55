"""The words in a piece of sound, and their times."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from msa_runtime.data.utterances import Floats
from msa_runtime.media import ctc
from msa_runtime.media.decode import RATE

FRAME = 320  # samples
FRAME_SECONDS = FRAME / RATE
PAUSE = 0.9  # seconds of quiet that end an utterance
_OVERHANG = 80  # a frame looks this many samples past its end
# Attention costs the square of a window's length, so long sound is cut where it is quietest within these seconds.
_WINDOW_SECONDS = (5, 12)
_QUIET_FRAMES = 10
_LEAD_IN = 5  # frames of silence, without which the model misses a word that the sound begins with
_AUDIBLE = 0.01
_SILENCE = 1e-4  # the peak below which there is nothing to hear; the model would amplify it into something


def is_silent(samples: Floats) -> bool:
    return len(samples) < 2 * FRAME or bool(np.ptp(samples) < 2 * _SILENCE)


def windows(blocks: Iterable[Floats]) -> Iterator[Floats]:
    """The same samples, cut at pauses. Each but the last is a whole number of frames."""
    shortest, longest = (seconds * RATE // FRAME for seconds in _WINDOW_SECONDS)
    held: list[Floats] = []
    count = 0
    for block in blocks:
        held.append(block)
        count += len(block)
        while count > (longest + _QUIET_FRAMES) * FRAME:
            samples = np.concatenate(held)
            energy = np.square(samples[shortest * FRAME : longest * FRAME]).reshape(-1, FRAME).sum(1)
            cut = (
                shortest + int(np.convolve(energy, np.ones(_QUIET_FRAMES), "valid").argmin()) + _QUIET_FRAMES // 2
            ) * FRAME
            yield samples[:cut]
            held, count = [samples[cut:]], len(samples) - cut
    if count:
        yield np.concatenate(held)


@dataclass(frozen=True)
class Heard:
    """Times are seconds from the first sample."""

    words: list[str]
    times: Floats  # (words, 2)
    unclear: list[tuple[float, float]]  # stretches of real sound that cannot be made out
    matches: bool  # False if words were given that do not fit the sound


class Recogniser:
    def __init__(self, session: Any, letters: Sequence[str]) -> None:
        self._session, self._letters = session, letters

    def listen(self, samples: Floats, words: Sequence[str] | None = None) -> Heard:
        """Align `words`, or recognise them if there are none."""
        led = np.pad(samples, (_LEAD_IN * FRAME, 0))
        heard = np.concatenate(
            [self._log_probabilities(window, place == 0) for place, window in enumerate(windows([led]))]
        )
        found = ctc.recognise(heard, self._letters) if words is None else ctc.align(heard, self._letters, words)
        spans = np.array([(word.start, word.stop) for word in found], np.float32).reshape(-1, 2)
        times = (spans - _LEAD_IN).clip(0) * np.float32(FRAME_SECONDS)
        is_unclear = not found and not is_silent(samples) and samples.std() > _AUDIBLE
        matches = True
        if words and not is_silent(samples):
            recognised = "".join(word.text for word in ctc.recognise(heard, self._letters))
            matches = SequenceMatcher(None, recognised, "".join(words).lower(), autojunk=False).ratio() > 0.4
        return Heard([word.text for word in found], times, [(0.0, len(samples) / RATE)] if is_unclear else [], matches)

    def _log_probabilities(self, samples: Floats, is_led: bool) -> Floats:
        frames = len(samples) // FRAME
        if is_silent(samples[_LEAD_IN * FRAME * is_led :]):  # the step from a lead-in to a constant offset is no sound
            blank = np.full((frames, len(self._letters)), -20, np.float32)
            blank[:, 0] = 0
            return blank
        heard: Floats = self._session.run(None, {"waveform": np.pad(samples[: frames * FRAME], (0, _OVERHANG))})[0]
        return heard
