"""Writes recordings in the forms that people have them."""

import av
import numpy as np

from msa_runtime.media import decode


def samples_of(path):
    return np.concatenate(list(decode.sound(path)))


def write_recording(
    path, samples=None, pictures=(), rate=16_000, layout="mono", codec="aac", rotation=0, fps=5, title=""
):
    """`samples` are at 16 kHz."""
    options = {"movflags": "faststart"} if path.suffix in (".mp4", ".m4a") else {}
    with av.open(path, "w", options=options) as container:
        container.metadata["title"] = title
        audio = container.add_stream(codec, rate, layout=layout) if samples is not None else None
        if len(pictures):
            video = container.add_stream("mpeg4", fps, bit_rate=2_000_000)
            video.height, video.width = pictures[0].shape[:2]
            if rotation:
                video.set_display_rotation(rotation)
            for picture in pictures:
                container.mux(video.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")))
            container.mux(video.encode())
        if audio:
            frame = av.AudioFrame.from_ndarray(np.asarray(samples, np.float32)[None], "flt", "mono")
            frame.sample_rate, frame.pts = 16_000, 0
            container.mux([*audio.encode(frame), *audio.encode()])
    return path
