"""The faces that the starter learns from: FER2013's still pictures."""

from pathlib import Path

import numpy as np
from tqdm import tqdm

from msa_runtime.data.utterances import Utterance, Utterances
from msa_runtime.media.request import FeatureRequest
from msa_runtime.media.sessions import Sessions

FER2013 = "faces/fer2013.npz"


def face_rows(data: Path) -> Utterances:
    """In the file's order, and with no words. Its pictures are cropped as the front end's detector crops."""
    sessions = Sessions(FeatureRequest(["visual"]))
    with np.load(data / FER2013) as file:
        pictures, labels, splits = file["pictures"], file["label"].tolist(), file["split"].tolist()
    items: list[Utterance] = []
    for grey, label, split in zip(tqdm(pictures, "Faces", disable=None), labels, splits, strict=True):
        row = sessions.face_encoder.row(np.stack([grey] * 3, 2))
        items.append(Utterance(f"face-{len(items)}", [], {"visual": row[None]}, float(label), split))
    return Utterances(items, "faces", {"visual": len(row)}, sessions.feature_sets)
