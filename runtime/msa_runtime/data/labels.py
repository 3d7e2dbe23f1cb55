"""What labels mean. Training and evaluation take only the labels that this module has turned into scores."""

import logging
import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from msa_runtime.data.utterances import Label, Utterance, Utterances
from msa_runtime.data.values import as_label
from msa_runtime.errors import MsaError, some_of
from msa_runtime.spec import TrainedOn

log = logging.getLogger(__name__)

SCALE = 3.0  # mapped labels run from minus this to this
CLASS_SCORES: Mapping[Label, float] = {"negative": -2.0, "neutral": 0.0, "positive": 2.0}
_USUAL_SCALES = (2, 3)  # a file whose labels reach either is taken to be on ±3
_MOST_CLASSES_SHOWN = 8
_MOST_CODES = 5
_VERY_RARE = 0.02
_RARE = 0.05  # the share of rows within which one odd value is a code for "missing"


@dataclass(frozen=True)
class LabelMapping:
    """What --labels says: the two ends of a scale, or a score for each class."""

    text: str
    ends: tuple[float, float] | None = None  # the most negative, and the most positive
    classes: Mapping[Label, float] | None = None

    @classmethod
    def parse(cls, text: str) -> LabelMapping:
        first, _, last = map(as_label, text.partition(".."))
        if isinstance(first, float) and isinstance(last, float) and 0 < abs(last - first) < math.inf:
            return cls(text, ends=(first, last))
        classes: dict[Label, float] = {}
        for entry in text.split(","):
            label, _, meaning = map(as_label, entry.rpartition("="))
            score = CLASS_SCORES.get(meaning) if isinstance(meaning, str) else meaning
            if label is None or label in classes or score is None or not abs(score) <= SCALE:
                raise MsaError(
                    f"Cannot read --labels {text}. Give the worst and the best label, as in --labels 1..5, or each "
                    "class once, as in --labels 0=negative,1=neutral,2=positive. A class may also be a score within ±3."
                )
            classes[label] = score
        return cls(text, classes=classes)

    def score_of(self, label: Label) -> float | None:
        """None for a label that does not fit."""
        if self.classes is not None:
            return self.classes.get(label)
        assert self.ends
        worst, best = self.ends
        if isinstance(label, str):
            return None
        share = (label - worst) / (best - worst)
        return SCALE * (2 * share - 1) if -1e-6 <= share <= 1 + 1e-6 else None  # float32 rounds an end such as 0.8


@dataclass(frozen=True)
class Labelled:
    """Files whose labels are scores on one scale."""

    files: list[Utterances]
    scale: float
    mapping: str | None  # if it applied to any file


@dataclass(frozen=True)
class _Reading:
    file: Utterances
    reach: int | None  # its labels lie within ± this; None if it has none
    is_mapped: bool = False


def for_training(files: Sequence[Utterances], mapping: LabelMapping | None = None) -> Labelled:
    """A test split has no say in what labels mean, as it has none in anything that training does."""
    readings = [
        _read(file, [item for item in file if item.split != "test"] or file.items, mapping, is_alone=len(files) == 1)
        for file in files
    ]
    reaches = {reading.reach: reading.file.source for reading in readings if reading.reach}
    narrowest, widest = min(reaches, default=1), max(reaches, default=1)
    if not same_scale(narrowest, widest):
        odd, other = (widest, narrowest) if narrowest in _USUAL_SCALES else (narrowest, widest)
        raise MsaError(
            f"The labels of {reaches[odd]} lie within ±{odd}, but those of {reaches[other]} within ±{other}, so they "
            f"cannot train together as they are. Bring the first onto ±3 with --labels -{odd}..{odd}"
        )
    is_used = any(reading.is_mapped for reading in readings)
    if mapping and not is_used:
        log.info("--labels %s is not needed: the labels are centred on zero already", mapping.text)
    return Labelled(
        [reading.file for reading in readings], float(widest), mapping.text if mapping and is_used else None
    )


