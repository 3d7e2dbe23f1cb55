"""Face features for each word from an OpenFace CSV."""

import csv
from pathlib import Path

import numpy as np

from msa_runtime.data.pooling import pool_by_time
from msa_runtime.data.utterances import Floats
from msa_runtime.data.values import malformed
from msa_runtime.errors import MsaError
from msa_runtime.files import decoded

_LONE_FRAME = 0.4  # the seconds that a file's only frame stands for


def openface_rows(path: Path, word_times: Floats) -> Floats:
    """The intensities of the action units, AU01_r and so on, from the frames in which OpenFace tracked the face."""
    if not path.is_file():
        raise MsaError(
            f"The OpenFace file {path} does not exist. Make it with FeatureExtraction, or use --without visual."
        )
    lines = decoded(path.read_bytes(), str(path)).splitlines()
    with malformed(str(path), "OpenFace's timestamp, success and AU columns"):
        rows = list(csv.DictReader([line.lower() for line in lines], skipinitialspace=True))
        units = sorted(name for name in (rows[0] if rows else ()) if name.startswith("au") and name.endswith("_r"))
        if not units:
            raise ValueError("it has no values under a column such as AU01_r")
        frames = np.array(
            [[float(row[name].replace(",", ".")) for name in ("timestamp", "success", *units)] for row in rows]
        )
    frames = frames[np.argsort(frames[:, 0], kind="stable")]
    step = float(np.median(np.diff(frames[:, 0]))) if len(frames) > 1 else _LONE_FRAME
    if step == 0:
        raise MsaError(f"{path} has several rows for each moment, so several faces. Keep the speaker's rows only.")
    values = np.where(frames[:, 1:2] > 0, frames[:, 2:], np.nan)
    return pool_by_time(values, np.column_stack([frames[:, 0], frames[:, 0] + step]), word_times)
