"""Face features from OpenFace's files."""

import numpy as np
import pytest

from msa_runtime import MsaError
from msa_runtime.media.extraction.openface import openface_rows

HEADER = "frame, face_id, timestamp, success, AU01_r, AU01_c"
FRAMES = ["1, 0, 0.0, 1, 1.0, 9", "2, 0, 0.5, 1, 3.0, 9", "3, 0, 1.0, 0, 0.0, 0"]
CLEAN = "\n".join([HEADER, *FRAMES])


def rows_of(folder, content, encoding="utf-8"):
    (folder / "a.csv").write_bytes(content.encode(encoding))
    return openface_rows(folder / "a.csv", np.array([[0, 1], [1, 1.4]]))


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN.replace(", ", ";").replace(".", ",").replace("\n", "\r\n") + "\r\n;;;;;\r\n", "utf-8-sig"),
        (CLEAN.replace(", ", "\t"), "utf-16"),
        (CLEAN + "\n2, 1, 0.5, 1, 5.0, 9", "utf-8"),
    ],
    ids=["clean", "spreadsheet", "unicode-text", "someone-passes-by"],
)
def test_the_speakers_frames_are_pooled_and_lost_faces_are_missing(content, encoding, tmp_path):
    np.testing.assert_array_equal(rows_of(tmp_path, content, encoding), [[2], [np.nan]])


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([HEADER, *FRAMES, "1, 1, 0.0, 1, 5, 9", "2, 1, 0.5, 1, 5, 9"], "several faces"),
        ([HEADER, "1, 0, 0.000, 1, 1, 9", "2, 0, 0.000, 1, 1, 9"], "Every timestamp .* is 0"),
        ([HEADER, *FRAMES, "4, 0, 1.5"], "Line 5"),
        ([HEADER, "1, 0, 0.0, 1, much, 9"], "Line 2"),
        ([HEADER, *FRAMES, "4, 0, nan, 1, 1, 9"], "no number of seconds"),
        ([HEADER], "no frames"),
        (["file,label", "a.wav,1"], "lacks OpenFace's columns"),
    ],
)
def test_a_file_that_cannot_be_used_is_told_the_true_cause(lines, message, tmp_path):
    with pytest.raises(MsaError, match=message):
        rows_of(tmp_path, "\n".join(lines))
