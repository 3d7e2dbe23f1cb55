"""What each study compares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from msa_runtime.data.utterances import MODALITIES, Utterances
from msa_runtime.errors import MsaError
from msa_train.registry import MODELS


@dataclass(frozen=True)
class Row:
    label: str
    model: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    published: str = ""  # MAE / Corr / Acc-2 non0
    without: tuple[str, ...] = ()  # at test time
    noise: float = 0.0  # added at test time, in standard deviations of each feature


@dataclass(frozen=True)
class Study:
    title: str
    rows: list[Row]  # the first is the reference
    split: str = "test"
    preset: str | None = None  # where the study fixes it
    note: str = ""


_TMMDA_FIGURES = "Published figures are on MOSI, with three aligned modalities and COCO-LM."
_RHO = [("rho_lv", "rho_la"), ("rho_vl", "rho_va"), ("rho_al", "rho_av")]


def _comparison(data: Utterances) -> Study:
    rows = [
        Row(name, name, {}, kind.published)
        for name, kind in ({"text": MODELS["text"]} | MODELS).items()
        if kind.reads_text or data.widths.keys() & kind.modalities
    ]
    note = "Published figures are on MOSI, with three aligned modalities, as the GFMAM and TMMDA papers give them."
    return Study("Model comparison", rows, note=note)


def _compensation(data: Utterances) -> Study:
    rows = [
        Row("compensate", "gfmam", {}, "0.651 / 0.835 / 88.2"),
        Row("no compensate", "gfmam", {"beta": 0}, "0.652 / 0.820 / 88.2"),
    ]
    return Study(
        "GFMAM's continuity term (its Table 3)",
        rows,
        note="Published figures are on MOSI, with three aligned modalities and BERT-large.",
    )


def _parts(data: Utterances) -> Study:
    return Study(
        "GFMAM over N (its Figure 4)", [Row(f"N = {parts}", "gfmam", {"parts": parts}) for parts in (1, 2, 3, 4, 6, 8)]
    )


def _ablation(data: Utterances) -> Study:
    rows = [
        Row("TMMDA", "tmmda", {}, "0.593 / 0.870 / 90.4"),
        Row("Transformer (base)", "tmmda", {"ctm": False, "cgan": False}, "0.671 / 0.850 / 88.2"),
        Row("w/o CTM", "tmmda", {"ctm": False}, "0.651 / 0.852 / 89.3"),
        Row("w/o CGAN", "tmmda", {"cgan": False}, "0.698 / 0.851 / 88.6"),
        Row("w/o CME", "tmmda", {"cme": False}, "0.597 / 0.866 / 89.8"),
        Row("w/o JSD", "tmmda", {"jsd_weight": 0}, "0.622 / 0.859 / 89.9"),
    ]
    return Study("TMMDA's modules (its Table 3)", rows, note=_TMMDA_FIGURES)


def _mixup(data: Utterances) -> Study:
    _require_both(data, "mixup")
    accuracies = {
        **{(0.3, 0.7): 90.4, (0.2, 0.8): 90.1, (0.4, 0.6): 90.2, (0.0, 1.0): 88.9, (1.0, 1.0): 88.7, (0.0, 0.0): 88.7},
        **{(0.2, 1.0): 89.5, (0.5, 1.0): 89.5, (0.8, 1.0): 89.6, (0.0, 0.8): 88.9, (0.0, 0.5): 90.0, (0.0, 0.2): 88.6},
        **{(0.2, 0.2): 89.0, (0.5, 0.5): 88.9, (0.8, 0.8): 89.3},
    }
    rows = []
    for (low, high), accuracy in accuracies.items():
        sources = ", ".join(letter for letter, share in zip("LVA", (high - low, low, 1 - high), strict=True) if share)
        settings = {name: value for names in _RHO for name, value in zip(names, (low, high), strict=True)}
        rows.append(Row(f"({sources}) → L, {low} / {high}", "tmmda", settings, f"– / – / {accuracy}"))
    note = f"Rows are named for the text mixup; the other two use the same thresholds. {_TMMDA_FIGURES}"
    return Study("TMMDA's mixup variants (its Table 4)", rows, note=note)


def _low_resource(data: Utterances) -> Study:
    published = {
        "tmmda": ("0.593 / 0.870 / 90.4", "0.628 / 0.861 / 89.6", "0.640 / 0.855 / 89.4"),
        "mag": ("0.624 / 0.857 / 88.7", "0.684 / 0.842 / 87.8", "0.686 / 0.839 / 87.3"),
        "mult": ("0.654 / 0.856 / 88.6", "0.683 / 0.847 / 87.3", "0.698 / 0.843 / 87.0"),
    }
    rows = [
        Row(f"{model}, {share:.0%}", model, {"train_share": share}, figures)
        for model, by_share in published.items()
        for share, figures in zip((1.0, 0.7, 0.5), by_share, strict=True)
    ]
    return Study("Less training data (TMMDA's Table A1)", rows, note=_TMMDA_FIGURES)


def _robustness(data: Utterances) -> Study:
    if not data.widths:
        raise MsaError(f"The study 'robustness' needs audio or visual features, and {data.source} has none.")
    absences = dict.fromkeys([*((name,) for name in data.widths), tuple(data.widths)])
    rows = []
    for model in ("gfmam", "tmmda"):
        rows.append(Row(model, model))
        rows += [Row(f"{model} without {' and '.join(names)}", model, without=names) for names in absences]
        rows += [Row(f"{model}, noise of {noise:g} sd", model, noise=noise) for noise in (1.0, 3.0)]
    return Study("Missing and noisy modalities at test time", rows)


def _search(data: Utterances) -> Study:
    grid = {"learning_rate": (1e-4, 4e-4), "parts": (2, 8), "beta": (0.03, 0.3)}
    rows = [Row("the preset", "gfmam")]
    for values in product(*grid.values()):
        settings = dict(zip(grid, values, strict=True))
        rows.append(Row(" ".join(f"{key}={value}" for key, value in settings.items()), "gfmam", settings))
    return Study("A search over GFMAM's settings", rows, split="valid")


def _reproduce(data: Utterances) -> Study:
    is_mosei = len(data) > 10_000  # MOSI has 2,199 utterances, and MOSEI some 23,000
    if is_mosei:
        rows = [
            Row("GFMAM, BERT-large", "gfmam", {"backbone": "bert-large-uncased"}, "0.517 / 0.786 / 86.9"),
            Row(
                "TMMDA, BERT-base",
                "tmmda",
                {"batch_size": 64, "learning_rate": 1e-4, "new_rate": 1e-4},
                "0.547 / 0.823 / 87.9 (COCO-LM)",
            ),
        ]
    else:
        rows = [
            Row("GFMAM, BERT-base", "gfmam", {}, "0.689 / 0.809 / 86.4"),
            Row("TMMDA, BERT-base", "tmmda", {}, "0.703 / 0.801 / 86.9"),
        ]
    name, visual, count = ("MOSEI", 35, 22_000) if is_mosei else ("MOSI", 47, 2_150)
    per_word = any(len(rows) > 1 for item in data for rows in item.features.values())
    note = f"Published figures are on {name}."
    if data.widths != {"audio": 74, "visual": visual} or not per_word or len(data) < count:
        note += (
            f" These are not the papers' features, which cover all of {name} with 74 COVAREP and {visual} Facet "
            "values for each word, so the figures are not like for like."
        )
    return Study("The papers' settings", rows, preset="paper", note=note)


def _tmmda_alone(title: str) -> Callable[[Utterances], Study]:
    return lambda data: Study(title, [Row("TMMDA", "tmmda")], split="valid")


def _require_both(data: Utterances, name: str) -> None:
    if len(data.widths) < len(MODALITIES):
        found = " ".join(data.widths) or "neither"
        raise MsaError(f"The study '{name}' needs audio and visual features, but {data.source} has {found}.")


STUDIES: dict[str, Callable[[Utterances], Study]] = {
    "comparison": _comparison,
    "compensation": _compensation,
    "parts": _parts,
    "ablation": _ablation,
    "mixup": _mixup,
    "low-resource": _low_resource,
    "robustness": _robustness,
    "search": _search,
    "reproduce": _reproduce,
    "gfmam": lambda data: Study("GFMAM over seeds", [Row("gfmam", "gfmam")]),
    "tsne": _tmmda_alone("TMMDA's text representations (its Figure 4)"),
    "inference": _tmmda_alone("TMMDA's deterministic forms, against the mean of 64 stochastic passes"),
}
