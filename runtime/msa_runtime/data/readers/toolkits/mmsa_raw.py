"""The MMSA toolkit's raw folder: label.csv beside Raw/VIDEO/CLIP.mp4."""

from pathlib import Path

from msa_runtime.data.readers.tables import read_table
from msa_runtime.data.readers.tables.columns import Columns
from msa_runtime.data.utterances import Utterances


def read_mmsa_raw(folder: Path, columns: Columns) -> Utterances:
    clips = read_table(folder / "label.csv", columns)
    for item in clips:
        video, _, clip = item.id.rpartition("_")
        item.files = {"file": folder / "Raw" / video / f"{clip}.mp4"}
    return clips
