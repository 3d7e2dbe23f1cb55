"""One file to utterances: a clip is one, and a recording is cut into sentences and turns."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from msa_runtime.data.utterances import Floats, Utterance, Utterances
from msa_runtime.errors import MsaError
from msa_runtime.media import decode, recipe
from msa_runtime.media.decode import RATE, Contents
from msa_runtime.media.extraction import subtitled
from msa_runtime.media.extraction.beside import Neighbours, Recording
from msa_runtime.media.extraction.hearing import Fit, Hearing, in_windows, loading_a_network
from msa_runtime.media.extraction.openface import openface_rows
from msa_runtime.media.extraction.progress import seconds_shown
from msa_runtime.media.recognise import WINDOW_SECONDS
from msa_runtime.media.request import FeatureRequest
from msa_runtime.media.sentences.cutting import Word, as_utterance, evenly, span_of
from msa_runtime.media.sessions import Sessions
from msa_runtime.media.speakers.attribution import Speakers
from msa_runtime.media.speakers.channels import Sources
from msa_runtime.media.speakers.clustering import find_turns
from msa_runtime.media.speakers.rttm import read_turns
from msa_runtime.media.subtitles.speech import read_cues

log = logging.getLogger(__name__)

MAX_CLIP_SECONDS = 300


@dataclass(frozen=True)
class Extracted:
    """It depends only on what the files hold, so the utterances have no ids yet, and the remarks name no recording."""

    utterances: list[Utterance]
    remarks: list[str]
    fit: Fit | None = None  # of the words that were given for a clip


def threads_for(path: Path, cores: int) -> int:
    """A short recording has too few windows to give each core its own, so the cores share each window."""
    return cores if is_shorter(path, cores * WINDOW_SECONDS[1]) else 1


def is_shorter(path: Path, seconds: float) -> bool:
    try:
        stated = decode.duration(path)
        # A browser's recordings state no length, and have about a byte for each of our samples.
        return (stated or path.stat().st_size / RATE) < seconds
    except MsaError, OSError:  # which reading it will report
        return True


class Extractor:
    """Works on `jobs` cores, of which `threads` at a time share one window of sound. Threads may share it."""

    def __init__(self, request: FeatureRequest, jobs: int, threads: int = 1, openface: bool = False) -> None:
        self.sessions, self.jobs = Sessions(request, threads, openface), jobs
        self.workers, self.speaker_count = max(1, jobs // threads), request.speakers

    def files_of(self, path: Path, neighbours: Neighbours) -> Recording:
        return Recording(path, neighbours.subtitles_of(path), neighbours.rttm_of(path), self.openface_of(path))

    def openface_of(self, path: Path, named: Path | None = None) -> Path | None:
        is_needed = self.sessions.openface and "visual" in self.sessions.feature_sets
        return (named or path.with_suffix(".csv")) if is_needed else None

    def conversation(self, recording: Recording, is_alone: bool = True) -> Extracted:
        """One that is alone has all the cores, and shows its progress."""
        contents = decode.contents(recording.path)
        hearing = Hearing(self.sessions, self.workers if is_alone else 1)
        sources = Sources(contents.tracks) if contents.tracks else None
        turns = read_turns(recording.rttm, recording.path, contents.seconds) if recording.rttm else None

        def shown(blocks: Iterable[Floats]) -> Iterable[Floats]:
            return seconds_shown(blocks, contents.seconds) if is_alone else blocks

        if turns is None and self.speaker_count and sources and len(sources.each) == 1:
            with loading_a_network():
                recogniser = self.sessions.recogniser
            turns = find_turns(recogniser, in_windows(shown(sources.mixed())), self.speaker_count, hearing.jobs)
        speakers = Speakers(sources, turns)
        remarks: list[str] = []
        if recording.subtitles:
            sound = (lambda: shown(sources.mixed())) if sources else None
            utterances, remarks = subtitled.read_along(recording, sound, contents.seconds, hearing, speakers)
        elif sources:
            utterances = []
            for place, source in enumerate(sources.each):
                utterances += hearing.utterances(in_windows(shown(source.blocks())), speakers.on_source(place))
        else:
            raise _no_sound(recording.path)
        utterances.sort(key=span_of)
        faces = self._add_faces(utterances, recording, contents, self.jobs if is_alone else 1)
        if not any(item.words for item in utterances):
            remarks.append("No speech was found that could be made out" if utterances else "No speech was found")
        elif faces is not None and np.isnan(faces).all():
            remarks.append("No face was found")
        return Extracted(utterances, remarks + _damage(contents))

    def clip(self, recording: Recording, texts: Sequence[str]) -> Extracted:
        """The whole clip as one utterance. `texts` are its words, if the list gives them."""
        contents = decode.contents(recording.path)
        words = evenly(texts, 0, contents.seconds)
        if not texts and recording.subtitles:
            words = [word for cue in read_cues(recording.subtitles) for word in evenly(cue.words, cue.start, cue.end)]
        fit: Fit | None = None
        remarks: list[str] = []
        if contents.tracks:
            blocks = _within_limit(Sources(contents.tracks).mixed(), recording.path)
            samples, hearing = np.concatenate([np.empty(0, np.float32), *blocks]), Hearing(self.sessions)
            if words:
                words, fit = hearing.align(samples, 0, [word.text for word in words])
            else:
                words, remarks = _as_one(hearing.recognise(samples, 0), recording.path)
            utterance = hearing.utterance(words, samples)
        elif words:
            utterance = as_utterance(words)
        else:
            raise _no_sound(recording.path)
        self._add_faces([utterance], recording, contents, jobs=1)
        return Extracted([utterance], [*remarks, *_damage(contents)], fit)

    def named(self, extracted: Extracted, path: Path, name: str) -> Utterances:
        """A recording's utterances, numbered after `name`. Its remarks are logged."""
        for remark in extracted.remarks:
            log.warning("%s: %s", path, remark)
        items = [replace(item, id=f"{name}_{number}") for number, item in enumerate(extracted.utterances, 1)]
        return self.described(Utterances(items, str(path), layout="recording"))

    def described(self, utterances: Utterances) -> Utterances:
        """With the widths and feature sets of the modalities that were found at all."""
        feature_sets = self.sessions.feature_sets
        widths = {
            name: rows.shape[1]
            for item in utterances
            for name, rows in item.features.items()
            if not np.isnan(rows).all()
        }
        utterances = utterances.without(set(feature_sets) - set(widths))
        return replace(utterances, widths=widths, feature_sets={name: feature_sets[name] for name in widths})

    def _add_faces(
        self, utterances: list[Utterance], recording: Recording, contents: Contents, jobs: int
    ) -> Floats | None:
        """The video is decoded once for all of them. Returns all the rows, if there was anything to look at."""
        spoken = [item for item in utterances if item.words or "audio" in item.features]
        if not spoken or "visual" not in self.sessions.feature_sets:
            return None
        is_per_utterance = recipe.is_per_utterance("visual", self.sessions.feature_sets["visual"])
        spans = [
            np.array([span_of(item)], np.float32) if is_per_utterance else np.asarray(item.times) for item in spoken
        ]
        times = np.concatenate(spans)
        if recording.openface:
            faces = openface_rows(recording.openface, times)
        elif contents.has_pictures:
            with loading_a_network():
                encoder = self.sessions.face_encoder
            faces = encoder.rows(recording.path, times, jobs)
        else:
            return None
        edges = np.cumsum([len(rows) for rows in spans])[:-1]
        for item, rows in zip(spoken, np.split(faces, edges), strict=True):
            item.features["visual"] = rows
        return faces


