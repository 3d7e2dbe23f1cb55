"""Sound and pictures from a file, a little at a time. Times count from the start of the file."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from msa_runtime.data.utterances import Floats
from msa_runtime.errors import MsaError

RATE = 16_000
_LONGEST_SIDE = 480  # of the pictures that faces are found in
_GAP = 0.2  # seconds; sound that starts later than this after its last packet is preceded by silence
_LONGEST_GAP = 3600
_SHORTFALL = 1.0  # seconds by which a track may fall short of its stated length
# Tags are often not UTF-8. PyAV bears that by itself from version 19, which no longer has the argument.
_LENIENT_METADATA: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}

Picture = NDArray[np.uint8]


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    # A playlist in disguise must not make FFmpeg fetch addresses or read other files.
    options = {"protocol_whitelist": "none"}
    with path.open("rb") as file:
        try:
            with av.open(file, options=options, **_LENIENT_METADATA) as container:
                yield container
        except (av.FFmpegError, OSError) as error:
            raise MsaError(
                f"{path} is cut off, damaged or not a recording ({error.strerror}). Copy it again."
            ) from error


def tracks(path: Path) -> tuple[bool, bool]:
    """Whether it has sound, and whether it has moving pictures."""
    with _opened(path) as container:
        return bool(container.streams.audio), _video(container) is not None


def sound(path: Path) -> Iterator[Floats]:
    """Blocks of mono samples at 16 kHz."""
    with _opened(path) as container:
        stream, origin = container.streams.best("audio"), _origin(container)
        resampler, form, count = None, None, 0
        for frame in container.decode(stream):
            if form != (form := (frame.format.name, frame.layout.name, frame.sample_rate)):
                resampler = av.AudioResampler("flt", "mono", RATE)
            gap = 0 if frame.time is None else frame.time - origin - count / RATE
            blocks = [np.zeros(RATE // 10, np.float32)] * round(10 * gap) if _GAP < gap < _LONGEST_GAP else []
            assert resampler
            for block in (*blocks, *(part.to_ndarray()[0] for part in resampler.resample(frame))):
                count += len(block)
                yield np.nan_to_num(block, posinf=0, neginf=0)
        yield from (part.to_ndarray()[0] for part in (resampler.resample(None) if resampler else ()))
        # Formats with no index only guess their length from the bit rate, so theirs proves nothing.
        stated = float(stream.duration * stream.time_base) if stream.duration and "mp4" in container.format.name else 0
        if count / RATE < stated - _SHORTFALL:
            raise MsaError(
                f"{path} is cut off: its sound ends at {count / RATE:.1f} s of {stated:.1f} s. Copy it again."
            )


def duration(path: Path) -> float:
    with _opened(path) as container:
        return float((container.duration or 0) / av.time_base)


def pictures(path: Path, times: Iterable[float]) -> Iterator[Picture]:
    """The upright RGB picture at each of these rising times, until the video ends."""
    with _opened(path) as container:
        stream, origin, wanted = _video(container), _origin(container), iter(times)
        stream.codec_context.thread_type = "AUTO"
        time = next(wanted, None)
        for frame in container.decode(stream):
            picture = None
            while time is not None and (frame.time or 0) - origin >= time:
                picture = _upright(frame, stream.sample_aspect_ratio or 1) if picture is None else picture
                yield picture
                time = next(wanted, None)
            if time is None:
                return


def _upright(frame: Any, pixel_aspect: float) -> Picture:
    width, height = frame.width * pixel_aspect, frame.height
    shrink = min(1, _LONGEST_SIDE / max(width, height))
    picture = frame.to_ndarray(format="rgb24", width=round(width * shrink), height=round(height * shrink))
    return np.ascontiguousarray(np.rot90(picture, round(frame.rotation / 90)))  # phones store a turn, not turned pixels


def _video(container: Any) -> Any:
    moving = (
        stream for stream in container.streams.video if not stream.disposition & av.stream.Disposition.attached_pic
    )
    return next(moving, None)


def _origin(container: Any) -> float:
    return float((container.start_time or 0) / av.time_base)
