"""Which channels and tracks of a recording hold different speakers, judged by how their loudness goes over time.

One sound in two channels keeps one difference in level, however it is panned, delayed or inverted. With a speaker in
each, the difference swings from side to side, even where each microphone also picks up the other speaker.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from msa_runtime.data.utterances import Floats
from msa_runtime.media.decode import RATE, Track
from msa_runtime.media.segment import Tape

_FRAME = 0.04  # seconds
_FRAMES_A_STEP = 5  # levels are compared over steps this long, so that a delay between channels hardly counts
_LEAST_STEPS = 2  # of sound, for a channel to have any
_CONTEXT_FRAMES = 5  # on either side of a word, when the shapes of two sounds are compared
_SIMILAR, _THE_SAME = 0.6, 0.98  # correlations of those shapes; a room blurs an echo's
_INVERTED = -0.3  # the correlation of samples
# Percentiles of one channel's lead over another: what it often has, and what it has when no one talks over it.
_OFTEN, _ALONE = 80, 95
# All in decibels.
_SILENT = -75
_ABOVE_HISS = 6
_SPEECH_RANGE = 15  # below a channel's loud steps; what is quieter is a pause, or someone else
_FAINT = 12  # below a channel's usual level
_LEAST_SWING = 10
_GREATEST_LEAD = 50
_ABOVE_BLEED = 10


@dataclass(frozen=True)
class Source:
    """Channels of one track that hold the same sound."""

    track: Track
    signs: dict[int, int]  # by channel; -1 for one that is wired the wrong way round, and would cancel the others
    name: str | None = None

    def blocks(self) -> Iterator[Floats]:
        if self.track.channel_count <= 2 and sum(self.signs.values()) == self.track.channel_count:
            return self.track.mono()
        weights = np.zeros((self.track.channel_count, 1), np.float32)
        for channel, sign in self.signs.items():
            weights[channel] = sign / len(self.signs)
        return ((weights * block).sum(0) for block in self.track.blocks())


@dataclass(frozen=True)
class _Channel:
    track: Track
    index: int
    energy: Floats  # the mean square of each frame
    levels: Floats  # of each step
    speaks: NDArray[np.bool_]  # at each step
    correlations: Floats  # with each channel of its track

    def level_during(self, start: float, end: float) -> float:
        energy = self.energy[_frames_during(start, end)]
        return float(_decibels(energy.sum() / max(1, len(energy))))

    def loudness_during(self, start: float, end: float) -> float:
        """Against its own usual level."""
        return self.level_during(start, end) - self._usual_level

    @cached_property
    def _usual_level(self) -> float:
        return float(np.median(self.levels[self.speaks]))


class Sources:
    """One source for each speaker that has a channel or track of their own, or else one for the whole."""

    def __init__(self, tracks: Sequence[Track]) -> None:
        self._channels: list[_Channel] = []  # the first of each source, where there are several
        if sum(track.channel_count for track in tracks) == 1:
            self.each = [Source(tracks[0], {0: 1})]
            return
        channels = _measured(tracks)
        groups = _groups(channels)
        if len(groups) > 1:
            self._channels = [group[0] for group in groups]
            self.each = [_source(group, _name(group[0], self._channels)) for group in groups]
            leads = [[_lead(one, other, _ALONE) for other in self._channels] for one in self._channels]
            self._leads = np.minimum(leads, _GREATEST_LEAD)
        else:
            track = groups[0][0].track if groups else max(channels, key=lambda channel: channel.energy.sum()).track
            self.each = [_source([channel for channel in channels if channel.track is track], None)]

    def mixed(self) -> Iterator[Floats]:
        """Everyone together."""
        by_track: dict[int, Source] = {}
        for source in self.each:
            by_track.setdefault(source.track.number, Source(source.track, {})).signs.update(source.signs)
        first, *others = (source.blocks() for source in by_track.values())
        return _summed([first, *others]) if others else first

    def is_echo(self, place: int, start: float, end: float) -> bool:
        """Whether what source number `place` holds at this time belongs to another source."""
        for other in range(len(self._channels)):
            if other == place or self._is_bleed(other, place, start, end):
                continue
            likeness = self._likeness(place, other, start, end)
            is_faint = self._channels[place].loudness_during(start, end) < -_FAINT
            if (likeness > _SIMILAR or is_faint) and self._is_bleed(place, other, start, end):
                return True
            # What is equally in both, such as an announcement, goes to the first.
            if likeness > _THE_SAME and other < place:
                return True
        return False

    def speaker_during(self, start: float, end: float) -> str | None:
        """Whose source is loudest at this time."""
        if not self._channels:
            return None
        loudness = [channel.loudness_during(start, end) for channel in self._channels]
        own = [place for place in range(len(loudness)) if not self.is_echo(place, start, end)]
        return self.each[max(own, key=loudness.__getitem__, default=0)].name

    def _is_bleed(self, place: int, other: int, start: float, end: float) -> bool:
        """Whether `place` is little louder than it is when only `other` speaks."""
        lead, swing = self._leads[other, place], self._leads[other, place] + self._leads[place, other]
        own_level, other_level = (self._channels[index].level_during(start, end) for index in (place, other))
        return bool(other_level - own_level > lead - min(_ABOVE_BLEED, swing / 3))

    def _likeness(self, place: int, other: int, start: float, end: float) -> float:
        """A quiet word under someone else's loud one has a shape of its own, and an echo has not."""
        frames = _frames_during(start, end, _CONTEXT_FRAMES)
        one, another = (np.sqrt(self._channels[index].energy[frames]) for index in (place, other))
        if len(one) < 2 or not one.std() or not another.std():
            return 0
        return float(np.corrcoef(one, another)[0, 1])


