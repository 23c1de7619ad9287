"""A figure that is drawn again and again: one set of axes, fixed margins, and labels rendered only once.

Measured side by side, Matplotlib's own text rendering adds about 20 ms to a picture, and Pillow's PNG
encoder about 3 ms. With those, a picture would take more than a third of the time of `interact`
(benchmarks/widgets.py).
"""

# Matplotlib's Agg backend has no annotations.
# mypy: disallow-untyped-calls=false

import re
import struct
import zlib
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.path import Path
from PIL import Image

from ..style import Drawing, background

INCHES = (7.0, 3.5)
DPI = 144  # half as sharp again as it is shown
_WIDTH, _HEIGHT = (round(inches * DPI) for inches in INCHES)
_LINE_HEIGHT, _BASELINE, _INDENT = 72, 20, 8  # pixels of the sheet on which a line of text is rendered
_KEPT_LEGENDS = 32
_AMOUNT = re.compile(r"\$[\d,.]+( \([+-]\d+%\))?\*?")

Stamp = tuple[int, int, Any]  # left, bottom, and pixels with the bottom row first


class Canvas:
    """For plots of one kind. The margins are in inches; the top holds a title and a two-row legend."""

    def __init__(self, left: float, right: float, top: float = 0.72, bottom: float = 0.8) -> None:
        width, height = INCHES[0] - left - right, INCHES[1] - bottom - top
        self._figure = Figure(INCHES, DPI, facecolor=background())
        self._figure.set_layout_engine("none")
        box = np.array([left, bottom, width, height]) / (INCHES * 2)
        self._ax: Any = self._figure.add_axes(tuple(box), axes_class=_Axes)
        # Fixed places spare Matplotlib from measuring every tick's label.
        self._ax.xaxis.set_label_coords(0.5, -0.27 / height)
        self._ax.yaxis.set_label_coords((0.22 - left) / width, 0.5)
        self._renderer = _Renderer()
        # To copy the backgrounds is quicker than to paint them.
        for patch in (self._figure.patch, self._ax.patch):
            patch.draw(self._renderer)
            patch.set_visible(False)
        self._backgrounds = self._renderer.copy_from_bbox(self._figure.bbox)

    def draw(self, plot: Drawing) -> None:
        self._ax.empty()
        plot.draw(self._ax)

    def png(self, plot: Drawing) -> bytes:
        ax, renderer = self._ax, self._renderer
        self.draw(plot)
        for boxes in ax.collections:
            if isinstance(boxes, PolyCollection) and boxes.get_hatch():  # Agg makes the hatch anew for each
                whole: Any = Path.make_compound_path(*boxes.get_paths())
                boxes.set_verts_and_codes([whole.vertices], [whole.codes])
        for tick in (*ax.xaxis.majorTicks, *ax.yaxis.majorTicks):
            tick.label1.set_in_layout(False)  # or each is measured twice
        renderer.restore_region(self._backgrounds)
        self._figure.draw(renderer)
        if ax.legend_stamp:
            renderer.draw_image(renderer.new_gc(), *ax.legend_stamp)
        return _png(_image(renderer))


def _image(renderer: RendererAgg) -> Image.Image:
    """It shares the renderer's pixels."""
    return Image.frombuffer(
        "RGBA", (_WIDTH, int(renderer.height)), renderer.buffer_rgba(), "raw", "RGBA", 0, 1
    )


def _png(image: Image.Image) -> bytes:
    """Pillow takes twice as long: it tries filters on every row, which gain a flat picture nothing."""
    pixels = np.frombuffer(image.tobytes("raw", "RGB"), np.uint8)
    rows = np.pad(pixels.reshape(_HEIGHT, -1), ((0, 0), (1, 0)))  # a leading 0 means "no filter"
    header = struct.pack(">2I5B", _WIDTH, _HEIGHT, 8, 2, 0, 0, 0)  # 8 bits each of RGB
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(rows.data, 1), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


class _Axes(Axes):
    """A legend takes a third of a plot's time, so each is made only once."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.legend_stamp: Stamp | None = None
        self._legends: dict[tuple[str, ...], Stamp] = {}  # by their labels

    def empty(self) -> None:
        """Unlike `clear`, this keeps the ticks, which are slow to make."""
        for artist in (*self.collections, *self.lines, *self.patches, *self.texts):
            artist.remove()
        self.legend_stamp = None
        self.relim()
        self.set_autoscale_on(True)

    def legend(self, *, handles: Any, **options: Any) -> None:  # type: ignore[override]
        if (labels := tuple(handle.get_label() for handle in handles)) not in self._legends:
            if len(self._legends) == _KEPT_LEGENDS:
                del self._legends[next(iter(self._legends))]
            legend, sheet = super().legend(handles=handles, **options), RendererAgg(_WIDTH, _HEIGHT, DPI)
            legend.draw(sheet)
            legend.remove()
            self._legends[labels] = _stamp(sheet)
        self.legend_stamp = self._legends[labels]


class _Renderer(RendererAgg):
    """Text takes half of the rest, and most of it is the same as in the last picture."""

    def __init__(self) -> None:
        super().__init__(_WIDTH, _HEIGHT, DPI)
        self._sheet = RendererAgg(_WIDTH, _LINE_HEIGHT, DPI)
        self._pen = self.new_gc()
        self._text_stamp = lru_cache(256)(self._render_text)
        self._advance = lru_cache(256)(self._measure_advance)

    def draw_text(
        self, gc: Any, x: float, y: float, s: str, prop: Any, angle: float, *rest: Any, **options: Any
    ) -> None:
        if options.get("ismath") or angle not in (0, 90):
            super().draw_text(gc, x, y, s, prop, angle, *rest, **options)
        elif angle or not _AMOUNT.fullmatch(s):
            self._draw_stamp(self._text_stamp(s, prop.copy(), gc.get_rgb()), x, y, angle)
        else:  # amounts are new in each picture, but their characters are not
            font = prop.copy()
            for character in s:
                self._draw_stamp(self._text_stamp(character, font, gc.get_rgb()), x, y, 0)
                x += self._advance(character, font)

    def _draw_stamp(self, stamp: Stamp, x: float, y: float, angle: float) -> None:
        left, bottom, pixels = stamp
        left, bottom = left - _INDENT, bottom - _BASELINE
        if angle:
            left, bottom, pixels = -bottom - len(pixels), left, np.rot90(pixels, -1).copy()
        self.draw_image(self._pen, round(x) + left, round(_HEIGHT - y) + bottom, pixels)

    def _measure_advance(self, character: str, font: Any) -> float:
        """A width is that of the ink alone, so it is measured between two other characters."""
        wider, bare = (
            self.get_text_width_height_descent(f"0{one}0", font, False)[0] for one in (character, "")
        )
        return float(wider - bare)

    def _render_text(self, line: str, font: Any, rgba: Any) -> Stamp:
        pen = self._sheet.new_gc()
        pen.set_foreground(rgba, isRGBA=True)
        self._sheet.clear()
        self._sheet.draw_text(pen, _INDENT, _LINE_HEIGHT - _BASELINE, line, font, 0)
        return _stamp(self._sheet)


def _stamp(sheet: RendererAgg) -> Stamp:
    """What is drawn on the sheet, without the blank around it."""
    left, top, right, bottom = _image(sheet).getbbox() or (0, 0, 1, 1)
    pixels = np.asarray(sheet.buffer_rgba())
    return left, len(pixels) - bottom, pixels[top:bottom, left:right][::-1].copy()
