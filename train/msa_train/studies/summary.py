"""A study's table, CSV and plot: means and spreads over seeds, and intervals on differences from the reference."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from msa_runtime.data.utterances import Floats
from msa_runtime.files import whole_file
from msa_runtime.present.tables import write_records
from msa_runtime.scoring.metrics import sentiment_metrics
from msa_runtime.scoring.records import Record
from msa_train.studies.grids import Study

# The metrics that are shown, with their headings and digits.
_SHOWN = {"mae": ("MAE", 3), "corr": ("Corr", 3), "acc2_non0": ("Acc-2 non0", 1), "acc7": ("Acc-7", 1)}
_SHOWN_FOR_SIMS = {"mae": ("MAE", 3), "corr": ("Corr", 3), "acc2": ("Acc-2", 1), "acc5": ("Acc-5", 1)}
_RESAMPLES = 1000


def _shown(scale: float) -> dict[str, tuple[str, int]]:
    return _SHOWN_FOR_SIMS if scale == 1 else _SHOWN


def _figures(scores: Floats, labels: Floats, scale: float) -> NDArray[np.float64]:
    """(seeds, utterances) scores to (seeds, metrics)."""
    by_seed = [sentiment_metrics(row, labels, scale) for row in scores]
    return np.array([[metrics[name] for name in _shown(scale)] for metrics in by_seed], float)


def difference_intervals(scores: Sequence[Floats], labels: Floats, scale: float = 3.0) -> NDArray[np.float64]:
    """95% intervals on each row's mean less the first row's, as (rows, metrics, 2).

    Utterances and seeds are both drawn again, the same ones for every row, since rows share both.
    """
    rng, seeds, count = np.random.default_rng(0), len(scores[0]), len(labels)
    draws = []
    for _ in range(_RESAMPLES):
        utterances, runs = rng.integers(count, size=count), rng.integers(seeds, size=seeds)
        means = np.array([_figures(row[runs][:, utterances], labels[utterances], scale).mean(0) for row in scores])
        draws.append(means - means[0])
    return np.moveaxis(np.quantile(draws, [0.025, 0.975], axis=0), 0, -1)


def write_summary(study: Study, scores: Sequence[Floats], labels: Floats, scale: float, stem: Path) -> list[Record]:
    """Write the CSV and the plot, and return the table that people read."""
    figures = np.array([_figures(row, labels, scale) for row in scores])  # (rows, seeds, metrics)
    seeds = figures.shape[1]
    means, intervals = figures.mean(1), difference_intervals(scores, labels, scale)
    spreads = figures.std(1, ddof=1) if seeds > 1 else np.full_like(means, np.nan)
    records: list[Record] = []
    shown: list[Record] = []
    for index, row in enumerate(study.rows):
        record: dict[str, Any] = {"row": row.label, "model": row.model, "seeds": seeds}
        cells, differences = {"": row.label}, {}
        for place, (name, (heading, digits)) in enumerate(_shown(scale).items()):
            mean, spread, (low, high) = means[index, place], spreads[index, place], intervals[index, place]
            difference = mean - means[0, place]
            values = {
                name: mean,
                f"{name}_sd": spread,
                f"{name}_diff": difference,
                f"{name}_diff_low": low,
                f"{name}_diff_high": high,
            }
            record |= {key: round(float(value), 5) if np.isfinite(value) else None for key, value in values.items()}
            cells[heading] = f"{mean:.{digits}f}"
            if seeds > 1:
                cells[heading] += f" ± {spread:.{digits}f}"
            if name not in ("acc5", "acc7") and len(study.rows) > 1:
                interval = f"{difference:+.{digits}f} [{low:+.{digits}f}, {high:+.{digits}f}]"
                differences[f"Δ {heading}"] = interval if index else "reference"
        published = {"Published MAE / Corr / Acc-2": row.published} if any(row.published for row in study.rows) else {}
        records.append(record)
        shown.append(cells | differences | published)
    write_records(records, list(records[0]), "csv", stem.with_suffix(".csv"))
    _plot(study, figures, intervals, scale, stem.with_suffix(".png"))
    return shown


def _plot(study: Study, figures: NDArray[np.float64], intervals: NDArray[np.float64], scale: float, path: Path) -> None:
    rows = np.arange(len(study.rows))
    figure = Figure(figsize=(11, 1.7 + 0.32 * len(rows)), layout="constrained")
    panels = figure.subplots(1, 3, sharey=True)
    for place, (axes, (heading, _)) in enumerate(zip(panels, _shown(scale).values(), strict=False)):
        reference = figures[0, :, place].mean()
        axes.axvline(reference, color="0.6", linewidth=1, linestyle="--", label="reference row")
        axes.hlines(
            rows,
            *(reference + intervals[:, place].T),
            color="#9ecae1",
            linewidth=5,
            label="95% interval of the difference",
        )
        axes.plot(figures[:, :, place].ravel(), rows.repeat(figures.shape[1]), "|", color="0.25", label="one seed")
        axes.plot(figures[:, :, place].mean(1), rows, "o", color="#08519c", label="mean")
        axes.set_xlabel(f"{heading} ({'lower' if heading == 'MAE' else 'higher'} is better)")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(rows, [row.label for row in study.rows])
    panels[0].set_ylim(len(rows) - 0.5, -0.5)
    figure.suptitle(f"{study.title}, {study.split} split")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    with whole_file(path) as draft:
        figure.savefig(draft, dpi=110)
