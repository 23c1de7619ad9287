"""What every widget of ours has: the stylesheet, a line for errors, and a snapshot that outlives the kernel.

All of it works on ipywidgets 7, which Colab pins, as well as on 8.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import ipywidgets as w
from IPython.display import display

from ..errors import LabError
from ..text.markup import CLASSES, stylesheet, tag, text
from ..text.notebook import UpdatedOutput

# Without its kernel, JupyterLab puts an error where the widget was, which is the output before the snapshot.
_HIDE_MISSING_WIDGET = (
    ".jp-OutputArea-child:has(+ .jp-OutputArea-child .sl-snapshot):not(:has(.sl-ui)) { display: none }"
)


class Panel(w.VBox):  # type: ignore[misc]
    """A notebook gets two outputs: the widget, and a snapshot that is hidden while the widget works.

    A saved widget is only a reference into the kernel, so the snapshot is what a reopened notebook shows.
    """

    def __init__(self) -> None:
        super().__init__()
        self.error = html()
        self._name = f"sl-{self.model_id}"
        self._saved = UpdatedOutput(self._snapshot_output)
        with_classes(self, *CLASSES, self._name)

    def arrange(self, *parts: Any) -> None:
        # A variable, unlike a selector, also reaches an output that the front end keeps in a shadow DOM.
        is_working = f".{self._name}:not(.jupyter-widgets-disconnected)"
        hide_snapshot = tag("style", "", f"body:has({is_working}) {{ --{self._name}: none }}")
        self.children = [html(stylesheet() + hide_snapshot, "sl-hidden"), *parts]

    def snapshot(self) -> dict[str, Any]:
        """The present state without controls, by MIME type. It has "text/plain" and "text/html"."""
        return {"text/plain": repr(self), "text/html": ""}

    def update_snapshot(self) -> None:
        """Call it, from any thread, when the state has changed. It sends nothing unless there is news."""
        self._saved.update()

    def _ipython_display_(self, **_: Any) -> None:
        display({"text/plain": "", **self._view()}, raw=True)  # type: ignore[no-untyped-call]
        self._saved.show()

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        """For front ends that take a single output."""
        return self.snapshot() | self._view()

    def _view(self) -> dict[str, Any]:
        if self.comm is None:  # closed
            return {}
        view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
        return {"application/vnd.jupyter.widget-view+json": view}

    def _snapshot_output(self) -> dict[str, Any]:
        bundle = self.snapshot()
        parts = tag("style", "", _HIDE_MISSING_WIDGET), bundle["text/html"]
        page = tag("div", "sl-snapshot", *parts, style=f"display:var(--{self._name},block)")
        return bundle | {"text/html": page}

    @contextmanager
    def showing_errors(self) -> Iterator[None]:
        """JupyterLab would send a callback's error to a log that nobody looks at."""
        try:
            yield
        except Exception as error:
            self.error.value = error_line(error)

    def as_callback(self, action: Callable[[], object]) -> Callable[..., None]:
        def callback(*_: object) -> None:
            self.error.value = ""
            with self.showing_errors():
                action()

        return callback

    def button(self, label: str, action: Callable[[], object], tooltip: str = "", style: str = "") -> Any:
        button = w.Button(description=label, tooltip=tooltip or label, button_style=style)
        button.on_click(self.as_callback(action))
        return button

    def close(self) -> None:
        for child in self.children:
            discard(child)
        super().close()


class KeyedColumn(w.VBox):  # type: ignore[misc]
    """A widget for each key, never reused for another, so that a late click cannot hit the wrong one.

    The browser redraws only from the first child that changed, so what is open or scrolled before it stays.
    """

    def __init__(self, *classes: str) -> None:
        super().__init__()
        self.made: dict[Any, Any] = {}
        with_classes(self, *classes)

    def keep(self, wanted: Mapping[Any, Any], make: Callable[[Any], Any]) -> None:
        """Show a widget for each item of `wanted`, calling `make` on those that are new."""
        old = self.made
        self.made = {key: old[key] if key in old else make(item) for key, item in wanted.items()}
        self.children = [*self.made.values()]
        for key in old.keys() - wanted.keys():
            discard(old[key])


def error_line(error: Exception) -> str:
    message = str(error) if isinstance(error, LabError) else f"{type(error).__name__}: {error}"
    return tag("div", "sl-error", text(message, 1_000), role="alert")


def html(value: str = "", *classes: str) -> Any:
    return with_classes(w.HTML(value), *classes)


def row(children: Iterable[Any], *classes: str) -> Any:
    return with_classes(w.HBox(list(children)), *classes)


def column(children: Iterable[Any], *classes: str) -> Any:
    return with_classes(w.VBox(list(children)), *classes)


def with_classes(widget: Any, *classes: str) -> Any:
    for name in classes:
        widget.add_class(name)
    return widget


def with_titles(container: Any, *titles: str) -> Any:
    """For tabs and accordions."""
    for index, title in enumerate(titles):
        container.set_title(index, title)
    return container


def with_tooltip(control: Any, tooltip: str) -> Any:
    setattr(control, "tooltip" if control.has_trait("tooltip") else "description_tooltip", tooltip)
    return control


def show(widget: Any, is_shown: bool) -> None:
    widget.layout.display = None if is_shown else "none"


def discard(widget: Any) -> None:
    """ipywidgets keeps every widget alive, in the kernel and the browser, until it is closed."""
    for child in getattr(widget, "children", ()):
        discard(child)
    for part in (widget, widget.layout, getattr(widget, "style", None)):
        if part is not None:
            part.close()
