"""Data files to utterances. docs/data.md describes each layout."""

import sys
from dataclasses import replace
from pathlib import Path

from msa_runtime.cores import usable_cores
from msa_runtime.errors import MsaError
from msa_runtime.media.clips import Wanted, is_recording
from msa_runtime.readers.csd import read_csd_folder
from msa_runtime.readers.limits import MAX_TEXT_BYTES, check_limit
from msa_runtime.readers.mmsa_raw import read_mmsa_raw
from msa_runtime.readers.npz import read_npz
from msa_runtime.readers.pickled import read_misa_folder, read_pickle
from msa_runtime.readers.text import TEXT_SUFFIXES, read_text
from msa_runtime.utterances import Utterances

_BAD_CLIPS_SHOWN = 10


def read(path: str | Path, wanted: Wanted | None = None, split: str = "all", jobs: int | None = None) -> Utterances:
    """Read a data file, a folder of them, a recording, a clip list, or standard input if `path` is "-"."""
    data, bad_clips = read_what_can_be(Path(path), wanted or Wanted(), split, jobs or usable_cores())
    if bad_clips:
        listed = "\n".join(bad_clips[:_BAD_CLIPS_SHOWN])
        raise MsaError(
            f"{len(bad_clips)} of the clips in {path} cannot be read:\n{listed}\n"
            f"Mend or remove them, or keep the others with: msa-run extract {path} -o features.npz"
        )
    return data


def read_what_can_be(path: Path, wanted: Wanted, split: str, jobs: int) -> tuple[Utterances, list[str]]:
    """The utterances, and a message for each clip that was left out."""
    if str(path) != "-" and not path.exists():
        raise MsaError(f"{path} does not exist.")
    if is_recording(path):
        wanted.check_available(str(path))
        from msa_runtime.media.extractor import Extractor  # needs the media extra

        return wanted.declared_in(Extractor.for_recording(path, wanted, jobs).recording(path)).split(split), []
    data = _read_stored(path).split(split)
    has_recordings = any("file" in item.files and is_recording(item.files["file"]) for item in data)
    if not has_recordings or (not wanted.modalities and all(item.words for item in data)):
        return data, []
    wanted.check_available(str(path))
    from msa_runtime.media.clip_list import extract_clips

    extracted, bad_clips = extract_clips(replace(data, layout="clip list"), wanted, jobs)
    return wanted.declared_in(extracted), bad_clips


def _read_stored(path: Path) -> Utterances:
    suffix = path.suffix.lower()
    if str(path) == "-":
        return read_text(sys.stdin.buffer, "", "standard input")
    if path.is_dir():
        return _read_folder(path)
    if suffix == ".npz":
        return read_npz(path)
    if suffix in (".pkl", ".pickle"):
        return read_pickle(path)
    if suffix in TEXT_SUFFIXES:
        check_limit(path.stat().st_size, MAX_TEXT_BYTES, "bytes", str(path))
        with path.open("rb") as file:
            return read_text(file, suffix, str(path))
    if suffix == ".csd":
        raise MsaError(f"{path} holds one modality only. Name the folder with all the .csd files: {path.parent}")
    raise MsaError(
        f"Cannot tell what {path} holds. "
        f"Expected .npz, .pkl, {', '.join(filter(None, TEXT_SUFFIXES))}, a recording or a folder."
    )


def _read_folder(folder: Path) -> Utterances:
    if (folder / "train.pkl").exists():
        return read_misa_folder(folder)
    if (folder / "Raw").is_dir() and (folder / "label.csv").exists():
        return read_mmsa_raw(folder)
    if any(folder.glob("*.csd")):
        return read_csd_folder(folder)
    raise MsaError(f"{folder} has no train.pkl, .csd files, or label.csv beside Raw/. Name a file in it.")