def for_model(file: Utterances, trained: TrainedOn, mapping: LabelMapping | None = None) -> Utterances:
    """The file with its labels on a model's scale. With no `mapping`, the one that it was trained with is tried."""
    is_remembered, scale = mapping is None, round(trained.label_scale)
    if mapping is None and trained.label_mapping:
        mapping = LabelMapping.parse(trained.label_mapping)
    reading = _read(file, file.items, mapping, is_alone=not is_remembered, is_remembered=is_remembered, scale=scale)
    reach = reading.reach
    if reach is None or same_scale(reach, scale):
        return reading.file
    if reading.is_mapped or any(isinstance(item.label, str) for item in file):
        return _with_scores(
            reading.file, {label: float(label) * scale / SCALE for label in _counted(reading.file.items)}
        )
    otherwise = f", or {_as_they_are(scale)} if they are on the model's scale" if reach < scale else ""
    raise MsaError(
        f"The labels of {file.source} lie within ±{reach}, but the model scores on ±{scale}. "
        f"Say which scale they have: --labels -{reach}..{reach}{otherwise}."
    )


def for_conversion(file: Utterances, mapping: LabelMapping | None) -> Utterances:
    """With no mapping, labels stay as they are, but for class words that will still be understood as numbers."""
    if mapping:
        return _read(file, file.items, mapping, is_alone=True).file
    labels = _counted(file.items).keys()
    return _with_scores(file, CLASS_SCORES) if {"negative", "positive"} <= labels <= CLASS_SCORES.keys() else file


def same_scale(first: int, second: int) -> bool:
    return (
        first == second
        or {first, second} == set(_USUAL_SCALES)
        or max(SCALE, max(first, second) / 2) < min(first, second)
    )


def _read(
    file: Utterances,
    judged: Sequence[Utterance],
    mapping: LabelMapping | None,
    is_alone: bool,
    is_remembered: bool = False,
    scale: int = round(SCALE),
) -> _Reading:
    counts = _counted(judged)
    if not counts:
        return _Reading(file, None)
    if counts.keys() <= CLASS_SCORES.keys() and not (mapping and _fits(mapping, counts)):
        return _Reading(_with_scores(file, CLASS_SCORES), round(SCALE))
    numbers = [label for label in counts if not isinstance(label, str)]
    is_centred = len(numbers) == len(counts) and min(numbers) < 0 < max(numbers)
    reach = math.ceil(max(map(abs, numbers), default=0))
    if mapping and _fits(mapping, counts):
        if not is_centred or _is_meant_for(mapping, reach, is_alone, is_remembered):
            scores = {label: mapping.score_of(label) for label in _counted(file.items)}
            log.info("The labels of %s are read as %s", file.source, mapping.text)
            return _Reading(_with_scores(file, scores), round(SCALE), is_mapped=True)
    elif mapping:
        _refuse_misfits(file, judged, counts, mapping, is_centred)
    if strays := _strays(counts):
        raise MsaError(
            f"In {file.source}, {_owners(judged, strays)} a label unlike the rest ({_listed(strays)}). "
            "Correct or remove those rows. If the labels are right, say what they mean with --labels."
        )
    if not is_centred:
        raise _unexplained(file, counts, scale)
    return _Reading(file, reach)


def _counted(items: Sequence[Utterance]) -> Counter[Label]:
    labels = (item.label for item in items if item.label is not None)
    return Counter(label for label in labels if isinstance(label, str) or math.isfinite(label))


def _fits(mapping: LabelMapping, labels: Collection[Label]) -> bool:
    return all(mapping.score_of(label) is not None for label in labels)


def _is_meant_for(mapping: LabelMapping, reach: int, is_alone: bool, is_remembered: bool) -> bool:
    """Whether a centred file that fits is mapped. One on ±3 also fits -5..5, which is meant for another file."""
    if mapping.ends is None or is_alone or reach > SCALE or reach == math.ceil(max(map(abs, mapping.ends))):
        return True
    return reach not in _USUAL_SCALES and not is_remembered


def _refuse_misfits(
    file: Utterances, judged: Sequence[Utterance], counts: Counter[Label], mapping: LabelMapping, is_centred: bool
) -> None:
    """A centred file is left alone, unless it is centred only by a code such as -1."""
    misfits = [label for label in counts if mapping.score_of(label) is None]
    is_coded = len(misfits) == 1 and counts[misfits[0]] <= _RARE * counts.total()
    if is_coded or not is_centred:
        raise MsaError(
            f"In {file.source}, {_owners(judged, misfits)} a label that does not fit --labels {mapping.text} "
            f"({_listed(misfits)}). Correct or remove those rows, or give the --labels that this file needs."
        )


