"""How near `msa-run predict` comes to the graph's own rate on new text: python -m benchmarks.bulk BUNDLE TEXT [ROWS]

TEXT has a sentence on each line. If it has too few, they come round again.
"""

import csv
import sys
import tempfile
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import cast

from benchmarks.processes import msa_run, seconds_of
from msa_runtime import Predictor, read
from msa_runtime.data.batching import Batches
from msa_runtime.data.utterances import MODALITIES
from msa_runtime.engines.cpu import CpuEngine
from msa_runtime.present.tables import markdown_table


def share_of_the_graphs_rate(bundle: Path, text: Path, count: int) -> str:
    """The command is timed from start to exit, and from one CSV file to another."""
    with tempfile.TemporaryDirectory() as folder:
        with (table := Path(folder, "rows.csv")).open("w", encoding="utf-8", newline="") as file:
            sentences = islice(cycle(text.read_text(encoding="utf-8").splitlines()), count)
            csv.writer(file).writerows([("id", "text"), *enumerate(sentences)])
        graph = _graph_seconds(bundle, table)
        options = ["--bundle", bundle, "--device", "cpu", "--without", "audio", "--without", "visual"]
        command = msa_run("predict", table, *options, "-o", Path(folder, "out.csv"))
    row = {
        "Rows": f"{count:,}",
        "The graph alone, rows/s": f"{count / graph:,.0f}",
        "The command, rows/s": f"{count / command['seconds']:,.0f}",
        "Share": f"{graph / command['seconds']:.0%}",
        "Peak MB": f"{command['peak_mb']:.0f}",
    }
    return markdown_table([row])


def _graph_seconds(bundle: Path, table: Path) -> float:
    """On every core, with the command's own batches made beforehand."""
    seconds = 0.0
    with Predictor(bundle, device="cpu") as predictor:
        engine = CpuEngine(bundle / predictor.graph.file, predictor.threads)
        for chunk in predictor.encoded_chunks(read(table)):
            ready = list(Batches(predictor.encoder, chunk, CpuEngine.batch_tokens, without=MODALITIES))
            if not seconds:
                engine.run(cast(Batches, ready[: 2 * predictor.threads]))  # loads the graph
            seconds += seconds_of(partial(engine.run, cast(Batches, ready)))
    return seconds


if __name__ == "__main__":
    print(share_of_the_graphs_rate(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 200_000))
