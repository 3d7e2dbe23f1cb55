"""Runs in the peers' environment: faster-whisper on a long recording for its speed, and on a call for its words."""

import json
import sys
import time
from pathlib import Path

from ctranslate2.converters import TransformersConverter
from faster_whisper import BatchedInferencePipeline, WhisperModel

# What each adds to faster-whisper's defaults.
_SETTINGS = {
    "faster-whisper, whisper-small in int8": {},
    "The same, greedy and skipping silence": {"beam_size": 1, "vad_filter": True},
    "The same, greedy, skipping silence and batched": {"beam_size": 1, "batch_size": 8},
}


def main(converted: str, threads: str, long: str, call: str) -> None:
    if not Path(converted, "model.bin").exists():
        converter = TransformersConverter(
            "openai/whisper-small", copy_files=["tokenizer.json", "preprocessor_config.json"]
        )
        converter.convert(converted, quantization="int8", force=True)
    model = WhisperModel(converted, "cpu", compute_type="int8", cpu_threads=int(threads))

    def text_of(path: str, settings: dict[str, int]) -> str:
        engine = BatchedInferencePipeline(model) if "batch_size" in settings else model
        segments, _ = engine.transcribe(path, language="en", word_timestamps=True, **settings)
        return "".join(word.word for segment in segments for word in segment.words)

    rows = []
    for name, settings in _SETTINGS.items():
        heard = text_of(call, settings)  # this also warms it up
        started = time.perf_counter()
        text_of(long, settings)
        rows.append({"name": name, "seconds": time.perf_counter() - started, "heard": heard})
    print(json.dumps(rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
