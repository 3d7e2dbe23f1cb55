"""Writes recordings in the forms that people have them."""

import struct
from fractions import Fraction

import av
import numpy as np

from msa_runtime.media import decode

RATE = decode.RATE
_LAYOUTS = {1: "mono", 2: "stereo", 4: "quad", 6: "5.1"}
# FFmpeg 9's default AAC coder can loop for ever where speech follows digital silence.
_ENCODER_OPTIONS = {"aac": {"aac_coder": "twoloop"}}


def samples_of(path):
    return np.concatenate(list(decode.sound(path)))


def placed(seconds, *sounds_and_starts):
    """So many seconds of silence, with each (sound, start) added to it."""
    samples = np.zeros(round(seconds * RATE), np.float32)
    for sound, start in sounds_and_starts:
        samples[round(start * RATE) :][: len(sound)] += sound
    return samples


def write_recording(
    path,
    samples=None,
    pictures=(),
    rate=RATE,
    layout=None,
    codec="aac",
    picture_times=None,
    delay=0,
    other_tracks=(),
    title="",
):
    """`samples` are at 16 kHz, with a row for each channel if there are several. Pictures come five to a second."""
    path.parent.mkdir(parents=True, exist_ok=True)
    options = {"movflags": "faststart"} if path.suffix in (".mp4", ".m4a") else {}
    tracks = [] if samples is None else [np.atleast_2d(track).astype(np.float32) for track in (samples, *other_tracks)]
    with av.open(path, "w", options=options) as container:
        container.metadata["title"] = title
        streams = [
            container.add_stream(codec, rate, _ENCODER_OPTIONS.get(codec), layout=layout or _LAYOUTS[len(track)])
            for track in tracks
        ]
        if len(pictures):
            _write_pictures(container, pictures, picture_times or np.arange(len(pictures)) / 5)
        for stream, track in zip(streams, tracks, strict=True):
            for first in range(0, track.shape[1], 1600):
                piece = np.ascontiguousarray(track[:, first : first + 1600])
                frame = av.AudioFrame.from_ndarray(piece, "fltp", _LAYOUTS[len(track)])
                frame.sample_rate, frame.time_base, frame.pts = RATE, Fraction(1, RATE), first + round(delay * RATE)
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
    return path


def write_wav(path, samples):
    return write_recording(path, samples, codec="pcm_s16le")


def write_subtitles(path, *cues):
    """Each cue is (start, end, text). The suffix decides between SRT and WebVTT."""
    is_vtt = path.suffix.lower() == ".vtt"

    def time(seconds):
        written = f"{seconds // 3600:02.0f}:{seconds // 60 % 60:02.0f}:{seconds % 60:06.3f}"
        return written if is_vtt else written.replace(".", ",")

    blocks = [f"{number}\n{time(start)} --> {time(end)}\n{text}\n" for number, (start, end, text) in enumerate(cues, 1)]
    path.write_text("\n".join(["WEBVTT\n", *blocks] if is_vtt else blocks), encoding="utf-8")
    return path


def set_display_matrix(path, matrix):
    """In an MP4 with one track. Only recent versions of PyAV can write one, and none that mirrors."""
    content = bytearray(path.read_bytes())
    (a, b), (c, d) = np.multiply(matrix, 2**16).tolist()
    struct.pack_into(">5i", content, content.index(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(content)


def _write_pictures(container, pictures, times):
    video = container.add_stream("mpeg4", 5, bit_rate=2_000_000)
    video.codec_context.height, video.codec_context.width = pictures[0].shape[:2]
    for picture, time in zip(pictures, times, strict=True):
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
        frame.pts, frame.time_base = round(5 * time), Fraction(1, 5)
        container.mux(video.encode(frame))
    container.mux(video.encode())
