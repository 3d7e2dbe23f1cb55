"""What `eval` prints."""

import logging
from pathlib import Path

import numpy as np

from msa_runtime.present.tables import write_records
from msa_runtime.scoring.metrics import sentiment_metrics
from msa_runtime.scoring.records import Scored

log = logging.getLogger(__name__)


def write_evaluation(result: Scored, label_scale: float, worst: int | None, form: str, path: Path | None) -> None:
    """The metrics or, if `worst` is given, that many of the largest errors. Unknown rows are in neither."""
    utterances, scores = result.utterances.where(result.readable), result.scores[result.readable]
    labels, unknown = utterances.labels(), len(result.utterances) - len(utterances)
    if unknown:
        log.info("The model cannot read %d of the utterances, and they are left out", unknown)
    if worst is None:
        metrics = sentiment_metrics(scores, labels, label_scale) | {"unknown": unknown}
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