def _measured(tracks: Sequence[Track]) -> list[_Channel]:
    surveys = [_survey(track) for track in tracks]
    step_count = max(energies.shape[1] for energies, _ in surveys) // _FRAMES_A_STEP + 1
    channels = []
    for track, (energies, correlations) in zip(tracks, surveys, strict=True):
        for index, energy in enumerate(energies):
            padded = np.pad(energy, (0, step_count * _FRAMES_A_STEP - len(energy)))
            levels = _decibels(padded.reshape(step_count, -1).mean(1))
            speaks = _speaks(levels, own_steps=len(energy) // _FRAMES_A_STEP)
            channels.append(_Channel(track, index, padded, levels, speaks, correlations[index]))
    return channels


def _survey(track: Track) -> tuple[Floats, Floats]:
    """The energy of each channel in each frame, and the correlations between the channels."""
    count, size = track.channel_count, round(_FRAME * RATE)
    energies, products = [np.empty((count, 0), np.float32)], np.zeros((count, count))
    for samples in _whole_frames(track, size):
        frames = samples.reshape(count, -1, size)
        centred = (frames - frames.mean(2, keepdims=True)).reshape(count, -1)
        energies.append(frames.var(2))
        products += np.einsum("an,bn->ab", centred, centred)
    spreads = np.sqrt(products.diagonal()) + 1e-12
    return np.concatenate(energies, 1), (products / np.outer(spreads, spreads)).astype(np.float32)


def _whole_frames(track: Track, size: int) -> Iterator[Floats]:
    """In blocks of a second or so."""
    held, count = [], 0
    for block in track.blocks():
        held.append(block)
        count += block.shape[1]
        if count >= RATE:
            samples, whole = np.concatenate(held, 1), count - count % size
            yield samples[:, :whole]
            held, count = [samples[:, whole:]], count - whole
    if count >= size:
        yield np.concatenate(held, 1)[:, : count - count % size]


def _speaks(levels: Floats, own_steps: int) -> NDArray[np.bool_]:
    hiss = float(np.percentile(levels[: max(1, own_steps)], 10))
    sounds = levels > max(hiss + _ABOVE_HISS, _SILENT)
    if sounds.sum() < _LEAST_STEPS:
        return np.zeros(len(levels), bool)
    speaks: NDArray[np.bool_] = sounds & (levels > np.percentile(levels[sounds], 90) - _SPEECH_RANGE)
    return speaks


def _groups(channels: list[_Channel]) -> list[list[_Channel]]:
    """The channels that have more than hiss in them, by the sound that they hold."""
    groups: list[list[_Channel]] = []
    for channel in channels:
        if not channel.speaks.any():
            continue
        same = next((group for group in groups if not _differ(group[0], channel)), None)
        if same is None:
            groups.append([channel])
        elif same[0].track is channel.track:  # another track's copy adds nothing, and may be out of step
            same.append(channel)
    return groups


def _differ(one: _Channel, other: _Channel) -> bool:
    return _lead(one, other, _OFTEN) + _lead(other, one, _OFTEN) >= _LEAST_SWING


def _lead(one: _Channel, other: _Channel, percentile: float) -> float:
    """By how much `one` is louder than `other` while it speaks."""
    return float(np.percentile((one.levels - other.levels)[one.speaks], percentile))


def _source(channels: list[_Channel], name: str | None) -> Source:
    loudest = max(channels, key=lambda channel: channel.energy.sum())
    signs = {channel.index: -1 if loudest.correlations[channel.index] < _INVERTED else 1 for channel in channels}
    return Source(loudest.track, signs, name)


def _name(channel: _Channel, firsts: list[_Channel]) -> str:
    in_this_track = sum(other.track is channel.track for other in firsts)
    parts = []
    if in_this_track < len(firsts):
        parts.append(f"track {channel.track.number}")
    if in_this_track > 1:
        parts.append(f"channel {channel.index + 1}")
    return " ".join(parts)


def _summed(streams: list[Iterator[Floats]]) -> Iterator[Floats]:
    for pieces in zip_longest(*(Tape(stream).seconds() for stream in streams), fillvalue=np.empty(0, np.float32)):
        total = np.zeros(max(map(len, pieces)), np.float32)
        for piece in pieces:
            total[: len(piece)] += piece
        yield total


def _frames_during(start: float, end: float, context: int = 1) -> slice:
    return slice(max(0, int(start / _FRAME) - context), int(end / _FRAME) + 1 + context)


def _decibels(energy: Floats | np.floating) -> Floats:
    return np.asarray(10 * np.log10(energy + 1e-12), np.float32)
