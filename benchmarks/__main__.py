"""python -m benchmarks: train what is missing, compare the engines, and write JSON, tables and a plot."""

import json
import os
import re
import sys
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

_REAL_DATA = Path(os.environ.get("MSA_TEST_DATA", "../shared/data"))
_MOSI, _VIDEO = _REAL_DATA / "mosi/utterances.npz", _REAL_DATA / "clips/0h-zjBukYpk_2.mp4"


@click.command(cls=Command)
@click.option("--data", type=Path, help="[default: MOSI from $MSA_TEST_DATA, else the synthetic sample]")
@click.option("--quick", is_flag=True, help="GFMAM edge only, and smaller inputs.")
@click.option("--distilled", type=Path, help="A distilled run, to set against the peers on GFMAM paper.")
@click.option("--video", type=Path, help="A short video of someone talking. [default: one from $MSA_TEST_DATA]")
@click.option("--out", type=Path, default="build/bench", show_default=True)
def main(data: Path | None, quick: bool, distilled: Path | None, video: Path | None, out: Path) -> None:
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
    for model, preset in [("gfmam", "edge"), ("tmmda", "edge"), ("gfmam", "paper"), ("tmmda", "paper")][
        : 1 if quick else 4
    ]:
        run = fit(model, [source], RUNS / run_name(model, files, preset, ""), preset)
        cases.append(prepare_case(f"{model} {preset}", run, test, out))
    if distilled:
        cases.append(prepare_case("gfmam distilled", Run.open(distilled), test, out, with_peers=False))

    measured: dict[str, dict[str, Any]] = {}
    for case in cases:
        print(f"Timing {case.name}", file=sys.stderr)
        is_student, is_large = case.name.endswith("distilled"), case.name.endswith("paper")
        rows = compare(case, [OURS] if is_student else engines, threads, rounds=4 if is_large or quick else 9)
        rate = next(row["bulk_per_s"] for row in rows if row["engine"] == OURS)
        measured[case.name] = {
            "engines": rows,
            "export_s": case.export_seconds,
            "command_line": commands.command_line(case),
        }
        measured[case.name]["matrix"] = matrix_peak.matrix_share(case, rate, threads)
        if is_student:
            measured[case.name]["against"] = cases[0 if quick else 2].name
        else:
            measured[case.name]["epoch"] = epoch_seconds(case.run, train, share=5 if is_large else 1)

    modalities = ", ".join(["text", *test.widths])
    origin = Path(*files[0].parts[-2:]) if files else source.source
    results: dict[str, Any] = {
        "machine": _machine(threads),
        "data": f"The {len(test)} test utterances of {origin} ({modalities}).",
        "cases": measured,
        "scaling": commands.scaling(cases[0], test, [2_000, 20_000, 200_000][: 2 if quick else 3]),
        "soak": commands.soak(cases[0], 10_000 if quick else 100_000, threads),
        "languages": languages.other_languages(cases[0], threads),
    }
    if video or (_VIDEO.exists() and not quick):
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
