"""Clicks that do not wait for a busy cell, so that Stop stops the spending at once.

A kernel takes widget messages between cells, unless they go to a subshell, which has its own thread.
JupyterLab sends none there by default, and ipykernel has no public way to ask for it. So this uses three of
its private names. Where any is missing (before ipykernel 7.4), clicks wait for the cell as usual.
"""

from typing import Any

from IPython import get_ipython


class Subshell:
    def __init__(self) -> None:
        kernel = getattr(get_ipython(), "kernel", None)
        channel: Any = getattr(kernel, "shell_channel_thread", None)
        manager = getattr(channel, "manager", None)
        is_possible = hasattr(manager, "_create_subshell") and hasattr(manager, "_delete_subshell")
        self._channel: Any = channel if is_possible else None
        self._id: str | None = None
        if self._channel:
            self._channel.io_loop.add_callback(self._create)

    def serve(self, *widgets: Any) -> None:
        for widget in widgets:
            if hasattr(widget.comm, "_reply_subshell_for"):
                widget.comm._reply_subshell_for = lambda _message, usual: self._id or usual
            self.serve(*getattr(widget, "children", ()))

    def close(self) -> None:
        if self._channel:
            self._channel.io_loop.add_callback(self._delete)

    # These run on the thread that routes messages, so none is routed to a subshell that is gone.

    def _create(self) -> None:
        self._id = self._channel.manager._create_subshell()

    def _delete(self) -> None:
        subshell, self._id = self._id, None
        self._channel.manager._delete_subshell(subshell)
