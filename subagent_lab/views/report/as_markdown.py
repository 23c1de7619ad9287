"""A document as Markdown, and the pictures that it links to."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from ..style import WIDTH_INCHES, Drawing
from .document import Aside, Block, Code, Document, Picture, Points, Step, Table, Text
from .pictures import rendered

MAX_BARS = 60  # in a picture; the table beside it has every row
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# Inline markup, formulas, what GitHub would make a link or an emoji of, and what starts a list or a rule.
_MARKUP = re.compile(r"[\\`*_\[\]|~$#@{}]|:(?=\S)(?<!\d:)|(?<=www)\.|^[-+=]", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"^(\d+)(?=[.)]( |$))")


def escaped(text: str) -> str:
    return _LIST_NUMBER.sub(r"\1\\", _MARKUP.sub(r"\\\g<0>", text)).translate(_ENTITIES)


def picture_name(content: bytes) -> str:
    """Named by its content, a picture can replace no other file."""
    return f"figure-{hashlib.blake2b(content, digest_size=6).hexdigest()}.png"


class Markdown:
    """`pictures` holds the files that `text` expects in `folder`, by name."""

    def __init__(self, document: Document, folder: str) -> None:
        self._folder = quote(folder)
        self.pictures: dict[str, bytes] = {}
        self.text = "\n\n".join(filter(None, self._document(document))) + "\n"

    def _document(self, document: Document) -> Iterator[str]:
        yield from (
            f"# {escaped(document.title)}",
            escaped(document.scope),
            f"**{escaped(document.finding)}**",
        )
        yield _points(f"{one.label}: {one.value} ({one.basis})" for one in document.figures)
        yield from map(escaped, document.points)
        for section in document.sections:
            yield f"## {escaped(section.title)}"
            for block in section.blocks:
                yield from self._block(block)

    def _block(self, block: Block) -> Iterator[str]:
        match block:
            case Code(text):
                yield f"    {text}"  # unlike a fence, an indent cannot be closed from within
            case Aside(text):
                yield f"*{escaped(text)}*"
            case Text(text):
                yield escaped(text)
            case Points(items):
                yield _points(items)
            case Step(title, blocks):
                yield f"### {escaped(title)}"
                yield from (line for inner in blocks for line in self._block(inner))
            case Picture(title, drawing, caption):
                yield f"### {escaped(title)}"
                yield self._picture(title, drawing._replace(caption=caption), 3.8)
                yield f"*{escaped(caption)}*"
            case Table():
                yield from self._table(block)

    def _table(self, table: Table) -> Iterator[str]:
        yield table.title and f"### {escaped(table.title)}"
        if table.bars and len(table.rows) <= MAX_BARS:
            bars = table.bars.bars._replace(labels=[row[0] for row in table.rows], caption=table.caption)
            height = 1.7 + 0.36 * max(len(table.rows), 2)
            yield self._picture(table.title or table.head[1], table.bars._replace(bars=bars), height)
        rows, sides = [table.head, *table.rows], [":--", *["--:"] * (len(table.head) - 1)]
        if table.details and any(table.details):
            rows = [[*row, detail] for row, detail in zip(rows, ["Detail", *table.details], strict=True)]
            sides.append(":--")
        head, *body = ([escaped(cell) for cell in row] for row in rows)
        yield "\n".join(f"| {' | '.join(row)} |" for row in (head, sides, *body))
        yield f"*{escaped(table.caption)}*"

    def _picture(self, title: str, drawing: Drawing, height_inches: float) -> str:
        content = rendered(drawing, (WIDTH_INCHES, height_inches), "png")
        self.pictures[name := picture_name(content)] = content
        return f"![{escaped(title)}]({self._folder}/{name})"


def _points(items: Iterable[str]) -> str:
    return "\n".join(f"- {escaped(item)}" for item in items)
