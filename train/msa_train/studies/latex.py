"""A table as LaTeX, to be read into a paper with \\input. It needs the booktabs and graphicx packages."""

import re
from collections.abc import Iterable, Sequence

from msa_runtime.present.tables import on_one_line
from msa_runtime.scoring.records import Record

_ESCAPES = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": ""}
    | {"[": "{[}", "*": "{*}"}  # first in a row, either would be read as an option of the line break before it
    | {mark: f"${mark}$" for mark in "<>|"}
    | {"±": r"$\pm$", "−": "$-$", "×": r"$\times$", "→": r"$\rightarrow$", "Δ": r"$\Delta$"}
    | {"α": r"$\alpha$", "β": r"$\beta$", "ρ": r"$\rho$"}
)
_MINUS = re.compile(r"(?<![\w-])-(?=\d)")


def latex_table(records: Sequence[Record], caption: str) -> str:
    headings = list(records[0])
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table*}",
        r"\centering",
        rf"\caption{{{_escaped(caption)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",  # it only ever shrinks
        rf"\begin{{tabular}}{{l{'r' * (len(headings) - 1)}}}",
        r"\toprule",
        _row(headings),
        r"\midrule",
        *(_row(record.values()) for record in records),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _row(cells: Iterable[object]) -> str:
    return " & ".join(_escaped(str(cell)) for cell in cells) + r" \\"


def _escaped(text: str) -> str:
    return _MINUS.sub("−", on_one_line(text)).translate(_ESCAPES)
