"""A document as plain text, for a terminal."""

import math
import textwrap
from collections.abc import Iterable

from .document import Block, Code, Document, KeyFigures, Notes, Points, Section, Step, Table, Text
from .words import without_controls

WIDTH = 100
_GAP = "  "


def as_text(block: Block, width: int | None = WIDTH) -> str:
    """With `width=None`, no line is wrapped and no table is split."""
    return _render(block.map_text(without_controls), width)


def _render(block: Block, width: int | None, indent: str = "") -> str:
    match block:
        case Document(blocks, title) | Section(title, blocks) if blocks:
            return _join("\n\n", [_wrap(title, width), *(_render(inner, width) for inner in blocks)])
        case Step(title, blocks):
            return _join("\n", [title, *(_render(inner, width, "   ") for inner in blocks)])
        case Code(text):
            return textwrap.indent(text, f"{indent}  ")
        case Text(text):
            return _wrap(text, width, indent)
        case Points(items):
            return _join("\n", (_wrap(item, width, f"{indent}- ") for item in items))
        case KeyFigures(figures):
            return _render(Points([f"{one.label}: {one.value} ({one.basis})" for one in figures]), width)
        case Notes(notes):
            size = max((len(topic + _GAP) for topic, _ in notes), default=0)
            return _join("\n", (_wrap(text, width, indent + topic.ljust(size)) for topic, text in notes))
        case Table(title=title, caption=caption):
            return _join("\n", [title, _table(block.with_details_as_column(), width), _wrap(caption, width)])
    return ""


def _join(gap: str, parts: Iterable[str]) -> str:
    return gap.join(filter(None, parts))


def _wrap(text: str, width: int | None, opening: str = "") -> str:
    if not width:
        return text and opening + text
    return textwrap.fill(
        text,
        width,
        initial_indent=opening,
        subsequent_indent=" " * len(opening),
        break_on_hyphens=False,
        break_long_words=False,
    )


def _table(table: Table, width: int | None) -> str:
    """Figures are never cut: a table that is too wide goes on below, and a very long name is wrapped."""
    names = [(textwrap.wrap(row[0], width // 3) or [""]) if width else row[:1] for row in table.rows]
    rows = []
    for (*above, name), row in zip(names, table.rows, strict=True):
        rows += [*([line] + [""] * len(row[1:]) for line in above), [name, *row[1:]]]
    first, *others = (
        _column(title, [row[place] for row in rows], place in table.left, bool(width and place))
        for place, title in enumerate(table.head)
    )
    return _side_by_side(first, others, width)


def _column(title: str, cells: list[str], is_left: bool, may_break: bool) -> list[str]:
    """Lines of one width: a title of two lines, a rule and the cells."""
    is_long = may_break and len(title) > max(map(len, cells), default=0)
    above, _, below = title.rpartition(" ") if is_long else ("", "", title)
    size = max(map(len, [above, below, *cells]))
    return [line.ljust(size) if is_left else line.rjust(size) for line in (above, below, "-" * size, *cells)]


def _side_by_side(first: list[str], others: list[list[str]], width: int | None) -> str:
    if width and len(others) > 1 and len(first[0]) + sum(len(_GAP + one[0]) for one in others) > width:
        half = math.ceil(len(others) / 2)
        return "\n\n".join(_side_by_side(first, part, width) for part in (others[:half], others[half:]))
    above, *lines = (_GAP.join(cells).rstrip() for cells in zip(first, *others, strict=True))
    return "\n".join([above, *lines] if above else lines)
