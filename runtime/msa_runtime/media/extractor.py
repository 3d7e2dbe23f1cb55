"""One recording to utterances: a clip is one, and a long recording is cut at its pauses or its subtitles."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from msa_runtime.cpu import open_session
from msa_runtime.errors import MsaError
from msa_runtime.media import decode
from msa_runtime.media.ahead import map_ahead
from msa_runtime.media.clips import OPENFACE, Wanted
from msa_runtime.media.decode import RATE
from msa_runtime.media.front_end import FrontEnd
from msa_runtime.media.openface import openface_rows
from msa_runtime.media.speech import PAUSE, Listener, windows
from msa_runtime.media.subtitles import Cue, read_cues, subtitles_beside
from msa_runtime.media.voice import VoiceEncoder
from msa_runtime.utterances import Floats, Utterance, Utterances

if TYPE_CHECKING:
    from msa_runtime.media.face import Watcher

log = logging.getLogger(__name__)

MAX_CLIP_SECONDS = 300
_MOST_WORDS = 40
_SHORT_SECONDS = 20

# Samples, the time of the first, and the words if they are known.
_Passage = tuple[Floats, float, Sequence[str] | None]


@dataclass(frozen=True)
class Spoken:
    words: list[str]
    times: Floats  # (words, 2) seconds
    voice: Floats  # (words, width), with no columns if the voice is not wanted


class Extractor:
    """Works on `jobs` cores, of which `threads` at a time share one window of sound."""

    def __init__(self, wanted: Wanted, jobs: int, threads: int = 1, openface: bool = False) -> None:
        self.front_end, self.jobs, self.threads = FrontEnd.open(), jobs, threads
        self.openface = wanted.feature_sets.get("visual", OPENFACE if openface else None) == OPENFACE
        available = {
            "audio": self.front_end.audio.feature_set,
            "visual": OPENFACE if self.openface else self.front_end.visual.feature_set,
        }
        self.feature_sets = {name: available[name] for name in wanted.modalities}
        for name, pinned in wanted.feature_sets.items():
            if pinned != available[name]:
                raise MsaError(
                    f"This model was trained on {name} from {pinned}, but the prepared front end gives "
                    f"{available[name]}. Prepare the same models with 'msa-export --front-end', or train again."
                )

    @classmethod
    def for_recording(cls, path: Path, wanted: Wanted, cores: int) -> "Extractor":
        """A short recording has too few windows to give each core its own, so the cores share each window."""
        is_short = 0 < decode.duration(path) < _SHORT_SECONDS
        return cls(wanted, cores, threads=cores if is_short else 1)

    @cached_property
    def listener(self) -> Listener:
        return Listener(open_session(self.front_end.speech.graph(), self.threads), self.front_end.letters)

    @cached_property
    def voice_encoder(self) -> VoiceEncoder:
        return VoiceEncoder(open_session(self.front_end.audio.graph(), self.threads), self.front_end.audio.width)

    @cached_property
    def watcher(self) -> "Watcher":
        # OpenCV is slow to import, and sound alone does not need it.
        from msa_runtime.media.face import Watcher

        return Watcher(open_session(self.front_end.visual.graph(), 1), self.front_end.visual.width)

    def clip(self, item: Utterance, path: Path, openface: Path | None) -> Utterance:
        """The whole clip as one utterance."""
        words = item.words or (
            [word for cue in read_cues(found) for word in cue.words] if (found := subtitles_beside(path)) else None
        )
        blocks, count = [np.empty(0, np.float32)], 0
        for block in self._sound(path, has_words=words is not None):
            blocks.append(block)
            if (count := count + len(block)) > MAX_CLIP_SECONDS * RATE:
                raise MsaError(
                    f"{path} is over {MAX_CLIP_SECONDS} s long, too long for a clip. Give it to 'predict' by itself."
                )
        spoken = self._hear(np.concatenate(blocks), 0.0, words)
        if not spoken.words:
            raise MsaError(f"No speech was found in {path}. Give its words under 'text', or remove it.")
        return replace(item, words=spoken.words, times=spoken.times, features=self._features(spoken, path, openface))

    def recording(self, path: Path) -> Utterances:
        cues = None
        if subtitles := subtitles_beside(path):
            log.info("Taking the words from %s", subtitles)
            cues = read_cues(subtitles)
        blocks = self._sound(path, has_words=cues is not None)
        heard = list(self._listen(_windows(blocks) if cues is None else _passages(blocks, cues), path))
        words = [word for part in heard for word in part.words]
        if not words:
            log.warning("No speech was found in %s", path)
            return Utterances([], str(path), layout="recording")
        spoken = Spoken(
            words, np.concatenate([part.times for part in heard]), np.concatenate([part.voice for part in heard])
        )
        features = self._features(spoken, path, None)
        if "visual" in features and np.isnan(features["visual"]).all():
            log.warning("No face was found in %s", path)
        edges = (
            _cuts_at_pauses(spoken.times)
            if cues is None
            else np.cumsum([0, *(len(cue.words) for cue in cues)]).tolist()
        )
        items = [
            Utterance(
                f"{path.stem}_{number}",
                words[part],
                {name: rows[part] for name, rows in features.items()},
                times=spoken.times[part],
            )
            for number, part in enumerate(map(slice, edges, edges[1:]), 1)
        ]
        return self.described(Utterances(items, str(path), layout="recording"))

    def described(self, utterances: Utterances) -> Utterances:
        """With the widths and feature sets of the modalities that were found at all."""
        widths = {
            name: rows.shape[1]
            for item in utterances
            for name, rows in item.features.items()
            if not np.isnan(rows).all()
        }
        utterances = utterances.without(set(self.feature_sets) - set(widths))
        return replace(utterances, widths=widths, feature_sets={name: self.feature_sets[name] for name in widths})

    def _sound(self, path: Path, has_words: bool) -> Iterable[Floats]:
        if decode.tracks(path)[0]:
            return decode.sound(path)
        if not has_words:
            raise MsaError(
                f"{path} has no audio track, so no words. Put subtitles beside it, as {path.with_suffix('.srt').name}."
            )
        return (np.zeros(RATE // 10, np.float32) for _ in range(round(10 * decode.duration(path))))

    def _hear(self, samples: Floats, start: float, known: Sequence[str] | None) -> Spoken:
        words, times = self.listener.listen(samples, known)
        voice = self.voice_encoder.rows(samples, times) if "audio" in self.feature_sets else times[:, :0]
        return Spoken(words, times + np.float32(start), voice)

    def _listen(self, passages: Iterable[_Passage], path: Path) -> Iterator[Spoken]:
        def hear(passage: _Passage) -> tuple[Spoken, float]:
            samples, start, _ = passage
            return self._hear(*passage), start + len(samples) / RATE

        shown: dict[str, Any] = {"total": round(decode.duration(path)), "unit": "s", "leave": False, "disable": None}
        with tqdm(desc="Listening", **shown) as progress:
            for spoken, end in map_ahead(hear, passages, self.jobs // self.threads):
                progress.update(max(0, round(end) - progress.n))
                yield spoken

    def _features(self, spoken: Spoken, path: Path, openface: Path | None) -> dict[str, Floats]:
        features = {"audio": spoken.voice} if "audio" in self.feature_sets else {}
        if "visual" in self.feature_sets:
            if self.openface:
                features["visual"] = openface_rows(openface or path.with_suffix(".csv"), spoken.times)
            elif decode.tracks(path)[1]:
                features["visual"] = self.watcher.watch(path, spoken.times, self.jobs)
        return features


def _windows(blocks: Iterable[Floats]) -> Iterator[_Passage]:
    count = 0
    for window in windows(blocks):
        yield window, count / RATE, None
        count += len(window)


def _passages(blocks: Iterable[Floats], cues: Sequence[Cue]) -> Iterator[_Passage]:
    """Each cue's samples. Cues are in order, and may overlap or outlast the sound."""
    held: deque[Floats] = deque()
    source, first, last = iter(blocks), 0, 0  # `held` has the samples from `first` to `last`
    for cue in cues:
        start, stop = round(cue.start * RATE), round(min(cue.end, cue.start + MAX_CLIP_SECONDS) * RATE)
        while True:
            while held and first + len(held[0]) <= start:
                first += len(held.popleft())
            if last >= stop or (block := next(source, None)) is None:
                break
            held.append(block)
            last += len(block)
        yield np.concatenate([np.empty(0, np.float32), *held])[start - first : stop - first], cue.start, cue.words


def _cuts_at_pauses(times: Floats) -> list[int]:
    """Where utterances begin, and the end. One that is still too long is cut at its longest pause near the middle."""
    gaps = np.concatenate([[np.inf], times[1:, 0] - times[:-1, 1], [np.inf]])  # before each word
    edges = np.flatnonzero(gaps >= PAUSE).tolist()
    for place, _ in enumerate(edges):
        while place + 1 < len(edges) and (length := edges[place + 1] - edges[place]) > _MOST_WORDS:
            low = edges[place] + length // 4
            edges.insert(place + 1, low + int(gaps[low : low + length // 2].argmax()))
    return edges