def _as_one(heard: list[Word], path: Path) -> tuple[list[Word], list[str]]:
    """A clip's words, or one stretch of unclear sound, and remarks."""
    if not heard:
        raise MsaError(f"No speech was found in {path}. Give its words under 'text', or remove it.")
    words = [word for word in heard if word.text]
    if not words:
        return [Word("", heard[0].start, heard[-1].end)], ["The sound cannot be made out"]
    return words, [] if len(words) == len(heard) else ["Part of the sound cannot be made out"]


def _within_limit(blocks: Iterable[Floats], path: Path) -> Iterator[Floats]:
    count = 0
    for block in blocks:
        count += len(block)
        if count > MAX_CLIP_SECONDS * RATE:
            raise MsaError(
                f"{path} is over {MAX_CLIP_SECONDS} s long, too long for a clip. Give it to 'predict' by itself."
            )
        yield block


def _damage(contents: Contents) -> list[str]:
    count = sum(track.damaged_packets for track in contents.tracks)
    if not count:
        return []
    return [f"Skipped {count} damaged {'packet' if count == 1 else 'packets'} of sound"]


def _no_sound(path: Path) -> MsaError:
    return MsaError(
        f"{path} has no audio track, so no words. Put subtitles beside it, as {path.with_suffix('.srt').name}."
    )
