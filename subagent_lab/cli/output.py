"""Printing a frame for a person, a program or a spreadsheet."""

import re
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..text.words import without_controls

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"^(?=\s*[=+\-@]|[\t\r])")


def say(text: str, *, aside: bool = False) -> None:
    """Print text that may hold a user's or a model's words, without letting them drive the terminal."""
    print(without_controls(text), file=sys.stderr if aside else sys.stdout)


def show(
    frame: "pd.DataFrame",
    *,
    json: bool,
    csv: bool,
    columns: dict[str, str] | None = None,
    before: Iterable[str] = (),
    after: Iterable[str] = (),
) -> None:
    """A table between lines of text. `columns` picks and titles what a person sees.

    With `json` or `csv`, standard output holds every column, and the text goes to standard error.
    """
    from ..text.as_text import as_text  # here, so that a command that only says a line starts sooner
    from ..text.document import frame_table

    for line in before:
        say(line, aside=json or csv)
    if json:
        print(frame.to_json(orient="records", date_format="iso", double_precision=12, indent=1))
    elif csv:
        inert = frame.map(lambda cell: _FORMULA.sub("'", cell) if isinstance(cell, str) else cell)
        print(inert.to_csv(index=False, lineterminator="\n"), end="")
    else:
        print(as_text(frame_table(frame, columns), width=None))  # a row is one line, for grep
    for line in after:
        say(line, aside=json or csv)
