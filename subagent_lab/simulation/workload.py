"""Work as numbers, free of any policy."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ..catalog import Catalog, Prices
from ..errors import LabError
from ..files import read_yaml
from ..ledger import Ledger
from ..ledger.arrays import release_memory, take_or_blank, text
from ..paths import PathLike
from .assumptions import Assumed, Assumptions
from .builders.sampled import sample_sessions
from .builders.written import build_from_steps
from .dtypes import NONE
from .from_ledger import build_from_ledger
from .from_ledger.paired_runs import paired_steps
from .workload_tables import WorkloadTables

Tokens = int | str

_OF_LEDGER: "WeakKeyDictionary[Ledger, Workload]" = WeakKeyDictionary()


class Workload(WorkloadTables):
    """Main agents and their subtasks, as growth, output, durations and idle gaps.

    Make one with `from_ledger`, `teaching`, `sample`, `written` or `load`.
    """

    @staticmethod
    def of(source: Any) -> "Workload":
        """The workload of a Workload, a Ledger, or anything with a `ledger`."""
        if isinstance(source, Workload):
            return source
        ledger = ledger_of(source)
        if ledger not in _OF_LEDGER:
            _OF_LEDGER[ledger] = Workload.from_ledger(ledger)
        return _OF_LEDGER[ledger]

    @staticmethod
    def from_ledger(ledger: Any, *, stretches: bool | int = False) -> "Workload":
        """The work that a ledger records.

        With `stretches`, each run of at least that many read-only requests in a main agent (5 for True)
        becomes an inline subtask with the role `read-only-stretch`, which a policy can then delegate.
        """
        return _wrap(build_from_ledger(ledger_of(ledger), stretches))

    @staticmethod
    def written(
        sessions: Mapping[str, Any] | Sequence[Mapping[str, Any]], *, prices: Prices = None
    ) -> "Workload":
        """A session written out step by step, or a list of them.

        Sizes are in tokens, and default to 0.

        A session has a `system` prompt and `steps`, or the arguments of `teaching` under that key. Its
        `model`, `cache_ttl` and `compact_window` default to sonnet, 5m and 400k. Its `client` is lab,
        claude-code or api. With `fixed_split: true` the task hands out the subtasks, so the parent writes no
        briefs. It can also have a `name`, `project`, `date` and `assumptions`.

        A step is one request. Its prompt is the one before, that one's reply, any reports, and `add` more
        tokens. It replies with `output` tokens, takes `seconds` (8) after a `pause`, and is sent `repeat`
        times. It hands out its `subtasks` together, and the next step reads their reports. `model` and
        `cache_ttl` switch from this step on. `still_cached` breaks the cache here and leaves that many tokens
        to read. `keeps` is what each later compaction restates, such as the task.

        A subtask has a `role`, a `brief`, `steps` and a `report`, and there are `count` of it. As an
        independent agent it starts with its `system` prompt (by default as large as its parent's), the text
        `shared` with its siblings, and its `rereading`. Its `strategy`, `model`, `cache_ttl`,
        `compact_window` and `background` say how it runs when the policy does not. By default it is
        independent, on its parent's model.
        """
        return _wrap(build_from_steps(sessions, Catalog.of(prices), TEACHING, "The workload"))

    @staticmethod
    def load(path: PathLike, *, prices: Prices = None) -> "Workload":
        """A YAML file with the keys of `written`, or with the arguments of `teaching` under that key."""
        return _wrap(build_from_steps(read_yaml(path), Catalog.of(prices), TEACHING, Path(path).name))

    @staticmethod
    def teaching(
        *,
        parent_context: Tokens = 50_000,
        subtasks: int = 3,
        steps: int = 10,
        step_tokens: Tokens = 2_000,
        brief: Tokens = 500,
        report: Tokens = 1_000,
        rereading: Tokens = 5_000,
        system: Tokens = 12_000,
        output: Tokens = 200,
        later_steps: int = 5,
        step_seconds: float = 8,
        pause_seconds: float = 0,
        background: bool = False,
        model: str = "sonnet",
        client: str = "lab",
        prices: Prices = None,
    ) -> "Workload":
        """A parent that hands out `subtasks` jobs of `steps` tool calls, then makes `later_steps` more.

        Each step adds `step_tokens` to the context, of which `output` are the model's own. A fresh agent
        starts with `system` tokens, its brief, and `rereading` tokens that the parent had. `pause_seconds`
        pass before each of the later steps.
        """
        arguments = {name: value for name, value in locals().items() if name != "prices"}
        return Workload.written({"teaching": arguments}, prices=prices)

    @staticmethod
    def sample(seed: int = 0, *, sessions: int = 1, model: str = "sonnet") -> "Workload":
        """Synthetic Claude Code sessions, drawn from the distributions of public transcripts."""
        workload = Workload.written(sample_sessions(seed, sessions, model))
        return replace(workload, notes=(f"A synthetic workload, drawn with seed {seed}.",))

    def assuming(self, assumptions: Assumed = None, **given: Any) -> "Workload":
        """The same work, with these assumptions in place of its own."""
        chosen = Assumptions.of(given).over(Assumptions.of(assumptions))
        return replace(self, assumptions=chosen.over(self.assumptions))

    def to_frame(self) -> pd.DataFrame:
        """A row for each main agent and subtask."""
        agents, first = self.agents, self.agents["first"]

        def total(column: str) -> Any:
            return np.add.reduceat(self.steps[column], first)

        return pd.DataFrame(
            {
                "session": self.sessions["session"][agents["session"]],
                "agent": agents["agent"],
                "parent": take_or_blank(agents["agent"], agents["parent"]),
                "kind": agents["kind"],
                "role": agents["role"],
                "model": text(self.models[first]),
                "steps": agents["end"] - first,
                "opening_tokens": self.steps["growth"][first],
                "growth_tokens": total("growth") - self.steps["growth"][first],
                "output_tokens": total("output") + total("unlogged_output"),
                "brief_tokens": agents["brief"],
                "report_tokens": agents["report"],
                "reread_tokens": total("reread") + agents["reread"],
                "background": agents["background"],
                "movable": agents["movable"],
            }
        )

    def __repr__(self) -> str:
        subtasks = int((self.agents["parent"] != NONE).sum())
        return (
            f"<Workload: {self.sessions.size:,} sessions, {subtasks:,} subtasks, {self.steps.size:,} steps>"
        )


TEACHING = {
    name: parameter.default
    for name, parameter in inspect.signature(Workload.teaching).parameters.items()
    if name != "prices"
}


def _wrap(tables: WorkloadTables) -> Workload:
    return Workload(**{one.name: getattr(tables, one.name) for one in fields(tables) if one.init})


def release_workload(ledger: Ledger) -> None:
    """Frees the workload that `Workload.of` keeps for the ledger."""
    _OF_LEDGER.pop(ledger, None)
    release_memory()


def measure_steps(source: Any) -> Assumptions:
    """The assumption `steps`, measured from live runs of the same task on two models, such as a comparison's.

    Give the result as `assumptions=` to a what-if on other work. Other changes of model keep their defaults.

    Runs pair up if they completed the same task under policies that differ only in a model. The central value
    is the ratio of their requests. From five pairs on, the range is their 10th to 90th percentile, and at
    least a factor of 1.25 each way. Fewer pairs only widen the published range. A ledger that holds such runs
    uses them by itself.
    """
    if steps := paired_steps(ledger_of(source).tables):
        return Assumptions(steps=steps)
    raise LabError(
        "There are no paired runs here: completed live runs of one task, under policies that differ only in "
        "a model. Emulated runs do not count, since a script takes the same steps on any model."
    )


def ledger_of(source: Any) -> Ledger:
    ledger = getattr(source, "ledger", source)
    if not isinstance(ledger, Ledger):
        raise LabError(
            f"Expected a Ledger, a Workload, a run or a comparison, not {type(source).__name__}. "
            "Read a path with subagent_lab.load or Workload.load first."
        )
    return ledger
