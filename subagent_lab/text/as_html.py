"""A document as HTML, with no script and nothing to fetch."""

from collections.abc import Iterable

from .document import (
    Aside,
    Block,
    Code,
    Document,
    KeyFigures,
    Notes,
    Picture,
    Points,
    Section,
    Step,
    Subtitle,
    Table,
    Text,
    Verdict,
)
from .markup import NO_FORMULAS, stylesheet, tag, text


def as_html(document: Document) -> str:
    """For the output of a notebook's cell. It takes the notebook's colours, and reads well without styles."""
    style = stylesheet("notebook.css", __package__)
    return tag("div", " ".join(["sl-document", *NO_FORMULAS]), style, HtmlRenderer().render(document))


class HtmlRenderer:
    """Leaves out pictures and bars, which a report's renderer adds."""

    labels_cells = False  # whether each cell names its column, for a layout that hides the head

    def render(self, block: Block) -> str:
        match block:
            case Document(blocks, title):
                return _element("h1", title) + self._all(blocks)
            case Section(title, blocks) if blocks:
                return tag("section", "", _element("h2", title), self._all(blocks))
            case Step(title, blocks):
                return tag("div", "step", _element("h3", title), self._all(blocks))
            case Code(words):
                return _element("pre", words)
            case Subtitle(words):
                return tag("p", "scope", _facts(words))
            case Verdict(words):
                return words and tag("p", "finding", _element("strong", words))
            case Text(words):
                return _element("p", words, "aside" if isinstance(block, Aside) else "")
            case Points(items) if items:
                return tag("ul", "", *(_element("li", item) for item in items))
            case Notes(notes):
                return "".join(
                    tag("p", "aside", _element("strong", topic), " ", text(words))
                    for topic, words in notes
                    if words
                )
            case KeyFigures(figures) if figures:
                cards = (
                    _element("dt", one.label)
                    + _element("dd", one.value, "value")
                    + tag("dd", "", _facts(one.basis))
                    for one in figures
                )
                return tag("dl", "", *(tag("div", "", card) for card in cards))
            case Picture(title, _, caption) if picture := self.picture(block):
                return tag("figure", "", _element("h3", title), picture, _element("figcaption", caption))
            case Table():
                return self._table(block)
        return ""

    def picture(self, picture: Picture) -> str:
        return ""

    def bars(self, table: Table) -> tuple[list[str], str]:
        """The bar of each row, and their legend."""
        return [], ""

    def _all(self, blocks: Iterable[Block]) -> str:
        return "\n".join(filter(None, map(self.render, blocks)))

    def _table(self, table: Table) -> str:
        bars, legend = self.bars(table)
        sides = ["left" if place in table.left else "" for place in range(len(table.head))]
        head = [tag("th", side, text(one), scope="col") for side, one in zip(sides, table.head, strict=True)]
        rows = []
        for place, (name, *cells) in enumerate(table.rows):
            detail = table.details[place] if table.details else ""
            row = [tag("th", "", text(name), detail and f" {tag('small', '', _facts(detail))}", scope="row")]
            row += [tag("td", "bar", bars[place])] if bars else []
            for side, title, cell in zip(sides[1:], table.head[1:], cells, strict=True):
                label = {"data-head": title} if self.labels_cells else {}
                row.append(tag("td", side, text(cell), **label))
            rows.append(tag("tr", "", *row))
        heading = tag("thead", "", tag("tr", "", head[0], tag("td", "bar") if bars else "", *head[1:]))
        grid = tag("table", "barred" if bars else "", heading, tag("tbody", "", "\n".join(rows)))
        caption = legend + text(table.caption)
        return tag(
            "figure", "", _element("h3", table.title), grid, caption and tag("figcaption", "", caption)
        )


def _element(name: str, words: str, classes: str = "") -> str:
    return words and tag(name, classes, text(words))


def _facts(words: str) -> str:
    """A line breaks between facts, and not inside a date."""
    return " ".join(tag("span", "fact", text(fact)) for fact in words.replace(" · ", " ·\0").split("\0"))
