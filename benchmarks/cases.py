"""A case is one trained model, with everything that each engine needs to run it."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.engines import QUIET_ENVIRONMENT
from benchmarks.processes import PEERS_PYTHON, seconds_of
from benchmarks.workloads import FIELD_LENGTH, TURNS, Workloads
from msa_export.export import export
from msa_runtime import Utterances, read
from msa_runtime.data.readers.npz_writer import write_npz
from msa_runtime.files import sha256_of
from msa_train.run import CALIBRATION, WEIGHTS, Run

_SINGLES = 100  # utterances that are scored one at a time, in each round
_SAMPLE = 128  # utterances on which peers are calibrated and tuned
_LONG = 24  # there are few long utterances


@dataclass(frozen=True)
class Case:
    name: str
    run: Run
    folder: Path
    test: Utterances
    export_seconds: float


def prepare_case(name: str, run: Run, test: Utterances, out: Path, with_peers: bool = True) -> Case:
    """The bundle and the peers' models are kept for the next time. Delete `out` after changing the exporter."""
    folder = out / f"{name.replace(' ', '-')}-{sha256_of(run.folder / WEIGHTS)[:8]}"
    if not (timing := folder / "export-seconds").exists():
        timing.write_text(str(seconds_of(lambda: export(run, folder / "bundle"))))
    (folder / "run").unlink(missing_ok=True)
    (folder / "run").symlink_to(run.folder.resolve())
    write_npz(test, folder / "utterances.npz")
    _workloads(run, test).save(folder)
    if with_peers and not (folder / "peers-ready").exists():
        with (folder / "peers.log").open("w") as log:
            command = [PEERS_PYTHON, "-m", "benchmarks.prepare_peers", folder]
            if subprocess.run(command, stdout=log, stderr=log, env=QUIET_ENVIRONMENT).returncode:
                raise RuntimeError(f"The peers' models could not be made; see {log.name}")
    return Case(name, run, folder, test, float(timing.read_text()))


def _workloads(run: Run, test: Utterances) -> Workloads:
    items, calibration = run.encoder.encode(test), run.encoder.encode(read(run.folder / CALIBRATION))[::4][:_SAMPLE]
    by_length = np.argsort([len(item) for item in items], kind="stable").tolist()
    singles = np.linspace(0, len(items) - 1, _SINGLES, dtype=int)
    members = {
        "bulk": list(range(len(items))),
        "singles": singles.tolist(),
        **{turn: part.tolist() for turn, part in zip(TURNS, np.array_split(singles, len(TURNS)), strict=True)},
        "first": [0],
        "short": sorted(by_length[: len(items) // 5]),
        "long": sorted(by_length[-max(_LONG, len(items) // 20) :]),
        "calibration": list(range(len(items), len(items) + len(calibration))),
    }
    return Workloads(run.encoder.collate([*items, *calibration], length=FIELD_LENGTH), members)
