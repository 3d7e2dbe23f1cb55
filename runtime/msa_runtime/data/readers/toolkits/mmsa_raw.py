"""The MMSA toolkit's raw folder: label.csv beside Raw/VIDEO/CLIP.mp4."""

from pathlib import Path

from msa_runtime.data.readers.tables.text import read_text
from msa_runtime.data.utterances import Utterances


def read_mmsa_raw(folder: Path) -> Utterances:
    with (folder / "label.csv").open("rb") as file:
        clips = read_text(file, ".csv", str(folder / "label.csv"))
    for item in clips:
        video, _, clip = item.id.rpartition("_")
        item.files = {"file": folder / "Raw" / video / f"{clip}.mp4"}
    return clips
