"""Which of a file's utterances a model is evaluated on, and against what labels."""

from msa_runtime.data import labels
from msa_runtime.data.encoding import Encoder
from msa_runtime.data.labels import LabelMapping
from msa_runtime.data.splits import for_evaluation
from msa_runtime.data.utterances import Utterances
from msa_runtime.spec import TrainedOn


def to_evaluate(
    file: Utterances, split: str | None, mapping: LabelMapping | None, trained: TrainedOn, encoder: Encoder
) -> Utterances:
    # Labels are judged over the whole file, since one split of it may lie on one side of zero.
    chosen = for_evaluation(labels.for_model(encoder.in_own_tokens(file), trained, mapping), split, trained)
    chosen.labels()  # a missing one must show before any is scored
    return chosen
