"""One bar for a whole experiment, with what it has spent."""

import sys
from typing import Self

from tqdm.auto import tqdm

from ..units import format_usd
from .design import Design
from .dispatch import Dispatcher


class Progress:
    def __init__(self, design: Design, dispatcher: Dispatcher, *, shown: bool) -> None:
        self._design, self._dispatcher = design, dispatcher
        self._runs = len(design.cells())
        is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._bar = tqdm(
            total=self._runs,
            initial=self._runs - dispatcher.remaining,
            desc=self._spend(),
            bar_format="{desc} {bar} {n}/{total} runs, {elapsed}",
            leave=False,
            disable=not (shown and is_watched),
        )

    def update(self) -> None:
        self._bar.set_description_str(self._spend(), refresh=False)
        self._bar.update(self._runs - self._dispatcher.remaining - self._bar.n)

    def _spend(self) -> str:
        spent, limit = format_usd(self._dispatcher.budget.spent.usd or 0), self._design.budget.usd
        amount = spent if limit is None else f"{spent} of {format_usd(limit)}"
        return f"{amount} {'spent' if self._design.basis == 'measured' else 'emulated'}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()
