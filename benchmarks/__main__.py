"""python -m benchmarks: train what is missing, compare the engines, and write JSON, tables and a plot."""

import json
import os
import re
import sys
from itertools import product
from pathlib import Path
from typing import Any

import click
import onnxruntime
import torch

from benchmarks import commands, languages, matrix_peak, media, tables
from benchmarks.cases import prepare_case
from benchmarks.compare import compare
from benchmarks.engines import ENGINES, OURS
from benchmarks.training import epoch_seconds
from msa_export.make_export import RUNS, run_name
from msa_runtime import read
from msa_runtime.cli.command import Command
from msa_runtime.engines.cores import usable_cores
from msa_runtime.engines.cuda import PROVIDER
from msa_train.data.sample import synthetic_sample
from msa_train.data.splits import training_splits
from msa_train.run import Run
from msa_train.training.fit import fit

_MODELS = ("gfmam", "tmmda")
_REAL_DATA = Path(os.environ.get("MSA_TEST_DATA", "../shared/data"))
_MOSI, _VIDEO = _REAL_DATA / "mosi/utterances.npz", _REAL_DATA / "clips/0h-zjBukYpk_2.mp4"


@click.command(cls=Command)
@click.option("--data", type=Path, help="[default: MOSI from $MSA_TEST_DATA, else the synthetic sample]")
@click.option("--quick", is_flag=True, help="GFMAM edge only, and smaller inputs.")
@click.option("--model", "models", type=click.Choice(_MODELS), multiple=True, default=_MODELS, help="Repeatable.")
@click.option("--distilled", type=Path, multiple=True, help="Repeatable: a run to set against the peers on paper.")
@click.option("--engines-only", is_flag=True, help="Leave out the commands, training, large inputs and recordings.")
@click.option("--video", type=Path, help="A short video of someone talking. [default: one from $MSA_TEST_DATA]")
@click.option("--out", type=Path, default="build/bench", show_default=True)
def main(
    data: Path | None,
    quick: bool,
    models: tuple[str, ...],
    distilled: tuple[Path, ...],
    engines_only: bool,
    video: Path | None,
    out: Path,
) -> None:
    if data is None and _MOSI.exists():
        data = _MOSI
    files = [data] if data else []
    source = read(files[0]) if files else synthetic_sample()
    splits = training_splits([source])
    train, test = splits.train, splits.test
    threads, has_cuda = usable_cores(), torch.cuda.is_available() and PROVIDER in onnxruntime.get_available_providers()
    engines = [
        name
        for name, engine in ENGINES.items()
        if (has_cuda or not engine.needs_cuda) and not (quick and engine.slow_to_start)
    ]

    cases = []
    for preset, model in [("edge", "gfmam")] if quick else product(("edge", "paper"), models):
        run = fit(model, [source], RUNS / run_name(model, files, preset, ""), preset)
        cases.append(prepare_case(f"{model} {preset}", run, test, out))
    largest = next((case for case in cases if case.name.endswith("paper")), cases[0])
    students = [prepare_case(run.name, Run.open(run), test, out, with_peers=False) for run in distilled]

    measured: dict[str, dict[str, Any]] = {}
    for case in cases:
        print(f"Timing {case.name}", file=sys.stderr)
        is_large = case.name.endswith("paper")
        # The students take their turns among the peers that they are set against.
        beside = students if case is largest else []
        entries = [(case, name) for name in engines] + [(student, OURS) for student in beside]
        rows = compare(entries, threads, rounds=4 if is_large or quick else 9)
        for timed in (case, *beside):
            own = [row for row in rows if row["case"] == timed.name]
            rate = next(row["bulk_per_s"] for row in own if row["engine"] == OURS)
            matrix = matrix_peak.matrix_share(timed, rate, threads)
            measured[timed.name] = {"engines": own, "against": case.name, "matrix": matrix}
            if not engines_only:
                measured[timed.name] |= {"export_s": timed.export_seconds, "command_line": commands.command_line(timed)}
        if not engines_only:
            measured[case.name]["epoch"] = epoch_seconds(case.run, train, share=5 if is_large else 1)

    modalities = ", ".join(["text", *test.widths])
    origin = Path(*files[0].parts[-2:]) if files else source.source
    results: dict[str, Any] = {
        "machine": _machine(threads),
        "data": f"The {len(test)} test utterances of {origin} ({modalities}).",
        "cases": measured,
        "languages": {case.name: languages.other_languages(case, threads) for case in (cases[0], *students)},
    }
    if not engines_only:
        results["scaling"] = commands.scaling(cases[0], test, [2_000, 20_000, 200_000][: 2 if quick else 3])
        results["soak"] = commands.soak(cases[0], 10_000 if quick else 100_000, threads)
    if video or (_VIDEO.exists() and not quick and not engines_only):
        minutes, folders = ([6], (50,)) if quick else ([6, 60], (50, 500))
        results["recordings"] = media.recordings(video or _VIDEO, threads, minutes, folders)
    (out / "results.json").write_text(json.dumps(results, indent=1))
    (out / "results.md").write_text(markdown := tables.markdown(results), encoding="utf-8")
    tables.plot(results, out / "accuracy-latency.png")
    print(markdown)
    print(f"Wrote results.json, results.md and accuracy-latency.png in {out}", file=sys.stderr)


def _machine(threads: int) -> str:
    cpu = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", cpu)
    features = " and ".join(
        f"{'with' if flag in cpu else 'without'} {label}" for flag, label in (("vnni", "VNNI"), ("bf16", "bf16"))
    )
    versions = f"ONNX Runtime {onnxruntime.__version__}, PyTorch {torch.__version__}"
    return f"{threads} threads of {name[1] if name else 'an unnamed processor'}, {features}; {versions}."


main(prog_name="python -m benchmarks")
