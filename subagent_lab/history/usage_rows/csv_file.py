"""A CSV file of usage rows as a frame."""

import io
import re
from pathlib import Path

import pandas as pd

from ...errors import LabError
from ...files import read_text

_MAX_CSV_BYTES = 500_000_000
_MAX_TITLE_ROWS = 20


def read_csv(path: Path) -> pd.DataFrame:
    """Every cell stays text, and rows are numbered as in a spreadsheet."""
    lines = read_text(path, _MAX_CSV_BYTES).split("\n", _MAX_TITLE_ROWS)
    above, separator = _header_place(lines[:_MAX_TITLE_ROWS], path)
    try:
        cells = pd.read_csv(
            io.StringIO("\n".join(lines[above:])),
            sep=separator,
            header=None,  # so that a row with too many cells is an error
            dtype=object,
            skipinitialspace=True,
            skip_blank_lines=False,
        )
    except pd.errors.ParserError as error:
        raise LabError(f"{path} cannot be read as a table: {str(error).strip()}") from None
    cells = cells.set_axis(cells.iloc[0].fillna(""), axis=1).set_axis(cells.index + above + 1)
    return cells.iloc[1:].dropna(how="all")


def _header_place(lines: list[str], path: Path) -> tuple[int, str]:
    """How many lines stand above the header, and its separator."""
    for number, line in enumerate(map(str.lower, lines)):
        separator = max(",;\t|", key=line.count)
        if "model" in line and re.search("token|usage", line) and separator in line:
            return number, separator
    raise LabError(f"{path} has no header row that names a model column and token columns.")
