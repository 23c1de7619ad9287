"""The short table of a paper, as a frame, Markdown or LaTeX."""

import re

import pandas as pd

from ..inputs import one_of
from ..text.as_markdown import as_markdown
from ..text.document import Document, Table, table
from ..text.words import format_signed, format_usd, join_text, percent, short
from .arm_statistics import with_bound
from .document import SCRIPTED, cost_per_success, extent, models_note, pairing_note, rows_with_runs, with_span
from .results import Results

_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[*"}  # at the start of a row, these would be read as options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {'"': r'\texttt{"}', "`": r"\textasciigrave{}"}
)


def paper_table(result: Results, format: str) -> pd.DataFrame | str:
    kind = one_of(format, "format", ("frame", "markdown", "latex"))
    cells = _short_table(result)
    if kind == "markdown":
        return as_markdown(Document([cells]))
    if kind == "latex":
        return _as_latex(cells)
    frame = pd.DataFrame(cells.rows, columns=cells.head).set_index("Arm")
    frame.attrs["caption"] = cells.caption
    return frame


def _short_table(result: Results) -> Table:
    arms = rows_with_runs(result)
    columns = {
        "Arm": [arm["label"] for arm in arms],
        "Runs": [f"{arm['runs']:,}" for arm in arms],
        "Success": [with_span(arm, "success_rate", percent) for arm in arms],
        "Cost": [
            with_bound(arm["cost_bound"], with_span(arm, "cost_usd") or format_usd(arm["cost_usd"]))
            for arm in arms
        ],
        "Cost per success": [cost_per_success(arm, with_span(arm, "cost_per_success_usd")) for arm in arms],
        "Difference in cost": [
            "baseline"
            if arm["label"] == result.baseline
            else with_bound(arm["difference_bound"], with_span(arm, "difference_usd", format_signed))
            or "unknown"
            for arm in arms
        ],
    }
    tasks, _, repeats = extent(result)
    pairing = pairing_note(result)
    caption = join_text(
        result.not_done,
        f"{result.basis.title()} means of a run, over {tasks} and {repeats},",
        f"at {result.provenance['price_source']}.",
        SCRIPTED if result.basis == "emulated" else "",
        result.unchecked,
        models_note(result),
        pairing and f"95% intervals are in brackets. {pairing}",
    )
    return table("", columns, caption)


def _as_latex(cells: Table) -> str:
    def escape(text: str) -> str:
        line = short(text, len(text)).translate(_LATEX)
        return re.sub("-(?=-)", "-{}", line).replace(r"-\$", r"$-$\$")  # no dashes, and a true minus sign

    head, *rows = (" & ".join(map(escape, row)) + r" \\" for row in [cells.head, *cells.rows])
    lines = [
        *(r"\begin{table}", r"\centering\small", rf"\caption{{{escape(cells.caption)}}}"),
        rf"\begin{{tabular}}{{l{'r' * (len(cells.head) - 1)}}}",
        *(r"\hline", head, r"\hline", *rows, r"\hline", r"\end{tabular}", r"\end{table}"),
    ]
    return "\n".join(lines) + "\n"
