"""The ledger: one frame for each kind of row, whether the work was run, loaded or simulated."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ..catalog import Catalog, Prices
from ..errors import LabError, unknown
from ..paths import PathLike
from ..text.display import Displayable
from ..text.document import Document
from . import display
from .anonymize import anonymize
from .arrays import Columns
from .bill import Bill, SubagentBill, bill_of, subagent_bill, total_usd
from .columns import FRAMES, PROFILE
from .days import Moment, Period, Zone, time_zone
from .grouping import PERIODS, group_totals
from .selection import Choice, Selection
from .tables import LedgerTables, RecordedFrames
from .totals import unlogged_by_agent


class Ledger(Displayable):
    """What each request, agent and session cost. It holds no prompt or file text.

    `recorded` maps a frame's name to its recorded columns or rows, or to a function that returns them when
    they are first needed. `notes` say what a reader should know, such as what was merged or assumed.
    `logs` maps a session to the files that it was read from, which hold its labels. It is not saved.
    """

    def __init__(
        self,
        recorded: RecordedFrames | None = None,
        *,
        prices: Prices = None,
        notes: Iterable[str] = (),
        logs: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        if not isinstance(recorded, Mapping | None):
            raise LabError(
                f"Ledger takes frames by name, not a {type(recorded).__name__}. For a frame with the "
                "columns of ledger.requests, write sl.Ledger({'requests': frame}). "
                "To read a file, use sl.load(path)."
            )
        for name in (recorded or {}).keys() - FRAMES.keys():
            raise unknown("frame", name, FRAMES)
        self.tables = LedgerTables(recorded or {}, Catalog.of(prices))
        self._notes, self.logs = tuple(notes), logs or {}

    @classmethod
    def concat(cls, ledgers: Iterable["Ledger"]) -> "Ledger":
        """Ledgers of different sessions as one, at the first one's prices."""
        parts = list(ledgers) or [cls()]
        notes = [note for part in parts for note in part._notes]
        if any(part.catalog.overrides != parts[0].catalog.overrides for part in parts):
            notes.append(
                f"Ledgers with different prices were joined. All are now at {parts[0].catalog.source}."
            )

        def join(name: str) -> Columns:
            return Columns.join(*(part.tables.recorded(name) for part in parts))

        names = max((part.tables.recorded_names for part in parts), key=len)
        recorded = {name: partial(join, name) for name in names}
        logs = {session: files for part in parts for session, files in part.logs.items()}
        return cls(recorded, prices=parts[0].catalog, notes=dict.fromkeys(notes), logs=logs)

    @classmethod
    def read(cls, path: PathLike, *, prices: Prices = None) -> "Ledger":
        """A saved ledger, priced afresh. Without `prices` it keeps any price table that it was saved with."""
        from . import storage  # Parquet takes a while to import

        recorded, catalog, notes = storage.read(path, prices)
        return cls(recorded, prices=catalog, notes=notes)

    def save(self, path: PathLike) -> None:
        """Write one Parquet file, all at once or not at all. Its column `frame` tells the frames apart.

        A saved selection keeps its misses, but its profile then counts earlier context as system prompt.
        """
        from . import storage

        storage.save(self.tables, self.notes, path)

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the figures should know, such as what was merged, skipped or estimated."""
        return display.current_notes(self.tables, self._notes)

    @notes.setter
    def notes(self, notes: Iterable[str]) -> None:
        self._notes = tuple(notes)

    @property
    def catalog(self) -> Catalog:
        return self.tables.catalog

    def facts(self, name: str) -> pd.DataFrame:
        """The recorded columns of a frame, without prices or totals."""
        return self.tables.editable(f"recorded {name}", lambda: _as_frame(self.tables.recorded(name), None))

    def _frame(self, name: str, table: Columns | None = None, order: str | None = None) -> pd.DataFrame:
        table = getattr(self.tables, name) if table is None else table
        if order and not (table[order][:-1] <= table[order][1:]).all():
            table = table.take(np.argsort(table[order], kind="stable"))
        names = [column.name for column in FRAMES.get(name, PROFILE)]
        return self.tables.editable(name, lambda: _as_frame(table, names))

    @cached_property
    def requests(self) -> pd.DataFrame:
        """A row for each billed model call."""
        return self._frame("requests")

    @cached_property
    def agents(self) -> pd.DataFrame:
        """A row for each main agent or subagent run."""
        unlogged = unlogged_by_agent(self.tables.unlogged, self.tables.agent_index)
        return self._frame("agents", self.tables.agents.assign(unlogged_usd=unlogged), order="started")

    @cached_property
    def sessions(self) -> pd.DataFrame:
        return self._frame("sessions", order="started")

    @cached_property
    def compactions(self) -> pd.DataFrame:
        return self._frame("compactions")

    @cached_property
    def retries(self) -> pd.DataFrame:
        return self._frame("retries")

    @cached_property
    def tools(self) -> pd.DataFrame:
        """A row for each tool result, with an estimate of what carrying it cost."""
        return self._frame("tools")

    @cached_property
    def prompts(self) -> pd.DataFrame:
        """A row for each prompt that the user typed, with the cost of the work that answered it."""
        return self._frame("prompts")

    @cached_property
    def inputs(self) -> pd.DataFrame:
        """A row for each other text that the client put into a context, such as instructions."""
        return self._frame("inputs")

    @cached_property
    def misses(self) -> pd.DataFrame:
        """A row for each prefix that was paid for again.

        The API's own diagnosis decides the `cause` where the log has one. Siblings are agents with the same
        parent, role, model, person and project, and how many tokens they share is an estimate. Where a
        provider does not report cache writes, a read that falls short by no more than the smallest cached
        prompt is a hit. A request whose cache use is unknown is never a miss.
        """
        return self._frame("misses", self.tables.misses_with_triggers)

    @cached_property
    def unlogged(self) -> pd.DataFrame:
        """Estimates of spend that the logs lack. They are no part of `cost_usd`."""
        return self._frame("unlogged")

    @cached_property
    def profile(self) -> pd.DataFrame:
        """`cost_usd` by what caused it, when that entered a context and each time that it was carried.

        Its columns are `session`, `prompt`, `agent`, `part`, `tool`, `target`, `tokens`, `carried_usd` and
        `cost_usd`. A `target` is the hash of a path or command, and
        `subagent_lab.history.labels.Labels(ledger)` reads its text from the logs.

        A prompt goes on paying for what it added after the next prompt has come, so its figure differs from
        that of `by("prompt")`. What a context opens with is paid for by each prompt in turn. A fork pays for
        what it inherits, in the proportions of its parent's context. A branched session's copied conversation
        counts as `system and tools`, and so does an instruction file that the client does not log.
        """
        rows = self.tables.profile.rows
        agents = self.tables.whole.requests.select("session", "agent").take(rows["request"])
        return self._frame("profile", rows.assign(**agents))

    @cached_property
    def breakdown(self) -> pd.DataFrame:
        """The profile in short: a row for each part, and one for each tool's results."""
        return self.tables.profile.breakdown(self.tables.tools).frame()

    @cached_property
    def bill(self) -> Bill:
        """`logged_usd`, the estimated `unlogged_usd`, and their sum `total_usd` (`low_usd` to `high_usd`)."""
        return bill_of(self.tables)

    @cached_property
    def subagent_bill(self) -> SubagentBill:
        """The subagents' part of the `bill`, with their number of `runs` and of `runs_in_sight`."""
        return subagent_bill(self.tables)

    @property
    def cost_usd(self) -> float:
        """The sum of the priced requests, or NaN if there are requests and none has a price."""
        return total_usd(self.tables.requests["cost_usd"])

    @property
    def unlogged_usd(self) -> float:
        return total_usd(self.tables.unlogged["cost_usd"])

    @property
    def unpriced_requests(self) -> int:
        return int(np.isnan(self.tables.requests["cost_usd"]).sum())

    @cached_property
    def basis(self) -> str:
        """How the figures came about, such as "measured" or "emulated and estimated"."""
        return display.basis(self.tables)

    def select(
        self, *, since: Moment = None, until: Moment = None, tz: Zone = None, **filters: Choice
    ) -> "Ledger":
        """The requests from `since` to `until`, both included, that match every filter.

        Days are cut in the zone `tz`, by default the user's. The filters are `session`, `person`, `project`,
        `folder`, `branch`, `client`, `policy`, `agent`, `kind`, `role`, `model` and `purpose`. Each takes a
        value or a list, and a model can be a family such as "opus".
        Misses stay what they were in the whole ledger, and `tools` keeps the earlier results that these
        requests still paid for. So selections that do not overlap add up to the whole.
        """
        period = None if since is None and until is None else Period(since, until, tz)
        selected = Ledger(notes=self._notes, logs=self.logs)
        selected.tables = Selection(self.tables, period, filters)
        return selected

    def by(self, *views: str | Iterable[str], tz: Zone = None) -> pd.DataFrame:
        """Requests, tokens and dollars, with the unlogged estimate beside them.

        A view is `day`, `week`, `month`, `subagent`, `prompt` or any filter of `select`. Days are cut in the
        zone `tz`, by default the user's, and `attrs["tz"]` of the result names it. The views `part`, `tool`
        and `target` add up the `profile` instead, and go with any view that is the same for a whole agent.
        """
        typed = [name for view in views for name in ([view] if isinstance(view, str) else view)]
        if not (names := [str(name).strip().lower() for name in typed]):
            raise LabError("Say what to group by, such as by('day') or by('role', 'model').")
        zone = time_zone(tz) if tz is not None or set(names) & set(PERIODS) else None
        frame = group_totals(self.tables, names, zone).frame()
        frame.attrs = {"tz": str(zone)} if zone else {}
        return frame

    def anonymized(self) -> "Ledger":
        """The same figures and simulations, with every name and id of the user's replaced by a number.

        Request ids, notes, the reason for each agent's model and the name of a price file are removed. Times,
        token counts, client versions, built-in names, whether a role is a reviewer or a plugin's, and the
        user's prices are kept. To share list prices instead, call `priced(None)` first.
        """
        recorded, catalog = anonymize(self.tables)
        note = "Anonymized: names and ids are replaced by numbers, and the source's notes are left out."
        return Ledger(recorded, prices=catalog, notes=[note])

    def priced(self, prices: Prices) -> "Ledger":
        """The same requests at other prices."""
        recorded = {name: partial(self.tables.recorded, name) for name in self.tables.recorded_names}
        return Ledger(recorded, prices=prices, notes=self._notes, logs=self.logs)

    def __repr__(self) -> str:
        return f"<Ledger: {display.headline(self.tables)}>"

    def document(self) -> Document:
        return display.document(self.tables, self.notes)

    def __getstate__(self) -> dict[str, Any]:
        return {"tables": self.tables, "_notes": self._notes, "logs": self.logs}


def _as_frame(table: Columns, names: list[str] | None) -> pd.DataFrame:
    if "parent" in table:
        parent = table["parent"].copy()
        parent[parent == ""] = np.nan
        table = table.assign(parent=parent)
    return table.frame(names)
