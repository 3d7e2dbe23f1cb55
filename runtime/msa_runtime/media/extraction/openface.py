"""Face features for each word from an OpenFace CSV."""

import csv
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from msa_runtime.data.pooling import pool_by_time
from msa_runtime.data.utterances import Floats
from msa_runtime.errors import MsaError
from msa_runtime.files import read_text_file

_LONE_FRAME = 0.4  # the seconds that a file's only frame stands for
_DELIMITERS = ",;\t"  # OpenFace writes the first, and spreadsheets the others
_MAIN_FACE = 2  # times as many frames as any other face has

Column = NDArray[np.float64]


def openface_rows(path: Path, word_times: Floats) -> Floats:
    """The intensities of the action units, AU01_r and so on, from the frames in which OpenFace tracked the face."""
    if not path.is_file():
        raise MsaError(
            f"The OpenFace file {path} does not exist. Make it with FeatureExtraction, or use --without visual."
        )
    columns = _columns(path)
    times, is_tracked = columns["timestamp"], columns["success"] > 0
    if not np.isfinite(times).all():
        raise MsaError(f"{path} has a timestamp that is no number of seconds. Correct it, or make the file again.")
    if len(times) > 1 and not np.ptp(times) and ("frame" not in columns or np.ptp(columns["frame"])):
        raise MsaError(
            f"Every timestamp in {path} is {times[0]:g}, which OpenFace writes for a folder of pictures, so its frames "
            "cannot be matched to words. Run FeatureExtraction on the video itself, with -f."
        )
    is_speaker = _speakers_rows(columns.get("face_id", np.zeros(len(times))), is_tracked, path)
    units = np.column_stack([columns[name] for name in sorted(columns) if _is_unit(name)])
    times, values = times[is_speaker], np.where(is_tracked[:, None], units, np.nan)[is_speaker]
    step = float(np.median(np.diff(np.sort(times)))) if len(times) > 1 else _LONE_FRAME
    if step == 0:
        raise MsaError(
            f"{path} has several rows for each timestamp, and no face_id that tells them apart. Keep the speaker's "
            "rows only, with their timestamps unrounded."
        )
    return pool_by_time(values, np.column_stack([times, times + step]), word_times)


def _is_unit(name: str) -> bool:
    return name.startswith("au") and name.endswith("_r")


def _speakers_rows(face_ids: Column, is_tracked: NDArray[np.bool_], path: Path) -> NDArray[np.bool_]:
    """The speaker is the face that is there most of the time, while others pass by."""
    faces, counts = np.unique(face_ids[is_tracked], return_counts=True)
    if len(faces) > 1 and counts.max() < _MAIN_FACE * np.sort(counts)[-2]:
        seen = ", ".join(f"{face:g} in {count} frames" for face, count in zip(faces, counts, strict=True))
        raise MsaError(f"{path} has several faces (face_id {seen}), and any may be the speaker. Keep that one's rows.")
    is_speaker: NDArray[np.bool_] = face_ids == (faces[counts.argmax()] if len(faces) else face_ids[0])
    return is_speaker


def _columns(path: Path) -> dict[str, Column]:
    """Those that are needed, of several hundred, by their names in small letters."""
    lines = read_text_file(path).splitlines()
    header_place = next((place for place, line in enumerate(lines) if "timestamp" in line.lower()), 0)
    delimiter = max(_DELIMITERS, key="".join(lines[header_place : header_place + 1]).count)
    rows = csv.reader(lines[header_place:], delimiter=delimiter, skipinitialspace=True)
    values = []
    try:
        header = [name.strip().lower() for name in next(rows, [])]
        places = {
            name: place
            for place, name in enumerate(header)
            if name in ("frame", "face_id", "timestamp", "success") or _is_unit(name)
        }
        if not ({"timestamp", "success"} <= set(places) and any(map(_is_unit, places))):
            raise MsaError(
                f"{path} lacks OpenFace's columns timestamp, success, and AU01_r or the like. Make it with "
                "FeatureExtraction -aus, or use --without visual."
            )
        for row in rows:
            if any(cell.strip() for cell in row):
                values.append(_numbers(row, header, places))
    except MsaError:
        raise
    except (ValueError, csv.Error) as error:
        raise MsaError(
            f"Line {header_place + rows.line_num} of {path} is not one of OpenFace's frames: {error}. "
            "Correct it, or make the file again."
        ) from error
    if not values:
        raise MsaError(f"{path} has no frames under its header. Make it again, or use --without visual.")
    return dict(zip(places, np.array(values).T, strict=True))


def _numbers(row: list[str], header: list[str], places: dict[str, int]) -> list[float]:
    if len(row) <= max(places.values()) or any(cell.strip() for cell in row[len(header) :]):
        raise ValueError(f"it has {len(row)} cells, and the header {len(header)}")
    return [float(row[place].replace(",", ".").replace("−", "-")) for place in places.values()]
