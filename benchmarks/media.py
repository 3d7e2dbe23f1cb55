"""python -m benchmarks.media: recordings of real speech, beside faster-whisper, and through the command."""

import csv
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest.mock import patch

import av
import click
import numpy as np

from benchmarks import tables
from benchmarks.processes import msa_run, run_peer, seconds_of
from benchmarks.sound import CALL, CALL_WORDS, DATA, conversations, samples_of, write_wav
from benchmarks.word_errors import stm_text, word_error_rate
from msa_export.export import export
from msa_export.front_end.prepare import prepare_front_end
from msa_runtime import read
from msa_runtime.cli.command import Command
from msa_runtime.data.utterances import Floats
from msa_runtime.engines.cores import usable_cores
from msa_runtime.media.decode import RATE
from msa_runtime.media.request import FeatureRequest
from msa_train.training.fit import fit

_VIDEO = DATA / "clips/0h-zjBukYpk_2.mp4"
_KEPT = Path("build/bench/media")
_ROUNDS = 2  # the fastest counts
_VIDEO_SECONDS = 90
_TRAINING_CLIPS = 80


def recordings(video: Path, threads: int, minutes: list[int], files: tuple[int, ...] = (50, 500)) -> dict[str, Any]:
    speech = np.concatenate([samples_of(path) for path in conversations()])
    with tempfile.TemporaryDirectory() as name, patch.dict(os.environ, MSA_FRONT_END=str(prepare_front_end())):
        scratch, bundle = Path(name), _bundle_with_voice(Path(name))
        talk, film = write_wav(scratch / "talk.wav", speech), scratch / "film.mkv"
        talk_seconds, film_seconds = len(speech) / RATE, _loop_video(video, film)

        def predict(label: str, path: Path, repeats: int = 1) -> dict[str, Any]:
            """Each run has an empty cache, so that none can resume. The one with the median time counts."""
            print(f"Timing {label}", file=sys.stderr)
            runs = []
            for _ in range(repeats):
                with patch.dict(os.environ, XDG_CACHE_HOME=tempfile.mkdtemp(dir=scratch)):
                    runs.append(msa_run("predict", path, "--bundle", bundle))
            return {"input": label} | sorted(runs, key=lambda run: run["seconds"])[repeats // 2]

        clip = write_wav(scratch / "clip.wav", samples_of(CALL)[10 * RATE : 15 * RATE])
        commands = [predict("a 5 s clip", clip, repeats=5)]
        for count in minutes:
            long = write_wav(scratch / "long.wav", np.resize(speech, count * 60 * RATE))
            commands.append(predict(f"{count} minutes", long))
        for count in files:
            commands.append(predict(f"a folder of {count} clips of 4 s", _folder_of_clips(scratch, speech, count)))
        return {
            "recognisers": _recognisers(talk, talk_seconds, threads),
            "times_real_time": {
                "Audio: words and voice": talk_seconds / _reading_seconds(talk, FeatureRequest(), threads),
                "Video: words, voice and face": film_seconds / _reading_seconds(film, FeatureRequest(), threads),
            },
            "commands": commands,
        }


def _recognisers(talk: Path, seconds: float, threads: int) -> list[dict[str, Any]]:
    """Ours comes first. Its time includes loading its graph, and faster-whisper's does not."""
    print("Timing the recognisers", file=sys.stderr)
    words_alone = FeatureRequest([])
    heard = " ".join(item.text for item in read(CALL, words_alone, jobs=threads))
    rows = [{"name": "msa-onnx", "seconds": _reading_seconds(talk, words_alone, threads), "heard": heard}]
    rows += json.loads(run_peer("whisper_peer", _KEPT / "whisper-small", threads, talk, CALL))
    true = stm_text(CALL_WORDS)
    return [
        {
            "name": row["name"],
            "times_real_time": seconds / row["seconds"],
            "word_errors": word_error_rate(true, row["heard"]),
        }
        for row in rows
    ]


def _reading_seconds(path: Path, request: FeatureRequest, threads: int) -> float:
    return min(seconds_of(lambda: read(path, request, jobs=threads)) for _ in range(_ROUNDS))


def _bundle_with_voice(scratch: Path) -> Path:
    """GFMAM `edge` on words and voice. Only its speed matters, so it is barely trained."""
    if not (bundle := _KEPT / "bundle").exists():
        with (DATA / "ravdess/clips.csv").open(encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
        with (scratch / "clips.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["file", "text", "label", "split"])
            for row in rows[:: len(rows) // _TRAINING_CLIPS]:
                writer.writerow([(DATA / "ravdess" / row["file"]).resolve(), row["text"], row["label"], row["split"]])
        clips = read(scratch / "clips.csv", FeatureRequest(["audio"]))
        export(fit("gfmam", [clips], scratch / "run", overrides={"epochs": 1}), bundle, ["int8"])
    return bundle


def _folder_of_clips(scratch: Path, speech: Floats, count: int) -> Path:
    """No two clips are the same, or a cache that goes by content would score only the first."""
    folder = scratch / "clips"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for number, start in enumerate(np.linspace(0, len(speech) - 4 * RATE, count).astype(int)):
        write_wav(folder / f"{number:03}.wav", speech[start : start + 4 * RATE])
    return folder


def _loop_video(source: Path, path: Path) -> float:
    """Repeats the packets, so that decoding costs what it does in the source. Returns the length in seconds."""
    with av.open(source) as container:
        seconds = container.duration / av.time_base
    repeats = round(_VIDEO_SECONDS / seconds) or 1
    listing = path.with_suffix(".txt")
    listing.write_text(f"file '{source.resolve()}'\n" * repeats, encoding="utf-8")
    with av.open(listing, format="concat", options={"safe": "0"}) as looped, av.open(path, "w") as out:
        copies = {stream.index: out.add_stream_from_template(stream) for stream in looped.streams}
        for packet in looped.demux():
            if packet.dts is not None:
                packet.stream = copies[packet.stream.index]
                out.mux(packet)
    return repeats * seconds


@click.command(cls=Command)
@click.option("--video", type=Path, default=_VIDEO, show_default=True, help="A short video of someone talking.")
@click.option("--minutes", type=int, multiple=True, default=(6, 60), show_default=True, help="Repeatable.")
@click.option("--files", type=int, multiple=True, default=(50, 500), show_default=True, help="Repeatable.")
def main(video: Path, minutes: tuple[int, ...], files: tuple[int, ...]) -> None:
    """Time recordings: --minutes are the long ones' lengths, and --files the folders' sizes."""
    results = recordings(video, usable_cores(), list(minutes), files)
    (_KEPT / "results.json").write_text(json.dumps(results, indent=1))
    print(tables.titled_tables(tables.recording_sections(results)))


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.media")
