"""Sound and pictures from a file, a little at a time. Times count from the start of the file."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np

from msa_runtime.data.utterances import Floats
from msa_runtime.errors import MsaError
from msa_runtime.media.containers.length import check_whole
from msa_runtime.media.containers.orientation import Picture, display_matrix, upright

RATE = 16_000
_LONGEST_SIDE = 480  # of the pictures that faces are found in
# All in seconds.
_JITTER = 0.1  # by which a packet may be late without any sound being missing before it
_ROUNDING = 0.005  # of times in a container
_LONGEST_GAP = 3600  # a greater jump is a change of clock
_NEXT_FRAME = 0.07  # a frame that comes this soon stands for a moment; trained bundles expect that of steady video


@dataclass
class Track:
    """One audio track. Surround sound is a finished mix, so it counts as one channel."""

    path: Path
    number: int  # from 1
    channel_count: int
    damaged_packets: int = 0  # known once it has been decoded

    def blocks(self) -> Iterator[Floats]:
        """(channels, samples) at 16 kHz. Silence stands for sound that is late or damaged."""
        return self._blocks(self.channel_count)

    def mono(self) -> Iterator[Floats]:
        """As FFmpeg mixes it, which is what trained bundles heard."""
        return (block[0] for block in self._blocks(1))

    def _blocks(self, channel_count: int) -> Iterator[Floats]:
        with _opened(self.path) as container:
            stream = container.streams.audio[self.number - 1]
            decoder = Decoder(container, stream)
            yield from decoder.blocks(channel_count)
            self.damaged_packets = decoder.damaged_packets
            check_whole(self.path, container, stream, decoder.sound_seconds, decoder.ends)
        if decoder.damaged_packets > decoder.good_packets:
            raise MsaError(
                f"{self.path} is cut off or damaged: {decoder.damaged_packets} of its "
                f"{decoder.damaged_packets + decoder.good_packets} packets of sound cannot be decoded. Copy it again."
            )


class Decoder:
    """One pass over an audio stream of an open container, which need not be a file. It counts what it meets."""

    def __init__(self, container: Any, stream: Any) -> None:
        self._container, self._stream = container, stream
        self.damaged_packets, self.good_packets, self.sound_seconds = 0, 0, 0.0
        self.ends: dict[int, float] = defaultdict(float)  # of each stream

    def blocks(self, channel_count: int) -> Iterator[Floats]:
        resampler, origin, end = Resampler(channel_count), _origin(self._container), 0.0
        damage_made_good = -1
        for frame in self._frames():
            # A delay is certain at the start and after damage. Elsewhere it may be an unsteady clock.
            allowed = _JITTER if damage_made_good == self.damaged_packets else _ROUNDING
            damage_made_good = self.damaged_packets
            delay = 0 if frame.time is None else frame.time - origin - end
            if allowed < delay < _LONGEST_GAP:
                yield from resampler.rest()
                yield from _silence(channel_count, delay)
                end += delay
            yield from resampler.convert(frame)
            end += frame.samples / frame.sample_rate
        yield from resampler.rest()

    def _frames(self) -> Iterator[Any]:
        for packet in self._container.demux():
            self.ends[packet.stream.index] = max(self.ends[packet.stream.index], _end_of(packet))
            if packet.stream.index != self._stream.index:
                continue
            frames = _decoded(packet)
            if frames is None:
                self.damaged_packets += 1
            elif frames:
                self.good_packets += 1
                self.sound_seconds += sum(frame.samples / frame.sample_rate for frame in frames)
                yield from frames


@dataclass(frozen=True)
class Contents:
    tracks: list[Track]
    has_pictures: bool  # moving ones; a cover is none
    seconds: float  # 0 where it is not stated, and in some formats only a guess


def contents(path: Path) -> Contents:
    with _opened(path) as container:
        # A phone's spatial sound is a second track, in a codec that only the phone has.
        tracks = [
            Track(path, number, _channel_count(stream.codec_context.layout))
            for number, stream in enumerate(container.streams.audio, 1)
            if stream.codec_context is not None
        ]
        if container.streams.audio and not tracks:
            raise MsaError(f"The sound of {path} is in a codec that FFmpeg cannot decode. Save it as WAV or AAC.")
        return Contents(tracks, _video(container) is not None, float((container.duration or 0) / av.time_base))


def duration(path: Path) -> float:
    return contents(path).seconds


def sound(path: Path) -> Iterator[Floats]:
    """Blocks of mono samples at 16 kHz, from the first audio track."""
    return contents(path).tracks[0].mono()


def pictures(path: Path, times: Iterable[float]) -> Iterator[Picture]:
    """The upright RGB picture that is on screen at each of these rising times, until the video ends."""
    with _opened(path) as container:
        stream, wanted = _video(container), iter(times)
        time, matrix = next(wanted, None), None
        for frame, until in _frames_on_screen(container, stream):
            picture = None
            while time is not None and time <= until:
                if picture is None:
                    matrix = matrix or display_matrix(frame)
                    picture = upright(_shrunk(frame, stream.sample_aspect_ratio or 1), matrix)
                yield picture
                time = next(wanted, None)
            if time is None:
                return


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    # A playlist in disguise must not make FFmpeg fetch addresses or read other files. Given as `options`, this
    # would go to each stream too, and PyAV 14 then crashes on FLV.
    options = {"protocol_whitelist": "none"}
    with path.open("rb") as file:
        try:
            with av.open(file, container_options=options) as container:
                yield container
        except (av.FFmpegError, OSError) as error:
            raise MsaError(
                f"{path} is cut off, damaged or not a recording ({error.strerror}). Copy it again."
            ) from error


def _decoded(packet: Any) -> list[Any] | None:
    """None if it is damaged."""
    try:
        return list(packet.decode())
    except av.FFmpegError:
        return None


def _end_of(packet: Any) -> float:
    return 0 if packet.pts is None else float((packet.pts + (packet.duration or 0)) * packet.time_base)


def _origin(container: Any) -> float:
    return float((container.start_time or 0) / av.time_base)


def _channel_count(layout: Any) -> int:
    """FFmpeg also calls three microphones "2.1", and its mix would leave the third out."""
    is_surround = len(layout.channels) >= 6 and any(channel.name == "LFE" for channel in layout.channels)
    return 1 if is_surround else max(1, len(layout.channels))


def _silence(channel_count: int, seconds: float) -> Iterator[Floats]:
    count = round(seconds * RATE)
    return (np.zeros((channel_count, min(RATE, count - done)), np.float32) for done in range(0, count, RATE))


class Resampler:
    """To 16 kHz and a fixed number of channels, although a joined file may change its rate or layout midway."""

    def __init__(self, channel_count: int) -> None:
        self._channel_count = channel_count
        self._form: tuple[str, str, int] | None = None
        self._resampler: Any = None

    def convert(self, frame: Any) -> Iterator[Floats]:
        form = (frame.format.name, frame.layout.name, frame.sample_rate)
        if form != self._form:
            yield from self.rest()
            layout = frame.layout if len(frame.layout.channels) == self._channel_count else "mono"
            self._form, self._resampler = form, av.AudioResampler("flt", layout, RATE)
        yield from map(self._block, self._resampler.resample(frame))

    def rest(self) -> Iterator[Floats]:
        if self._form:
            self._form = None
            yield from map(self._block, self._resampler.resample(None))

    def _block(self, frame: Any) -> Floats:
        samples = np.nan_to_num(frame.to_ndarray(), posinf=0, neginf=0).reshape(frame.samples, -1).T
        return np.broadcast_to(samples, (self._channel_count, frame.samples))


def _video(container: Any) -> Any:
    moving = (
        stream
        for stream in container.streams.video
        if stream.codec_context is not None and not stream.disposition & av.stream.Disposition.attached_pic
    )
    return next(moving, None)


def _frames_on_screen(container: Any, stream: Any) -> Iterator[tuple[Any, float]]:
    """Each frame, with the last moment that it stands for."""
    stream.codec_context.thread_type = "AUTO"
    origin, shown, shown_from, end = _origin(container), None, 0.0, 0.0
    for packet in container.demux(stream):
        end = max(end, _end_of(packet) - origin)
        for frame in _decoded(packet) or ():
            time = (frame.time or 0) - origin
            if shown is not None:
                yield shown, max(shown_from, time - _NEXT_FRAME)
            shown, shown_from = frame, time
    if shown is not None:
        yield shown, max(shown_from, end - _NEXT_FRAME)


def _shrunk(frame: Any, pixel_aspect: float) -> Picture:
    width, height = frame.width * pixel_aspect, frame.height
    shrink = min(1, _LONGEST_SIDE / max(width, height))
    picture: Picture = frame.to_ndarray(format="rgb24", width=round(width * shrink), height=round(height * shrink))
    return picture
