"""One recording to utterances: a clip is one, and a long recording is cut at its pauses or its subtitles."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from msa_runtime.data.utterances import Floats, Utterance, Utterances
from msa_runtime.errors import MsaError
from msa_runtime.media import decode
from msa_runtime.media.decode import RATE
from msa_runtime.media.extraction.openface import openface_rows
from msa_runtime.media.parallel import map_in_order
from msa_runtime.media.request import FeatureRequest
from msa_runtime.media.segment import cut_at_pauses, windows
from msa_runtime.media.sessions import Sessions
from msa_runtime.media.subtitles import Cue, read_cues, subtitles_beside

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

    def __init__(self, request: FeatureRequest, jobs: int, threads: int = 1, openface: bool = False) -> None:
        self.sessions, self.jobs = Sessions(request, threads, openface), jobs
        self.feature_sets = self.sessions.feature_sets

    @classmethod
    def for_recording(cls, path: Path, request: FeatureRequest, cores: int) -> "Extractor":
        """A short recording has too few windows to give each core its own, so the cores share each window."""
        is_short = 0 < decode.duration(path) < _SHORT_SECONDS
        return cls(request, cores, threads=cores if is_short else 1)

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
        if cues is None:
            parts = cut_at_pauses(spoken.times, most_words=_MOST_WORDS)
        else:
            edges = np.cumsum([0, *(len(cue.words) for cue in cues)]).tolist()
            parts = list(map(slice, edges, edges[1:]))
        items = [
            Utterance(
                f"{path.stem}_{number}",
                words[part],
                {name: rows[part] for name, rows in features.items()},
                times=spoken.times[part],
            )
            for number, part in enumerate(parts, 1)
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
        heard = self.sessions.recogniser.listen(samples, known)
        words, times = heard.words, heard.times
        voice = self.sessions.voice_encoder.rows(samples, times) if "audio" in self.feature_sets else times[:, :0]
        return Spoken(words, times + np.float32(start), voice)

    def _listen(self, passages: Iterable[_Passage], path: Path) -> Iterator[Spoken]:
        def hear(passage: _Passage) -> tuple[Spoken, float]:
            samples, start, _ = passage
            return self._hear(*passage), start + len(samples) / RATE

        shown: dict[str, Any] = {"total": round(decode.duration(path)), "unit": "s", "leave": False, "disable": None}
        with tqdm(desc="Listening", **shown) as progress:
            for spoken, end in map_in_order(hear, passages, self.jobs // self.sessions.threads):
                progress.update(max(0, round(end) - progress.n))
                yield spoken

    def _features(self, spoken: Spoken, path: Path, openface: Path | None) -> dict[str, Floats]:
        features = {"audio": spoken.voice} if "audio" in self.feature_sets else {}
        if "visual" in self.feature_sets:
            if self.sessions.openface:
                features["visual"] = openface_rows(openface or path.with_suffix(".csv"), spoken.times)
            elif decode.tracks(path)[1]:
                features["visual"] = self.sessions.face_encoder.rows(path, spoken.times, self.jobs)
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
