"""`msa-run predict` on one table in each format, small and large: python -m benchmarks.formats BUNDLE DATA"""

import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.processes import msa_run, seconds_of
from msa_runtime import Utterances, read
from msa_runtime.present.tables import markdown_table

_SAVERS: dict[str, Callable[[Any, Path], None]] = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "utf-16.tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False, encoding="utf-16"),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
}


def table_formats(bundle: Path, source: Utterances, counts: Sequence[int]) -> str:
    """The source's utterances over and over, with an id, a label and a column that plays no role."""
    rows = []
    for count in counts:
        items = [source.items[index % len(source)] for index in range(count)]
        columns = {"Review": [item.text for item in items], "Rating": [item.label for item in items]}
        frame = pd.DataFrame({"id": range(count), **columns, "Shop": "North"})
        for name, save in _SAVERS.items():
            with tempfile.TemporaryDirectory() as folder:
                save(frame, path := Path(folder, f"table.{name}"))
                options = ["--bundle", bundle, "--without", "audio", "--without", "visual", "--device", "cpu"]
                command = msa_run("predict", path, *options, "-o", Path(folder, "out.csv"))
                reading = seconds_of(partial(read, path))
            rows.append(
                {
                    "Format": name,
                    "Rows": f"{count:,}",
                    "Seconds": f"{command['seconds']:.1f}",
                    "Reading": f"{reading / command['seconds']:.1%}",
                    "Peak MB": f"{command['peak_mb']:.0f}",
                }
            )
    return markdown_table(rows)


if __name__ == "__main__":
    print(table_formats(Path(sys.argv[1]), read(sys.argv[2]), [20_000, 200_000]))
