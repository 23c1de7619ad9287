"""A document as one HTML file, with no script and nothing to fetch."""

from base64 import b64encode
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from ..plot.whatifs import RangedBars
from ..style import COLOURS
from .document import Document, Picture
from .pictures import rendered

# A picture shrunk to a phone's width could not be read, so each is drawn twice.
WIDE_INCHES, NARROW_INCHES = (7.6, 3.1), (4.2, 3.6)


class Meters(NamedTuple):
    """Bars for a table's rows. Lengths are in percent of the longest."""

    legend: list[str]
    rows: list[list[tuple[str, float]]]
    whiskers: list[tuple[float, float] | None]
    reference: float


def as_html(document: Document) -> str:
    pages = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
    )
    return pages.get_template("report.html").render(
        document=document, meters=_meters, sources=_sources, colours=COLOURS
    )


def _meters(drawn: RangedBars) -> Meters:
    series: dict[str, Any] = {meaning: np.nan_to_num(row) for meaning, row in drawn.bars.series.items()}
    longest = np.nanmax([*np.sum([*series.values()], axis=0), *drawn.ranges[:, 1], drawn.recorded_usd or 0])
    scale = 100 / longest if longest > 0 else 0
    return Meters(
        [meaning for meaning, dollars in series.items() if dollars.any()],
        [
            [(meaning, dollars[row] * scale) for meaning, dollars in series.items() if dollars[row] > 0]
            for row in range(len(drawn.ranges))
        ],
        [(low * scale, (high - low) * scale) if high > low else None for low, high in drawn.ranges],
        (drawn.recorded_usd or 0) * scale,
    )


def _sources(picture: Picture) -> list[str]:
    bare = picture.drawing._replace(caption="")
    return [
        "data:image/svg+xml;base64," + b64encode(rendered(bare, inches, "svg")).decode()
        for inches in (WIDE_INCHES, NARROW_INCHES)
    ]
