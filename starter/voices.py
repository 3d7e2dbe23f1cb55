"""The voices that the starter learns from: acted clips, some of them through a bad line or a room, and real talk."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from msa_runtime.data.utterances import Floats, Utterance, Utterances
from msa_runtime.media import decode
from msa_runtime.media.decode import RATE
from msa_runtime.media.request import FeatureRequest
from msa_runtime.media.sessions import Sessions

CORPORA = {
    "ravdess": "ravdess/clips.csv",
    "ased": "voices/ased.csv",
    "nemo": "voices/nemo.csv",
    "emodb": "voices/emodb.csv",
}
# Without these, unacted talk sounds sad. The call and the other meetings are kept for measuring.
TAUGHT_MEETINGS = "conversations/meeting-trn*.flac"
MEETINGS = "meetings"
PROBE_PENALTY = 3.0  # it gave the best correlation on a corpus left out, and suits the faces too

_ROWS_OF_A_KIND = 420  # negative, neutral and positive in each corpus; most acted emotions are negative
_SPOILT_SHARE = 0.3
_MEETING_ROWS = 1000
_MEETING_SECONDS = (0.4, 5.0)


@dataclass(frozen=True)
class Clip:
    path: Path
    label: float
    split: str
    emotion: str
    speaker: str
    text: str


def clips_of(data: Path, corpus: str) -> list[Clip]:
    listing = data / CORPORA[corpus]
    with listing.open(encoding="utf-8", newline="") as file:
        return [
            Clip(
                listing.parent / row["file"],
                float(row["label"]),
                row["split"],
                row["emotion"],
                row["speaker"],
                row.get("text", ""),
            )
            for row in csv.DictReader(file)
        ]


def samples_of(path: Path) -> Floats:
    return np.concatenate(list(decode.sound(path)))


def voice_rows(data: Path) -> Utterances:
    """They have no words. Each one's speaker is its corpus, so that a new corpus sets what counts as familiar."""
    sessions, rng = Sessions(FeatureRequest(["audio"])), np.random.default_rng(0)
    items: list[Utterance] = []
    for corpus, samples, label, split in tqdm(_sounds(data, rng), "Voices", disable=None):
        row = sessions.voice_encoder.row(samples)
        if np.isfinite(row).all():
            items.append(Utterance(f"voice-{len(items)}", [], {"audio": row}, label, split, speaker=corpus))
    return Utterances(items, "voices", {"audio": row.shape[1]}, sessions.feature_sets)


def through_a_line(samples: Floats, rng: np.random.Generator, decibels: float = 15) -> Floats:
    """A telephone's band at 8 kHz, with white noise so far under the speech."""
    noisy = samples + rng.normal(0, samples.std() * 10 ** (-decibels / 20), len(samples))
    hertz = np.fft.rfftfreq(len(samples), 1 / RATE)
    return np.fft.irfft(np.fft.rfft(noisy) * ((hertz > 300) & (hertz < 3400)), len(samples)).astype(np.float32)


def in_a_room(samples: Floats, rng: np.random.Generator) -> Floats:
    """An echo that dies away, a microphone that favours the bass or the treble, and a rumble."""
    echo_length = round(RATE * rng.uniform(0.2, 0.6))
    echo = rng.normal(size=echo_length) * np.logspace(0, -3, echo_length)
    echo *= rng.uniform(0.4, 1.5) / np.linalg.norm(echo)
    echo[0] = 1
    length = 1 << (len(samples) + echo_length).bit_length()
    hertz = np.fft.rfftfreq(length, 1 / RATE)
    tilt = (1 + hertz / 500) ** rng.uniform(-0.7, 0.7)
    heard = np.fft.irfft(np.fft.rfft(samples, length) * np.fft.rfft(echo, length) * tilt)[: len(samples)]
    rumble = np.fft.irfft(np.fft.rfft(rng.normal(size=length)) / (1 + hertz / 200) ** rng.uniform(0.3, 1))
    level = heard.std() / rumble.std() * 10 ** (-rng.uniform(12, 30) / 20)
    return np.asarray(heard + level * rumble[: len(samples)], np.float32)


def _sounds(data: Path, rng: np.random.Generator) -> Iterator[tuple[str, Floats, float, str]]:
    for corpus in CORPORA:
        clips = clips_of(data, corpus)
        yield from ((corpus, samples_of(clip.path), clip.label, "valid") for clip in clips if clip.split == "valid")
        for clip, is_repeat in _balanced([clip for clip in clips if clip.split == "train"], rng):
            yield corpus, _perhaps_spoilt(samples_of(clip.path), rng, is_repeat), clip.label, "train"
    meetings = [samples_of(path) for path in sorted(data.glob(TAUGHT_MEETINGS))]
    for number in range(_MEETING_ROWS):
        samples, length = meetings[number % len(meetings)], round(RATE * rng.uniform(*_MEETING_SECONDS))
        start = rng.integers(len(samples) - length)
        yield MEETINGS, _perhaps_spoilt(samples[start : start + length], rng, is_repeat=True), 0.0, "train"


def _balanced(clips: Sequence[Clip], rng: np.random.Generator) -> Iterator[tuple[Clip, bool]]:
    """As many of each sign, and whether each has come before."""
    by_sign = defaultdict(list)
    for place in rng.permutation(len(clips)).tolist():
        by_sign[np.sign(clips[place].label)].append(clips[place])
    for kind in by_sign.values():
        yield from ((kind[number % len(kind)], number >= len(kind)) for number in range(_ROWS_OF_A_KIND))


def _perhaps_spoilt(samples: Floats, rng: np.random.Generator, is_repeat: bool) -> Floats:
    """A repeat is played a little faster or slower, which makes another speaker of it."""
    if is_repeat:
        length = round(len(samples) * rng.uniform(0.9, 1.1))
        samples = np.fft.irfft(np.fft.rfft(samples), length).astype(np.float32)
    if rng.random() >= _SPOILT_SHARE:
        return samples
    return through_a_line(samples, rng, rng.uniform(10, 30)) if rng.random() < 0.6 else in_a_room(samples, rng)
