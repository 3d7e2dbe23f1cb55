"""Estimated explanations beside exact ones, on long utterances: python -m benchmarks.explanations BUNDLE TEXT [COUNT]

TEXT has a sentence on each line. They are joined into utterances of 400 words, or as many as the model can read.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from msa_runtime import Predictor
from msa_runtime.data.utterances import MODALITIES
from msa_runtime.present.tables import markdown_table

_WORDS = 400


def compared(bundle: Path, text: Path, count: int) -> str:
    words = [word for word in text.read_text(encoding="utf-8").split()[: 2 * count * _WORDS] if word.isalpha()]
    predictor = Predictor(bundle, device="cpu")
    with TemporaryDirectory() as folder:
        utterances = (" ".join(words[start : start + _WORDS]) for start in range(0, count * _WORDS, _WORDS))
        (path := Path(folder, "long.txt")).write_text("\n".join(utterances), encoding="utf-8")
        estimates, quick = _influences(predictor, path)
        with patch("msa_runtime.scoring.explain.EXACT_WORDS", _WORDS):
            exact, slow = _influences(predictor, path)
    found = sum(ours.argmax() in theirs.argsort()[-3:] for ours, theirs in zip(estimates, exact, strict=True))
    row = {
        "Exact, s each": f"{slow / count:.1f}",
        "Estimated, s each": f"{quick / count:.2f}",
        "Times as fast": f"{slow / quick:.1f}",
        "The strongest word is among the exact first three": f"{found} of {count}",
    }
    return markdown_table([row])


def _influences(predictor: Predictor, path: Path) -> tuple[np.ndarray, float]:
    """Their sizes, and the CPU seconds that they took."""
    started = time.process_time()
    records = predictor.predict_file(path, without=MODALITIES, explain=True)
    sizes = np.abs([[move for _, move in record["word_influence"]] for record in records])
    return sizes, time.process_time() - started


if __name__ == "__main__":
    print(compared(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 10))
