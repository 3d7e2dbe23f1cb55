"""Running a study. Every run and every set of scores is kept, so a study resumes, and studies share their runs."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from msa_runtime.data.labels import LabelMapping
from msa_runtime.data.utterances import Floats, Utterances, combine
from msa_runtime.errors import MsaError
from msa_runtime.files import whole_file
from msa_runtime.present.tables import markdown_table
from msa_runtime.scoring.records import Record
from msa_train.data.splits import training_splits
from msa_train.registry import model_named, settings_for
from msa_train.run import Run, any_divided_by_row_order
from msa_train.scoring import kept_scores
from msa_train.studies.grids import STUDIES, Row
from msa_train.studies.latex import latex_table
from msa_train.studies.summary import write_summary
from msa_train.studies.tmmda_views import VIEWS
from msa_train.training.fit import fit
from msa_train.training.hardware import torch_device

log = logging.getLogger(__name__)


def run_study(
    name: str,
    data: list[Utterances],
    out: Path,
    seeds: int = 3,
    preset: str = "edge",
    overrides: Mapping[str, Any] | None = None,
    device: str = "auto",
    mapping: LabelMapping | None = None,
    trackers: Sequence[str] = (),
) -> str:
    """Write NAME.md, NAME.tex, NAME.csv and NAME.png in `out`, and return the Markdown."""
    if name not in STUDIES:
        raise MsaError(f"There is no study '{name}'. Choose one of: {', '.join(STUDIES)}.")
    study, overrides = STUDIES[name](combine(data)), dict(overrides or {})
    preset, first_seed = study.preset or preset, int(overrides.pop("seed", 0))
    # A mistake must show now, not after hours of training.
    splits = training_splits(data, mapping, any_divided_by_row_order(out.glob("runs/*")))
    held_out = splits.test if study.split == "test" else splits.valid
    if not held_out:
        raise MsaError(f"{held_out.source} has no 'test' split, which this study needs. Mark some rows as 'test'.")
    held_out.labels()
    known = {key for row in study.rows for key in model_named(row.model).settings_type.__struct_fields__}
    plans = [
        [_overrides_for(row, overrides, known, seed) for seed in range(first_seed, first_seed + seeds)]
        for row in study.rows
    ]
    folders = [
        [out / "runs" / _run_name(row.model, preset, chosen) for chosen in plan]
        for row, plan in zip(study.rows, plans, strict=True)
    ]

    runs: list[list[Run]] = [[] for _ in study.rows]
    for place in range(seeds):
        for index, row in enumerate(study.rows):
            log.info("%s: %s, seed %d", study.title, row.label, first_seed + place)
            folder, chosen = folders[index][place], plans[index][place]
            runs[index].append(fit(row.model, splits, folder, preset, chosen, device, trackers=trackers))

    # Every row is compared on the same utterances: those that all of them can read.
    for by_seed in runs:
        encoder = by_seed[0].encoder
        held_out = held_out.where(encoder.can_read(item) for item in encoder.encode(held_out))

    caption = (
        f"{held_out.source}, {study.split} split ({len(held_out)} utterances). "
        f"Modalities: {', '.join(['text', *held_out.widths])}. "
        f"Preset `{preset}`, {seeds} {'seeds' if seeds > 1 else 'seed'}"
        f"{''.join(f', {key}={value}' for key, value in overrides.items())}. {study.note}"
    )
    body: str | Sequence[Record]
    if name in VIEWS:
        body = VIEWS[name](runs[0], held_out, out / name)
    else:
        scores = [
            np.stack([_scores(run, row, held_out, device) for run in by_seed])
            for row, by_seed in zip(study.rows, runs, strict=True)
        ]
        body = write_summary(study, scores, held_out.labels(), splits.label_scale, out / name)
    if not isinstance(body, str):  # a table, and not a picture
        _write(out / f"{name}.tex", latex_table(body, f"{study.title}. {caption.strip()}"))
        body = markdown_table(body)
    markdown = f"## {study.title}\n\n{caption.strip()}\n\n{body}\n"
    _write(out / f"{name}.md", markdown)
    return markdown


def _write(path: Path, text: str) -> None:
    with whole_file(path) as draft:
        draft.write_text(text, encoding="utf-8")


def _overrides_for(row: Row, overrides: Mapping[str, Any], known: set[str], seed: int) -> dict[str, Any]:
    """A setting of one model is passed over for the others. One that no model has is left in, to be refused."""
    own = model_named(row.model).settings_type.__struct_fields__
    return {key: value for key, value in overrides.items() if key in own or key not in known} | {
        **row.settings,
        "seed": seed,
    }


def _run_name(model: str, preset: str, overrides: Mapping[str, Any]) -> str:
    settings = settings_for(model, preset, overrides)
    recipe = msgspec.json.encode(msgspec.structs.replace(settings, seed=0))
    return f"{model}-{hashlib.sha256(recipe).hexdigest()[:8]}-seed{settings.seed}"


def _scores(run: Run, row: Row, utterances: Utterances, device: str) -> Floats:
    return kept_scores(run, _with_noise(utterances, row.noise, run), row.without, torch_device(device))


def _with_noise(utterances: Utterances, noise: float, run: Run) -> Utterances:
    rng = np.random.default_rng(run.record.settings["seed"])
    spreads: dict[str, Floats] = {
        name: noise * feature.moments[1] for name, feature in run.record.inputs.features.items()
    }

    def noisy(features: Mapping[str, Floats]) -> dict[str, Floats]:
        return {
            name: rows + spreads.get(name, 0) * rng.standard_normal(rows.shape, np.float32)
            for name, rows in features.items()
        }

    return utterances.with_items(replace(item, features=noisy(item.features)) for item in utterances)
