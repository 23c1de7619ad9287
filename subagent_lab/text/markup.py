"""The pieces of HTML that the widgets share. Whatever a user or a model wrote goes through `text`."""

from collections.abc import Iterable, Mapping
from functools import cache
from html import escape
from importlib.resources import files

# These classes keep MathJax from reading what lies between two dollar signs as a formula.
NO_FORMULAS = ("tex2jax_ignore", "mathjax_ignore")
CLASSES = ("sl-ui", *NO_FORMULAS)


def text(value: object, limit: int | None = None) -> str:
    """Escaped, with characters that could hide or reorder their neighbours written out."""
    words = str(value).replace("\r\n", "\n")
    if limit is not None and len(words) > limit:
        words = f"{words[:limit]}… ({len(words) - limit:,} more characters)"
    if not words.replace("\n", "").replace("\t", "").isprintable():
        words = "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in words)
    return escape(words)


def tag(name: str, classes: str, *inner: str, **attributes: str) -> str:
    """An element round HTML that is already safe. The attributes are escaped here."""
    named = {"class": classes, **attributes}
    written = "".join(f' {key}="{text(value)}"' for key, value in named.items() if value)
    return f"<{name}{written}>{''.join(inner)}</{name}>"


def classes(always: str, conditional: Mapping[str, bool]) -> str:
    """The class attribute of an element, with each of the `conditional` classes that applies."""
    return " ".join([always, *(name for name, applies in conditional.items() if applies)])


def table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    """Of cells that are already safe."""

    def line(kind: str, cells: Iterable[str]) -> str:
        return tag("tr", "", *(tag(kind, "", cell) for cell in cells))

    return tag("table", "sl-table", line("th", headings), *(line("td", cells) for cells in rows))


def grid_row(cells: Iterable[str], classes: str) -> str:
    """A row of a table whose lines are widgets of their own."""
    return tag("div", classes, *(tag("div", "", cell) for cell in cells))


def remarks(*lines: str) -> str:
    return "".join(tag("div", "sl-faint", text(line, 1_000)) for line in lines if line)


def meter(share: float) -> str:
    return tag("span", "sl-meter", tag("span", "", style=f"width:{min(max(share, 0), 1):.1%}"))


@cache
def stylesheet(name: str = "widgets.css", package: str = "subagent_lab.views") -> str:
    return tag("style", "", files(package).joinpath(name).read_text(encoding="utf-8"))


def static(*inner: str) -> str:
    """HTML that stands alone: no script, and readable where the styles are stripped."""
    return tag("div", " ".join(CLASSES), stylesheet(), *inner)
