"""What `eval` prints."""

from pathlib import Path

import numpy as np

from msa_runtime.data.utterances import Floats, Utterances
from msa_runtime.present.tables import write_records
from msa_runtime.scoring.metrics import sentiment_metrics


def write_evaluation(utterances: Utterances, scores: Floats, worst: int | None, form: str, path: Path | None) -> None:
    """The metrics or, if `worst` is given, that many of the largest errors."""
    labels = utterances.labels()
    if worst is None:
        metrics = sentiment_metrics(scores, labels)
        write_records([metrics], list(metrics), form, path)
        return
    errors = scores - labels
    numbers = {"label": labels, "score": scores, "error": errors}
    records = [
        {"id": utterances.items[index].id, "text": utterances.items[index].text}
        | {name: round(float(values[index]), 6) for name, values in numbers.items()}
        for index in np.argsort(-np.abs(errors), kind="stable")[:worst]
    ]
    write_records(records, ["id", "text", *numbers], form, path)
