"""From blocks of sound to timed words with their voices, and on to utterances. The sound need not come from a file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from enum import Enum

import numpy as np

from msa_runtime.data.utterances import Floats, Utterance
from msa_runtime.errors import MsaError
from msa_runtime.media.decode import RATE
from msa_runtime.media.front_end import UnpreparedError
from msa_runtime.media.parallel import map_in_order
from msa_runtime.media.recognise import WINDOW_SECONDS, Heard, Recogniser, is_silent
from msa_runtime.media.segment import Excerpt, timed, windows
from msa_runtime.media.sentences.cutting import Passage, Word, as_utterance, sentences, times_of
from msa_runtime.media.sessions import Sessions
from msa_runtime.media.speakers.attribution import Speakers
from msa_runtime.media.voice import VoiceEncoder, sounds_of_words

Select = Callable[[list[Word]], list[Word]]  # the wanted part of what was heard

_NOBODY = Speakers()
_FEWEST_WORDS_TO_JUDGE = 3
_LEAST_SHARE_IN_COMMON = 0.25


class Fit(Enum):
    """How given words stand to a sound."""

    GOOD = "they are said"
    DOUBTFUL = "the text is loose, or the sound is hard to make out"
    NO_SPEECH = "nothing is said"
    OTHER_WORDS = "something else is said"
    PAST_THE_END = "the recording has ended"


class Hearing:
    """`jobs` windows of sound are heard at a time."""

    def __init__(self, sessions: Sessions, jobs: int = 1) -> None:
        self._sessions, self.jobs = sessions, jobs

    def load(self) -> None:
        """Load the networks now, and not when they are first needed."""
        self._recogniser()
        self._voice_encoder()

    def utterances(
        self, excerpts: Iterable[Excerpt], speakers: Speakers = _NOBODY, select: Select = list
    ) -> Iterator[Utterance]:
        """Each utterance as soon as it has ended. Only a few excerpts and one sentence are held at a time."""

        def hear(excerpt: Excerpt) -> Passage:
            samples, start = excerpt
            return Passage(self.recognise(samples, start, speakers, select), start + len(samples) / RATE)

        return map(self.utterance, sentences(map_in_order(hear, excerpts, self.jobs)))

    def utterance(self, words: Sequence[Word], samples: Floats | None = None) -> Utterance:
        """Where it has one voice row, that is made from `samples`, or else from the words' own sound."""
        utterance = as_utterance(words)
        sounds = [word.sound for word in words if word.sound is not None] if samples is None else [samples]
        if sounds and (encoder := self._voice_encoder()) and encoder.is_per_utterance:
            utterance.features["audio"] = encoder.row(np.concatenate(sounds, dtype=np.float32))
        return utterance

    def recognise(
        self, samples: Floats, start: float, speakers: Speakers = _NOBODY, select: Select = list
    ) -> list[Word]:
        """The words, and the stretches that cannot be made out, in order."""
        heard = self._listen(samples)
        unclear = [Word("", start + first, start + last) for first, last in heard.unclear]
        words = self._with_voices(_attributed(select(_words_of(heard, start)), speakers), samples, start)
        return sorted(words + _attributed(select(unclear), speakers), key=lambda word: word.start)

    def align(self, samples: Floats, start: float, texts: Sequence[str]) -> tuple[list[Word], Fit]:
        heard = self._listen(samples, texts)
        words = self._with_voices(_words_of(heard, start), samples, start)
        return words, Fit.GOOD if heard.matches and not is_silent(samples) else self._kind_of_misfit(samples, texts)

    def _kind_of_misfit(self, samples: Floats, texts: Sequence[str]) -> Fit:
        heard = self._listen(samples)
        if not heard.words and not heard.unclear:
            return Fit.NO_SPEECH
        if heard.unclear or min(len(heard.words), len(texts)) < _FEWEST_WORDS_TO_JUDGE:
            return Fit.DOUBTFUL
        given, said = ({bare(word) for word in words} for words in (texts, heard.words))
        is_loose = len(given & said) > _LEAST_SHARE_IN_COMMON * min(len(given), len(said))
        return Fit.DOUBTFUL if is_loose else Fit.OTHER_WORDS

    def _listen(self, samples: Floats, texts: Sequence[str] | None = None) -> Heard:
        return self._recogniser().listen(samples, texts)

    def _recogniser(self) -> Recogniser:
        with loading_a_network():
            return self._sessions.recogniser

    def _with_voices(self, words: list[Word], samples: Floats, start: float) -> list[Word]:
        if not words or not (encoder := self._voice_encoder()):
            return words
        times = times_of([replace(word, start=word.start - start, end=word.end - start) for word in words])
        if encoder.is_per_utterance:
            sounds = sounds_of_words(samples, times)
            return [replace(word, sound=sound) for word, sound in zip(words, sounds, strict=True)]
        return [replace(word, voice=row) for word, row in zip(words, encoder.rows(samples, times), strict=True)]

    def _voice_encoder(self) -> VoiceEncoder | None:
        if "audio" not in self._sessions.feature_sets:
            return None
        with loading_a_network():
            return self._sessions.voice_encoder


@contextmanager
def loading_a_network() -> Iterator[None]:
    """A failure here is no recording's fault, and must not be reported for each of them in turn."""
    try:
        yield
    except UnpreparedError:
        raise
    except (MsaError, OSError) as error:
        raise UnpreparedError(str(error)) from error


def in_windows(blocks: Iterable[Floats]) -> Iterator[Excerpt]:
    """Of the length in which the recogniser hears best."""
    return timed(windows(blocks, *WINDOW_SECONDS))


def bare(word: str) -> str:
    """As the recogniser would write it, for comparing."""
    return "".join(filter(str.isalnum, word.lower()))


def _attributed(words: list[Word], speakers: Speakers) -> list[Word]:
    own = (word for word in words if not speakers.is_echo(word.start, word.end))
    return [replace(word, speaker=speakers.during(word.start, word.end)) for word in own]


def _words_of(heard: Heard, start: float) -> list[Word]:
    spans = zip(heard.words, heard.times.tolist(), strict=True)
    return [Word(text, start + first, start + last) for text, (first, last) in spans]
