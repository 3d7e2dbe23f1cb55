"""Phones store how to turn or mirror the picture, and not turned pixels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Picture = NDArray[np.uint8]


def display_matrix(frame: Any) -> list[list[int]]:
    """A pixel at (x, y) is shown at (x, y) times this matrix."""
    stored = frame.side_data.get("DISPLAYMATRIX")
    matrix = np.eye(3, dtype=np.int32) if stored is None else np.frombuffer(bytes(stored), np.int32).reshape(3, 3)
    return [row[:2] for row in matrix.tolist()[:2]]


def upright(picture: Picture, matrix: list[list[int]]) -> Picture:
    (x_to_x, x_to_y), (y_to_x, y_to_y) = matrix
    across, down = x_to_x, y_to_y
    if abs(x_to_y) > abs(x_to_x):
        picture, across, down = picture.swapaxes(0, 1), y_to_x, x_to_y
    if across < 0:
        picture = picture[:, ::-1]
    if down < 0:
        picture = picture[::-1]
    return np.ascontiguousarray(picture)
