"""A pipe, a network stream, a microphone or a program's arrays, as blocks of mono samples at 16 kHz."""

import logging
import os
import re
import ssl
import stat
import sys
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import av
import numpy as np
from numpy.typing import ArrayLike

from msa_runtime.backlog import Backlog
from msa_runtime.data.utterances import Floats
from msa_runtime.errors import MsaError
from msa_runtime.files import standard_input
from msa_runtime.media.decode import RATE, Decoder, Resampler

log = logging.getLogger(__name__)
# The options for TLS go with every address, since one without it may lead to one with it.
warnings.filterwarnings("ignore", category=av.error.UnusedOptionWarning, module=__name__)

MOST_WAITING = 30  # seconds of sound that are read ahead
_LOWEST_RATE, _HIGHEST_RATE = 4_000, 384_000
_MOST_CHANNELS = 8
_SCHEMES = ("http", "https", "rtsp", "rtsps", "rtmp", "rtmps", "rtp", "srt", "tcp", "udp")
_TIMEOUT = 30  # seconds for which a stream may send nothing
# Left alone, FFmpeg studies 5 s of sound before it gives any, and a megabyte before it gives up on raw samples.
_QUICK_START = {"analyzeduration": "500000", "formatprobesize": "65536"}


class Source:
    """Nothing is opened or read until `sound` is entered."""

    def __init__(self, name: str, blocks: Iterable[Floats]) -> None:
        self.name, self.sound = name, Backlog(blocks, MOST_WAITING * RATE)


def source_named(given: str | None, rate: int | None = None) -> Source:
    """`rate` says that a pipe or a stream holds raw samples, or what a microphone is to record at."""
    if rate is not None:
        _check_rate(rate)
    if given is None:
        given = "-" if _has_piped_input() else "mic"
    if given == "-":
        return Source("standard input", _from_pipe(standard_input(), "standard input", rate))
    if given == "mic" or given.startswith("mic:"):
        from msa_runtime.media.live.microphone import Microphone  # needs the microphone extra

        microphone = Microphone(given.partition(":")[2], rate)
        return Source(microphone.name, _resampled(microphone.blocks(), microphone.rate))
    if "://" in given:
        return _stream(given, rate)
    if not Path(given).exists():
        raise MsaError(f"{given} does not exist. Name mic, - for standard input, a named pipe or a stream's address.")
    return Source(given, _from_path(Path(given), rate))


def source_of_arrays(blocks: Iterable[ArrayLike], rate: int) -> Source:
    _check_rate(rate)
    return Source("live sound", _resampled(blocks, int(rate)))


def _check_rate(rate: int) -> None:
    if not _LOWEST_RATE <= rate <= _HIGHEST_RATE:
        raise MsaError(f"The rate must be from {_LOWEST_RATE} to {_HIGHEST_RATE} samples a second, not {rate}.")


def _has_piped_input() -> bool:
    """A terminal and /dev/null are both devices."""
    return not stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode)


def _stream(address: str, rate: int | None) -> Source:
    name = re.sub(r"(?<=://)[^/?#]*@|[?#].*", "", address)  # a password or a token must not get into the rows
    if address.partition("://")[0] not in _SCHEMES:
        raise MsaError(f"Cannot listen to {name}. A stream's address begins with one of: {', '.join(_SCHEMES)}.")
    # A playlist may name other streams, but no file here. FFmpeg checks no certificate unless it is told to.
    options = {"protocol_whitelist": ",".join([*_SCHEMES, "tls", "crypto", "httpproxy"]), "tls_verify": "1"}
    if authorities := ssl.get_default_verify_paths().cafile:
        options["ca_file"] = authorities
    return Source(name, _decoded(address, name, rate, options, _TIMEOUT))


def _from_path(path: Path, rate: int | None) -> Iterator[Floats]:
    with path.open("rb", buffering=0) as file:
        yield from _from_pipe(file, str(path), rate)


def _from_pipe(file: IO[bytes], name: str, rate: int | None) -> Iterator[Floats]:
    unseekable = SimpleNamespace(read=file.read)
    return _decoded(unseekable, name, rate, {"protocol_whitelist": "none"})


def _decoded(
    place: Any, name: str, rate: int | None, options: dict[str, str], timeout: float | None = None
) -> Iterator[Floats]:
    form, options = ("s16le", options | {"sample_rate": str(rate)}) if rate else (None, options)
    has_begun = False
    try:
        with av.open(place, "r", form, container_options=options | _QUICK_START, timeout=timeout) as container:
            streams = [stream for stream in container.streams.audio if stream.codec_context is not None]
            if not streams:
                raise MsaError(f"There is no sound that FFmpeg can decode in {name}. Send it as WAV.")
            decoder = Decoder(container, streams[0])
            for block in decoder.blocks(1):
                has_begun = True
                yield block[0]
    except (av.FFmpegError, OSError) as error:
        raise _failure(error, name, has_begun) from None  # FFmpeg's own message has the whole address
    if not has_begun:
        raise _not_sound(name)
    if decoder.damaged_packets:
        log.warning("%s: Skipped %d damaged packets of sound", name, decoder.damaged_packets)


def _failure(error: av.FFmpegError | OSError, name: str, has_begun: bool) -> MsaError:
    cause = f"nothing came for {_TIMEOUT} s" if isinstance(error, av.ExitError) else error.strerror
    if has_begun:
        return MsaError(f"The sound from {name} broke off ({cause}). What came before it was scored.")
    if isinstance(error, av.InvalidDataError | EOFError):
        return _not_sound(name)
    return MsaError(f"Cannot listen to {name} ({cause}). Check the address, and that sound is being sent.")


def _not_sound(name: str) -> MsaError:
    return MsaError(
        f"No sound was found in {name}. Send a format that streams, such as WAV, FLAC, Ogg or MP3, or give a whole "
        "recording to 'predict'. For raw 16-bit mono samples, give their rate, as in --rate 16000."
    )


def _resampled(blocks: Iterable[ArrayLike], rate: int) -> Iterator[Floats]:
    resampler = Resampler(1)
    for samples in map(_as_mono, blocks):
        for first in range(0, len(samples), rate):  # a block may be hours long
            frame = av.AudioFrame.from_ndarray(samples[None, first : first + rate], "flt", "mono")
            frame.sample_rate = rate
            yield from (block[0] for block in resampler.convert(frame))
    yield from (block[0] for block in resampler.rest())


def _as_mono(block: ArrayLike) -> Floats:
    samples = np.asarray(block)
    is_shaped_well = samples.ndim == 1 or (samples.ndim == 2 and 1 <= samples.shape[1] <= _MOST_CHANNELS)
    if not is_shaped_well or not (samples.dtype.kind == "f" or samples.dtype == np.int16):
        raise MsaError(
            f"stream() was given a block of type {type(block).__name__}, with the shape {samples.shape} and the dtype "
            f"{samples.dtype}. Give a sequence of arrays, each (samples,) or (samples, channels), of floats from -1 "
            "to 1 or of int16. For bytes, use numpy.frombuffer(block, 'int16')."
        )
    scaled = samples / np.float32(2**15) if samples.dtype == np.int16 else samples
    return np.ascontiguousarray(scaled if scaled.ndim == 1 else scaled.mean(1), np.float32)
