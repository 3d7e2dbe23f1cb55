"""Face features for each word, or each utterance. Where no face is found they are missing, not zero."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from msa_runtime.data.pooling import pool_by_time
from msa_runtime.data.utterances import Floats
from msa_runtime.media import decode
from msa_runtime.media.containers.orientation import Picture
from msa_runtime.media.parallel import map_in_order
from msa_runtime.media.recipe import FaceRecipe


class FaceEncoder:
    def __init__(self, session: Any, width: int, recipe: FaceRecipe) -> None:
        self._session, self._width, self._recipe = session, width, recipe
        self._detectors: list[Any] = []  # idle ones; a detector is slow to load, and not safe to share

    def rows(self, path: Path, word_times: Floats, jobs: int) -> Floats:
        interval = self._recipe.interval
        # Only the intervals in which something is said are decoded to pictures.
        ends = (word_times // interval).astype(int).tolist()
        starts = np.array(sorted({place for first, last in ends for place in range(first, last + 1)})) * interval
        rows = np.full((len(starts), self._width), np.nan, np.float32)
        for place, row in enumerate(
            map_in_order(self._largest_face, decode.pictures(path, starts + interval / 2), jobs)
        ):
            rows[place] = row
        return pool_by_time(rows, np.column_stack([starts, starts + interval]), word_times)

    def _largest_face(self, picture: Picture) -> Any:
        try:
            detector = self._detectors.pop()
        except IndexError:
            detector = cv2.CascadeClassifier(str(Path(cv2.__file__).parent / "data/haarcascade_frontalface_alt2.xml"))
        grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        searches = (
            detector.detectMultiScale(grey, 1.2, 3, minSize=(round(share * min(grey.shape)),) * 2)
            for share in self._recipe.smallest_faces
        )
        boxes = next((found.tolist() for found in searches if len(found)), None)
        self._detectors.append(detector)
        if not boxes:
            return np.nan
        left, top, side, _ = max(boxes, key=lambda box: box[2])
        crop = cv2.getRectSubPix(picture, (round(side * self._recipe.margin),) * 2, (left + side / 2, top + side / 2))
        return self.row(crop)

    def row(self, crop: Any) -> Floats:
        """The features of a square RGB picture of one face, at any size."""
        # Averaging suits a picture that shrinks. A plain recipe enlarges smoothly.
        grows = self._recipe.plain and len(crop) < self._recipe.crop
        face = cv2.resize(crop, (self._recipe.crop,) * 2, interpolation=cv2.INTER_CUBIC if grows else cv2.INTER_AREA)
        row: Floats = self._session.run(None, {"face": face.astype(np.float32)})[0]
        return row
