"""The benchmark's results as tables, and as a plot of accuracy against latency."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

from benchmarks.engines import FIELD, OURS
from msa_runtime.present.tables import markdown_table

Row = dict[str, Any]

_COLUMNS = {
    "Engine": "{engine}",
    "Bulk /s": "{bulk_per_s:.0f}",
    "Short /s": "{short_per_s:.0f}",
    "Long /s": "{long_per_s:.0f}",
    "p50 ms": "{p50_ms:.2f}",
    "p99 ms": "{p99_ms:.1f}",
    "Drift": "{drift:.3f}",
    "Batch": "{batch:.3f}",
    "MAE": "{mae:.3f}",
    "Cold start s": "{cold_start_s:.2f}",
    "Memory MB": "{peak_mb:.0f}",
    "Disk MB": "{disk_mb:.0f}",
}
_RIVALS: dict[str, Callable[[Row], bool]] = {
    "Optimum's fastest faithful": lambda row: row["family"] == "Optimum" and row["faithful"],
    "Fastest faithful peer": lambda row: row["faithful"],
    "Fastest peer": lambda row: True,
    FIELD: lambda row: row["engine"] == FIELD,
}
_COLOURS = {"msa-onnx": "#d62728", "PyTorch": "#7f7f7f", "Optimum": "#1f77b4", "OpenVINO": "#2ca02c"}


def markdown(results: dict[str, Any]) -> str:
    cases: dict[str, Row] = results["cases"]
    sections = {"How many times as fast, in throughput / in latency": _ratios(cases)}
    for name, case in cases.items():
        sections[name] = [
            {heading: form.format(**row) for heading, form in _COLUMNS.items()}
            | {"Faithful": "yes" if row["faithful"] else "no"}
            for row in case["engines"]
        ]
    sections["Share of the int8 matrix peak"] = [
        {name: "{share:.0%} of {peak_tmacs:.2f} TMAC/s".format(**case["matrix"]) for name, case in cases.items()}
    ]
    sections["In each language"] = [
        {"Model": name} | {what: f"{value:.2f}" if value < 100 else f"{value:.0f}" for what, value in figures.items()}
        for name, figures in results["languages"].items()
    ]
    if "scaling" in results:
        sections |= _command_sections(results)
    if recordings := results.get("recordings"):
        sections |= recording_sections(recordings)
    return f"{results['machine']}\n\n{results['data']}\n\n{titled_tables(sections)}\n"


def _command_sections(results: dict[str, Any]) -> dict[str, list[Row]]:
    commands = [
        {
            "Model": name,
            "`predict`, one utterance": "{one_s:.2f} s, {one_peak_mb:.0f} MB".format(**case["command_line"]),
            "`predict`, test split": "{bulk_s:.2f} s, {bulk_peak_mb:.0f} MB".format(**case["command_line"]),
            "Export": f"{case['export_s']:.0f} s",
            "Epoch": f"{case['epoch']['ours_s']:.1f} s" if "epoch" in case else "",
            "Plain epoch": "{plain_s:.0f} s ({ratio:.1f}×)".format(**epoch, ratio=epoch["plain_s"] / epoch["ours_s"])
            if (epoch := case.get("epoch"))
            else "",
        }
        for name, case in results["cases"].items()
    ]
    scaling = [
        {
            "Utterances": f"{row['utterances']:,}",
            "Seconds": f"{row['seconds']:.2f}",
            "Peak MB, input included": f"{row['peak_mb']:.0f}",
            "Working MB": f"{row['working_mb']:.1f}",
            "Reading and encoding": f"{row['reading_and_encoding_share']:.1%}",
        }
        for row in results["scaling"]
    ]
    calls, growth = results["soak"]["calls"], results["soak"]["growth_after_a_tenth_mb"]
    soak = [{"Calls": f"{calls:,}", "MB gained after the first tenth": f"{growth:.1f}"}]
    return {"Commands": commands, "Larger inputs, through `msa-run predict`": scaling, "Soak": soak}


def recording_sections(recordings: dict[str, Any]) -> dict[str, list[Row]]:
    ours = recordings["recognisers"][0]["times_real_time"]
    return {
        "Words and their times, on the conversations": [
            {
                "Recogniser": row["name"],
                "Times real time": f"{row['times_real_time']:.1f}",
                "Ours is faster by": f"{ours / row['times_real_time']:.1f}×",
                "Word errors on the call": f"{row['word_errors']:.1%}",
            }
            for row in recordings["recognisers"]
        ],
        "Words and features, in times real time": [
            {kind: f"{speed:.1f}" for kind, speed in recordings["times_real_time"].items()}
        ],
        "Recordings through `msa-run predict`, from process start to exit": [
            {"Input": row["input"], "Seconds": f"{row['seconds']:.1f}", "Peak MB": f"{row['peak_mb']:.0f}"}
            for row in recordings["commands"]
        ],
    }


def titled_tables(sections: dict[str, list[Row]]) -> str:
    return "\n\n".join(f"### {title}\n\n{markdown_table(rows)}" for title, rows in sections.items())


def _ratios(cases: dict[str, Row]) -> list[Row]:
    ratios = []
    for name, case in cases.items():
        ours = next(row for row in case["engines"] if row["engine"] == OURS)
        rivals = cases[case["against"]]["engines"]
        record = {"Model": name + (f", against peers on {case['against']}" if case["against"] != name else "")}
        for heading, counts in _RIVALS.items():
            peers = [row for row in rivals if row["family"] != "msa-onnx" and row["device"] == "cpu" and counts(row)]
            throughput = ours["bulk_per_s"] / max(row["bulk_per_s"] for row in peers)
            record[heading] = f"{throughput:.2f} / {min(row['p50_ms'] for row in peers) / ours['p50_ms']:.2f}"
        ratios.append(record)
    return ratios


def plot(results: dict[str, Any], path: Path) -> None:
    figure = Figure(figsize=(8.5, 4.4), layout="constrained")
    axes = figure.subplots()
    for name, case in results["cases"].items():
        if name.startswith("tmmda"):  # its points would cover GFMAM's
            continue
        for row in (row for row in case["engines"] if row["device"] == "cpu"):
            colour, is_ours = _COLOURS[row["family"]], row["engine"] == OURS
            fill = colour if row["faithful"] else "none"
            axes.scatter(
                row["p50_ms"],
                row["mae"],
                170 if is_ours else 45,
                marker="*" if is_ours else "o",
                facecolors=fill,
                edgecolors=colour,
            )
            if is_ours:
                axes.annotate(name, (row["p50_ms"], row["mae"]), (0, 11), textcoords="offset points", ha="center")
    for family, colour in _COLOURS.items():
        axes.scatter(
            [], [], 110 if family == "msa-onnx" else 45, colour, "*" if family == "msa-onnx" else "o", label=family
        )
    axes.scatter([], [], facecolors="none", edgecolors="black", label="scores not faithful to fp32")
    axes.set(
        xscale="log", xlabel="Median latency for one utterance, ms (log scale)", ylabel="Test MAE (lower is better)"
    )
    axes.set_xticks(
        [tick for tick in (0.2, 0.5, 1, 2, 5, 10, 20, 50) if axes.get_xlim()[0] < tick < axes.get_xlim()[1]]
    )
    axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    axes.margins(0.1, 0.15)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(path, dpi=120)
