"""A figure that is drawn again and again: one set of axes, fixed margins, and each label rendered once."""

import io
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from PIL import Image

INCHES = (7.0, 3.5)
DPI = 144  # half as sharp again as it is shown
_PAD = 6  # pixels round a label, for ink outside its box


class Plot(Protocol):
    def draw(self, ax: Axes) -> object: ...


class Canvas:
    """For plots of one kind. The margins are in inches."""

    def __init__(self, left: float, right: float, bottom: float = 0.85, top: float = 0.55) -> None:
        width, height = INCHES
        self._figure = Figure(INCHES, DPI, facecolor=to_rgb(rcParams["figure.facecolor"]), layout="none")
        box = (left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height)
        self._ax = self._figure.add_axes(box)
        # Fixed places spare Matplotlib from measuring every tick's label.
        self._ax.xaxis.set_label_coords(0.5, -0.27 / (height - bottom - top))
        self._ax.yaxis.set_label_coords((0.22 - left) / (width - left - right), 0.5)
        self._renderer = _Renderer(int(width * DPI), int(height * DPI), DPI)

    def png(self, plot: Plot) -> bytes:
        ax, renderer = self._ax, self._renderer
        # Not `ax.clear()`: it would throw away the ticks, which are the slowest to make.
        for artist in (*ax.collections, *ax.lines, *ax.patches, *ax.texts, *ax.images, ax.get_legend()):
            if artist is not None:
                artist.remove()
        ax.relim()
        ax.set_autoscale_on(True)
        plot.draw(ax)
        renderer.clear()
        self._figure.draw(renderer)
        file = io.BytesIO()
        Image.fromarray(np.asarray(renderer.buffer_rgba())).convert("RGB").save(file, "png", compress_level=1)
        return file.getvalue()


def is_light() -> bool:
    """Whether the user's Matplotlib style draws on a light ground, which a dark theme should invert."""
    return sum(to_rgb(rcParams["figure.facecolor"])) > 1.5


class _Renderer(RendererAgg):
    """Text takes half of a plot's drawing time, and most of it is the same as in the last picture."""

    def draw_text(
        self,
        gc: Any,
        x: float,
        y: float,
        s: str,
        prop: Any,
        angle: float,
        ismath: Any = False,
        mtext: Any = None,
    ) -> None:
        if ismath or angle not in (0, 90):
            super().draw_text(gc, x, y, s, prop, angle, ismath, mtext)
            return
        pixels, below = _lettering(s, prop.copy(), gc.get_rgb())
        left, bottom = round(x) - _PAD, round(self.height - y) - below
        if angle:
            left, bottom = round(x) + below - len(pixels), round(self.height - y) - _PAD
            pixels = np.ascontiguousarray(np.rot90(pixels, -1))
        self.draw_image(self.new_gc(), left, bottom, pixels)


@lru_cache(maxsize=512)
def _lettering(line: str, font: FontProperties, rgba: tuple[float, ...]) -> tuple[Any, int]:
    """The line's pixels, bottom row first, and how many rows lie below its baseline."""
    width, height, descent = RendererAgg(1, 1, DPI).get_text_width_height_descent(line, font, False)
    sheet = RendererAgg(int(width) + 2 * _PAD, int(height) + 2 * _PAD, DPI)
    pen, below = sheet.new_gc(), int(descent) + _PAD
    pen.set_foreground(rgba, isRGBA=True)  # type: ignore[arg-type]
    sheet.draw_text(pen, _PAD, sheet.height - below, line, font, 0)
    return np.asarray(sheet.buffer_rgba())[::-1].copy(), below
