"""The figures of the starter's model card, from its int8 graph through msa-run. It prints Markdown."""

import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np

from msa_runtime.cli.command import Command
from msa_runtime.data.labels import for_conversion
from msa_runtime.data.readers.npz_writer import write_npz
from msa_runtime.data.utterances import Utterance, Utterances, combine
from msa_runtime.load import read
from starter import texts
from starter.faces import FER2013
from starter.sources import data_option
from starter.voices import TAUGHT_MEETINGS

Record = dict[str, Any]

NEUTRAL = 0.5  # an everyday sentence is neutral if its score is nearer zero than this


@click.command(cls=Command)
@click.argument("bundle", type=Path)
@data_option
@click.option("--work", type=Path, default=Path("build/starter"), help="Where `make starter` left its rows.")
@click.option("--test", "on_test", is_flag=True, help="Score MOSI's test split, and not its validation split.")
@click.option("--only", type=click.Choice(["words", "rows", "recordings"]), multiple=True)
def main(bundle: Path, data: Path, work: Path, on_test: bool, only: tuple[str, ...]) -> None:
    """Measure a starter's BUNDLE."""
    sets = held_out_sets(data, on_test)
    parts = {
        "words": _words(bundle, sets),
        "rows": _rows(bundle, data, work, sets["mosi"]),
        "recordings": _recordings(bundle, data),
    }
    for name in only or parts:
        for what, figure in parts[name]:
            click.echo(f"| {what} | {figure} |")


def held_out_sets(data: Path, on_test: bool) -> dict[str, Utterances]:
    sets = texts.labelled_sets(data)
    held_out = {name: part.split("test" if on_test and name == "mosi" else "valid") for name, part in sets.items()}
    return held_out | {"everyday": for_conversion(read(texts.EVERYDAY), None)}


def wrong_ones(scores: Sequence[float], everyday: Utterances) -> list[str]:
    verdicts = np.sign(scores) * (np.abs(scores) >= NEUTRAL)
    judged = zip(everyday, scores, verdicts == np.sign(everyday.labels()), strict=True)
    return [f"{item.text} ({score:+.1f})" for item, score, is_right in judged if not is_right]


def predict(bundle: Path, source: Path | Utterances, *options: str) -> list[Record]:
    with TemporaryDirectory() as folder:
        if isinstance(source, Utterances):
            write_npz(source, path := Path(folder, "rows.npz"))
            source = path
        command = [
            str(Path(sys.executable).with_name("msa-run")),
            "predict",
            str(source),
            "--bundle",
            str(bundle),
            *options,
        ]
        lines = subprocess.run([*command, "--device", "cpu", "--format", "jsonl"], capture_output=True, text=True)
    if lines.returncode:
        raise click.ClickException(lines.stderr)
    return list(map(json.loads, lines.stdout.splitlines()))


def column(records: Sequence[Record], key: str = "score") -> Any:
    return np.array([record.get(key) or 0.0 for record in records])


def correlation(first: Any, second: Any) -> float:
    return float(np.corrcoef(first, second)[0, 1])


def _words(bundle: Path, sets: dict[str, Utterances]) -> Iterator[tuple[str, str]]:
    for name, typed in sets.items():
        spoken = typed.with_items(replace(item, words=texts.as_spoken(item.text).split()) for item in typed)
        both = np.split(column(predict(bundle, combine([typed, spoken]))), 2)
        for form, scores in zip(("typed", "as spoken"), both, strict=True):
            figure = f"corr {correlation(scores, typed.labels()):.3f}, MAE {np.abs(scores - typed.labels()).mean():.3f}"
            if name == "everyday":
                figure = f"{len(wrong := wrong_ones(list(scores), typed))} wrong: {'; '.join(wrong)}"
            yield f"{name}, {len(typed)} rows, {form}", figure


def _rows(bundle: Path, data: Path, work: Path, mosi: Utterances) -> Iterator[tuple[str, str]]:
    voices, faces = (read(work / name).split("valid") for name in ("voices.npz", "faces.npz"))
    with np.load(data / FER2013) as file:
        emotions = file["emotion"][file["split"] == "valid"]
    for words in ("", "The meeting is on Tuesday"):
        shown = faces.with_items(replace(item, words=words.split()) for item in faces)
        moved = column(predict(bundle, shown, "--explain"), "visual_influence")
        gap = moved[emotions == "happy"].mean() - moved[emotions == "angry"].mean()
        yield f"Faces, with '{words}'", f"corr {correlation(moved, faces.labels()):.3f}, happy less angry {gap:.2f}"
    moved = column(predict(bundle, voices, "--explain"), "audio_influence")
    for corpus in sorted({str(item.speaker) for item in voices}):
        own = np.array([item.speaker == corpus for item in voices])
        yield f"Unseen speakers of {corpus}", f"corr {correlation(moved[own], voices.labels()[own]):.3f}"

    rng = np.random.default_rng(0)

    def with_random_rows(item: Utterance) -> Utterance:
        voice, face = (part.items[int(rng.integers(len(part)))] for part in (voices, faces))
        return replace(item, features=voice.features | face.features)

    for what, least in (("all", 0), ("telling", 1)):
        alone = mosi.with_items([item for item in mosi if abs(float(item.label or 0)) >= least] * 4)
        paired = combine([voices, faces]).with_items(map(with_random_rows, alone))
        before, after = (np.abs(column(predict(bundle, part)) - alone.labels()).mean() for part in (alone, paired))
        yield f"MOSI's {what} words with a random voice and face", f"MAE {before:.3f} to {after:.3f}"


def _recordings(bundle: Path, data: Path) -> Iterator[tuple[str, str]]:
    taught = set(data.glob(TAUGHT_MEETINGS))
    for path in sorted(data.glob("conversations/*.flac")):
        records = [record for record in predict(bundle, path, "--explain") if record["sentiment"] != "unknown"]
        moved = np.abs(column(records, "audio_influence")).mean()
        figure = f"{len(records)} rows, mean score {column(records).mean():+.2f}, the voice moves {moved:.2f}"
        yield f"{path.name}{' (trained on)' if path in taught else ''}", figure
    for path in sorted(data.glob("clips/*_XX.flv")):
        records = predict(bundle, path, "--explain")
        score, voice, face = (column(records, key).mean() for key in ("score", "audio_influence", "visual_influence"))
        yield path.name, f"score {score:+.2f}, voice {voice:+.2f}, face {face:+.2f}"


if __name__ == "__main__":
    main()