def _strays(counts: Counter[Label]) -> list[Label]:
    """Labels that are mistakes or codes for "missing", to judge by the others."""
    words = [label for label in counts if isinstance(label, str)]
    numbers = sorted((label for label in counts if not isinstance(label, str)), key=abs)
    if words:
        if sum(counts[word] for word in words) < counts.total() / 2:
            return list(words)
        others = [label for label in counts if label not in CLASS_SCORES]
        return others if sum(counts[label] for label in others) <= _RARE * counts.total() else []

    def share(labels: Sequence[float]) -> float:
        return sum(counts[label] for label in labels) / counts.total()

    for count in range(min(_MOST_CODES, len(numbers) - 2), 0, -1):
        rest, far = numbers[:-count], numbers[-count:]
        if abs(far[0]) > max(SCALE, 2 * abs(rest[-1])) and (share(far) < 0.5 or abs(far[0]) > 10 * abs(rest[-1]) > 0):
            return list(far)
    # Stars or classes with -1 or -9 for "none" would pass for centred.
    below, highest = [label for label in numbers if label < 0], max(numbers)
    if not below or len(numbers) - len(below) < 2:
        return []
    if len(below) == 1 and len(numbers) > 3 and highest > SCALE:
        return list(below)
    looks_like_codes = all(label == round(label) for label in numbers) and (below == [-1] or -below[0] > highest)
    return list(below) if looks_like_codes and (share(below) <= _VERY_RARE or -below[0] > SCALE) else []


def _unexplained(file: Utterances, counts: Counter[Label], scale: int) -> MsaError:
    numbers = sorted(label for label in counts if not isinstance(label, str))
    if len(numbers) < len(counts):
        shown = [label for label, _ in counts.most_common(_MOST_CLASSES_SHOWN)]
        option = ",".join(f"{_typed(label)}={label if label in CLASS_SCORES else '?'}" for label in shown)
        return MsaError(
            f"The labels of {file.source} ({_listed(list(counts))}) are not numbers, nor positive, neutral and "
            f"negative. Say what they mean, with one of those three words for each ?: --labels '{option}'"
        )
    low, high = math.floor(numbers[0]), math.ceil(numbers[-1])
    options = [f"--labels {low}..{high} from the worst to the best"] if low < high else []
    if len(numbers) in (2, 3):
        names = ["negative", "neutral", "positive"] if len(numbers) == 3 else ["negative", "positive"]
        classes = ",".join(f"{number:g}={name}" for number, name in zip(numbers, names, strict=True))
        options.insert(0, f"--labels {classes} for classes (in the order that is true of your file)")
    if max(-low, high) <= max(scale, SCALE if scale in _USUAL_SCALES else 0):
        options.append(f"{_as_they_are(scale)} if they are scores already")
    return MsaError(
        f"The labels of {file.source} run from {numbers[0]:g} to {numbers[-1]:g}, but scores have 0 for neutral, with "
        f"negative below it. Say what they mean: {', or '.join(options) or '--labels WORST..BEST'}. "
        "Under make, use LABELS=."
    )


def _as_they_are(scale: int) -> str:
    """The option that leaves labels unchanged for a model with this scale."""
    end = round(SCALE) if scale in _USUAL_SCALES else scale
    return f"--labels -{end}..{end}"


def _with_scores(file: Utterances, scores: Mapping[Label, float | None]) -> Utterances:
    return file.with_items(item if item.label is None else replace(item, label=scores.get(item.label)) for item in file)


def _owners(items: Sequence[Utterance], labels: Collection[Label]) -> str:
    wanted = set(labels)
    ids = [item.id for item in items if item.label in wanted]
    return f"utterance {ids[0]} has" if len(ids) == 1 else f"utterances {some_of(ids)} have"


def _listed(labels: Sequence[Label]) -> str:
    return some_of([_typed(label) for label in labels], _MOST_CLASSES_SHOWN)


def _typed(label: Label) -> str:
    return label[:40] if isinstance(label, str) else f"{label:g}"
