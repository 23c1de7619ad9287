"""The result of an experiment: how it is opened, shown and made fit to share."""

from collections.abc import Mapping
from typing import Any, Literal, Self, overload

import pandas as pd
from msgspec.structs import replace

from ..catalog import Catalog, Prices
from ..errors import LabError, unknown
from ..inputs import whole_number
from ..ledger import Ledger
from ..ledger.columns import RECORDED
from ..paths import PathLike
from ..policy import Policy
from ..text.display import Displayable
from ..text.document import Document
from .attempt import Attempt, Cell, ledger_of, plain_list
from .design import Design
from .document import short_document
from .evidence import SavedRun
from .paper_table import paper_table
from .results import Results
from .store import Store


class Comparison(Results, Displayable):
    """The result of an experiment: its figures, verdict and runs. Showing one never sends a request."""

    @classmethod
    def open(cls, folder: PathLike, *, prices: Prices = None) -> Self:
        """A saved experiment, without its tasks or a client. It keeps the price table it was run with."""
        store = Store(folder)
        design = store.design()
        catalog = Catalog(design.price_table, design.price_source) if prices is None else Catalog.of(prices)
        return cls(design, store.attempts(), catalog, store)

    def anonymized(self) -> Self:
        """The same figures, with tasks, arms and agents numbered, and without messages, answers or notes."""
        return type(self)(*_anonymize(self._design, self._attempts, self.ledger), store=None)

    def run(self, label: str, task: str | None = None, repeat: int = 1) -> SavedRun:
        """One run, with its messages, diff and check output. `label` is an arm, or a `session` of `runs`."""
        by_session = {one.session: one for one in self._attempts}
        attempt = by_session.get(label) or self._find(label, task, whole_number(repeat, "repeat"))
        store, ledger = self._store, ledger_of([attempt], self._catalog)
        if store is None:
            return SavedRun(attempt, ledger, None, None)
        return SavedRun(attempt, ledger, store.evidence(attempt), store.patch_of(attempt))

    def _find(self, label: str, task: str | None, repeat: int) -> Attempt:
        if label not in self.policies:
            raise unknown("arm", label, self.policies)
        if task is None and len(self.tasks) > 1:
            raise LabError(f"There are several tasks. Name one, as in run({label!r}, {self.tasks[0]!r}).")
        if task is not None and task not in self.tasks:
            raise unknown("task", task, self.tasks)
        if (cell := Cell(task or self.tasks[0], label, repeat)) not in self._results:
            raise LabError(f"Repeat {repeat} of {label} on {cell.task} has not been run.")
        return self._results[cell]

    def document(self) -> Document:
        return short_document(self)

    @overload
    def table(self, format: Literal["frame"] = "frame") -> pd.DataFrame: ...

    @overload
    def table(self, format: Literal["markdown", "latex"]) -> str: ...

    def table(self, format: str = "frame") -> pd.DataFrame | str:
        """The short table for a paper: each arm's success, cost, cost per success and difference."""
        return paper_table(self, format)


def _anonymize(
    design: Design, attempts: list[Attempt], ledger: Ledger
) -> tuple[Design, list[Attempt], Catalog]:
    """`ledger` is that of the attempts. An arm keeps a label that says nothing but its policy."""
    hidden = ledger.anonymized()
    names = _Names(ledger, hidden)
    tasks = {name: f"task-{number}" for number, name in enumerate(design.tasks, 1)}
    arms = {label: names.policy(fields) for label, fields in design.arms.items()}
    labels = {
        label: label if label == Policy.of(fields).label else f"arm-{number}"
        for number, (label, fields) in enumerate(arms.items(), 1)
    }
    renamed = {
        one.session: replace(
            one,
            cell=Cell(tasks[one.cell.task], labels[one.cell.label], one.cell.repeat),
            reason="",
            answer="",
            notes=[],
            prices={},
            facts={},
        )
        for one in attempts
    }
    for frame in RECORDED:
        columns = {name: plain_list(values) for name, values in hidden.tables.recorded(frame).items()}
        for row, session in enumerate(ledger.tables.recorded(frame)["session"].tolist()):
            columns["session"][row] = renamed[session].session
            own = renamed[session].facts.setdefault(frame, {})
            for name, values in columns.items():
                own.setdefault(name, []).append(values[row])
    design = replace(
        design,
        name="experiment",
        tasks={tasks[name]: replace(task, assumes="", fingerprint={}) for name, task in design.tasks.items()},
        arms={labels[label]: fields for label, fields in arms.items()},
        baseline=labels[design.baseline],
        price_source=hidden.catalog.source,
        price_table=dict(hidden.catalog.overrides),
    )
    return design, list(renamed.values()), hidden.catalog


class _Names:
    """Roles and models in a policy, under the names that the anonymized ledger gives them."""

    def __init__(self, ledger: Ledger, hidden: Ledger) -> None:
        def pairs(column: str) -> dict[str, str]:
            old, new = (one.tables.requests[column].tolist() for one in (ledger, hidden))
            return dict(zip(map(str.lower, old), new, strict=True))

        self._catalog, self._roles, self._models = ledger.catalog, {"*": "*", **pairs("role")}, pairs("model")

    def policy(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self._setting(name, value) for name, value in fields.items()}

    def _setting(self, name: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {self._role(role): self._setting(name, choice) for role, choice in value.items()}
        if name.endswith("model") and value != "inherit" and not Catalog.of().find(value):
            return self._models.get(self._catalog.resolve(value).lower(), "unused-model")
        return value

    def _role(self, role: str) -> str:
        return self._roles.setdefault(role.lower(), f"unused-role-{len(self._roles)}")
