"""An experiment: tasks x policies x repeats, under one budget."""

import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import msgspec

from .. import launch
from ..catalog import Catalog
from ..emulator import Emulator
from ..errors import Interrupted, LabError, unknown
from ..inputs import dollars, one_of, parse_tokens, switch, whole_number
from ..paths import PathLike, typed_path
from ..signals import as_interrupt
from ..text.as_text import as_text
from ..text.document import Text
from ..text.words import join_text
from ..workspace.fingerprint import digest
from ..workspace.task import Task
from . import cost_estimate
from . import inputs as given
from .attempt import FORMAT, Attempt, Money
from .comparison import Comparison
from .design import LAB, Design, TaskRecord
from .dispatch import Dispatcher, default_share, progress_bar
from .migration import upgrade_design
from .runners import RUNNERS
from .store import Store, is_store
from .worker import NO_EVIDENCE, RunSpec, emulator_of, make_client

MAX_RUNS = 100_000
RUN_OPTIONS = (
    *("prices", "prices_on", "agents", "settings", "conventions", "permission_mode"),
    *("max_tokens", "max_retries", "timeout_seconds", "user_grants"),
)


class Experiment:
    """What to compare. Making one spends nothing, and only `run` with `live=True` or a `client` can.

    `options` are those of `sl.run` that all runs share.

    - `seed` decides the order of the arms, and `baseline` is the arm that the others are set against.
    - Each run has its own cache, unless `share_cache` is true.
    - `budget_usd` covers all runs. One run may spend `run_budget_usd`, by default the budget over the square
      root of the number of runs. A model without a price needs `budget_tokens`.
    - `store` is the folder to save runs in and to resume from. A run that used up its share of the budget is
      made again if the share is now larger. A run that dies with its process keeps its logged requests, and
      its whole share counts as spent.
    - `evidence=False` keeps no messages, answers, diffs or check output, and holds when you resume.
    - To add noise to emulated runs, give the script a method `seeded(seed)` that returns the script for one
      run.
    """

    def __init__(
        self,
        tasks: Any,
        policies: Any = None,
        *,
        repeats: int = 1,
        seed: int = 0,
        baseline: Any = None,
        budget_usd: float | None = None,
        budget_tokens: int | None = None,
        run_budget_usd: float | None = None,
        share_cache: bool = False,
        store: PathLike | None = None,
        evidence: bool | None = None,
        name: str | None = None,
        runner: str = LAB,
        **options: Any,
    ) -> None:
        self.policies = given.policies_by_label(policies)
        self.tasks = given.tasks_by_name(tasks)
        self.repeats = whole_number(repeats, "repeats")
        self.seed = seed if type(seed) is int else whole_number(seed, "seed", 0)
        self.baseline = given.label_among(baseline, self.policies)
        self.budget_usd = None if budget_usd is None else dollars(budget_usd, "budget_usd")
        self.budget_tokens = None if budget_tokens is None else parse_tokens(budget_tokens, "budget_tokens")
        self.run_budget_usd = None if run_budget_usd is None else dollars(run_budget_usd, "run_budget_usd")
        self.share_cache = switch(share_cache, "share_cache")
        self.runner = one_of(runner, "runner", RUNNERS)
        self.store = None if store is None else typed_path(store).resolve()
        self.evidence = None if evidence is None else switch(evidence, "evidence")
        self.name = str(name or (next(iter(self.tasks)) if len(self.tasks) == 1 else "experiment"))
        for name in options.keys() - RUN_OPTIONS:
            raise unknown("argument", name, [*vars(self), *RUN_OPTIONS])
        self.options = options
        if len(self) > MAX_RUNS:
            raise LabError(f"{len(self):,} runs are more than the limit of {MAX_RUNS:,} for one experiment.")

    @classmethod
    def load(cls, path: PathLike, **changes: Any) -> Self:
        """An experiment file. `changes` beat what it says."""
        return cls(**given.read_experiment(path) | changes)

    @staticmethod
    def open(store: PathLike) -> Comparison:
        """The results in a store, finished or not. It runs nothing."""
        return Comparison.open(store)

    def __len__(self) -> int:
        return len(self.tasks) * len(self.policies) * self.repeats

    def __repr__(self) -> str:
        shape = f"{len(self.tasks)} x {len(self.policies)} x {self.repeats}"
        return f"<Experiment {self.name}: {len(self):,} runs (tasks x policies x repeats: {shape})>"

    def estimate(self) -> cost_estimate.Estimate:
        """What the runs still to be made would cost live, and what difference they could detect.

        It sends nothing. A budget that was given, and that would cut the experiment short, is refused.
        """
        options = self._options(None, live=True)
        design = self._design(options, live=True, fingerprints=self.store is not None)
        self._check_arms(design, options)
        store = Store(self.store) if self.store and is_store(self.store) else None
        attempts: list[Attempt] = []
        note = cost_estimate.EMULATED_STORE if store else ""
        if store and store.design().basis == "measured":
            self._require_same(store, design)
            attempts, note = store.attempts(), ""
        estimate = cost_estimate.estimate_of(design, attempts, self.tasks, options, note)
        if (self.budget_usd, self.run_budget_usd, self.budget_tokens) != (None, None, None):
            estimate.require_enough_budget()
        return estimate

    def run(
        self, *, client: Any = None, live: bool = False, executor: Any = None, progress: bool = True
    ) -> Comparison:
        """Make every run that the store lacks. Without `live` or `client`, a script plays the model."""
        live = switch(live, "live")
        client = RUNNERS[self.runner].choose_client(client, live=live, share_cache=self.share_cache)
        executor = self._executor(executor, client)
        sample = make_client(client)
        live = live or launch.is_live(sample)
        options = self._options(emulator_of(sample), live=live)
        kept = self.store or (_new_store() if live else None)  # results that cost money are always kept
        if kept:
            Store(kept).hide_from(task.workspace for task in self.tasks.values())
        design = self._design(options, live=live, fingerprints=kept is not None)
        if not live:
            for name, record in design.tasks.items():
                emulator = emulator_of(sample) or Emulator(self.tasks[name].script)
                record.assumes, record.seeded = emulator.assumes, hasattr(emulator.script, "seeded")
        self._check_arms(design, options, needs_script=client is None and not live)
        store = Store(kept) if kept else Store.temporary()
        with as_interrupt(), store.lock():
            if is_store(store.folder):
                self._require_same(store, design)
            if live:
                self._announce(design, options, store)
            store.save_design(design)
            dispatcher = Dispatcher(design, store, executor, self._specs(design, client, options, store))
            try:
                with progress_bar(design, dispatcher, wanted=progress):
                    dispatcher.run()
            except KeyboardInterrupt:
                so_far = Comparison(design, store.attempts(), options["prices"], store, "It was interrupted.")
                raise Interrupted(so_far) from None
            return Comparison(design, dispatcher.attempts, options["prices"], store, dispatcher.obstacle)

    def _require_same(self, store: Store, design: Design) -> None:
        saved = store.design()
        if saved.format < FORMAT:
            saved = upgrade_design(saved, design, self.tasks)
        saved.require_same(design, store.folder)
        design.notes = saved.notes
        design.evidence = saved.evidence if self.evidence is None else self.evidence

    def _options(self, emulator: Emulator | None, *, live: bool) -> dict[str, Any]:
        catalog = Catalog.of(self.options.get("prices") or getattr(emulator, "catalog", None))
        day = self.options.get("prices_on") or getattr(emulator, "prices_on", None)
        if not (day or live) and self.store and is_store(self.store):
            day = Store(self.store).design().prices_on  # a newer catalog has a later date of its own
        return self.options | {"prices": catalog, "prices_on": None if live and not day else catalog.day(day)}

    def _design(self, options: dict[str, Any], *, live: bool, fingerprints: bool) -> Design:
        usd = launch.DEFAULT_BUDGET_USD if live and self.budget_usd is None else self.budget_usd
        budget = Money(usd, self.budget_tokens)
        share = default_share(budget, len(self))
        catalog = options["prices"]
        shared = {name: options.get(name) for name in ("max_tokens", "conventions", "permission_mode")}
        shared |= {"prices": dict(catalog.overrides)}
        if switch(options.get("user_grants", False), "user_grants"):  # older stores have no such entry
            shared["user_grants"] = True
        return Design(
            name=self.name,
            basis="measured" if live else "emulated",
            runner=self.runner,
            tasks={
                name: TaskRecord(task.check is not None, _fingerprint(task, options) if fingerprints else {})
                for name, task in self.tasks.items()
            },
            arms={label: policy.to_dict() for label, policy in self.policies.items()},
            baseline=self.baseline,
            repeats=self.repeats,
            seed=self.seed,
            share_cache=self.share_cache,
            evidence=self.evidence is not False,
            budget=budget,
            share=share if self.run_budget_usd is None else share._replace(usd=self.run_budget_usd),
            price_source=catalog.source,
            price_table=dict(catalog.overrides),
            prices_on=options["prices_on"] and str(options["prices_on"]),
            options={name: digest(msgspec.to_builtins(value)) for name, value in shared.items()},
        )

    def _check_arms(self, design: Design, options: dict[str, Any], *, needs_script: bool = False) -> None:
        """Check every arm, so that a mistake in the last shows before the first is paid for."""
        options = options | {"session": "check", "budget_tokens": design.share.tokens}
        for task, policy in product(self.tasks.values(), self.policies.values()):
            RUNNERS[self.runner].check(task, policy, needs_script=needs_script, **options)

    def _executor(self, executor: Any, client: Any) -> Executor | None:
        if hasattr(executor, "get_executor"):  # a Dask client
            executor = executor.get_executor(pure=False)
        if executor is None:
            return None
        if not isinstance(executor, Executor):
            raise LabError(
                f"executor must be a concurrent.futures.Executor or a Dask client, not {executor!r:.60}."
            )
        if client is not None and not callable(client) and not isinstance(executor, ThreadPoolExecutor):
            raise LabError("A client cannot be sent to a worker. Pass a function that makes one as client=.")
        if self.share_cache and not launch.is_live(client):
            raise LabError("Emulated runs can share a cache only in one process. Leave out the executor.")
        return executor

    def _specs(
        self, design: Design, client: Any, options: dict[str, Any], store: Store
    ) -> Callable[[Attempt], RunSpec]:
        clients = dict.fromkeys(self.tasks, client)
        if self.share_cache and client is None:
            prices = {name: options[name] for name in ("prices", "prices_on")}
            any_model = self.budget_tokens is not None
            clients = {
                name: Emulator(task.script, any_model=any_model, salt=name, **prices)
                for name, task in self.tasks.items()
            }

        def spec_for(attempt: Attempt) -> RunSpec:
            task, label, _ = attempt.cell
            return RunSpec(
                attempt=attempt,
                task=self.tasks[task],
                policy=self.policies[label],
                client=clients[task],
                options=options,
                seed=self.seed,
                share_cache=self.share_cache,
                store=store,
                runner=self.runner,
                live=design.basis == "measured",
                evidence=design.evidence,
            )

        return spec_for

    def _announce(self, design: Design, options: dict[str, Any], store: Store) -> None:
        estimate = cost_estimate.estimate_of(design, store.attempts(), self.tasks, options)
        if not estimate.empty:
            estimate.require_enough_budget()
            text = as_text(Text(join_text(estimate.headline, "" if design.evidence else NO_EVIDENCE)))
            print(text, f"Saving to {store.folder}", sep="\n", file=sys.stderr, flush=True)


def compare(
    tasks: Any,
    policies: Any = None,
    *,
    client: Any = None,
    live: bool = False,
    executor: Any = None,
    progress: bool = True,
    **settings: Any,
) -> Comparison:
    """Run a task, or several, under each policy: by default inline, by forks and by independent subagents.

    `settings` are those of `Experiment`, such as `repeats`, `budget_usd`, `seed`, `store` and `runner`.
    With `live=True` it spends, with your API key or, for `runner="claude-code"`, that client's own sign-in.
    """
    return Experiment(tasks, policies, **settings).run(
        client=client, live=live, executor=executor, progress=progress
    )


def _new_store() -> Path:
    return (
        Path.home() / ".subagent-lab" / "experiments" / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid4().hex[:4]}"
    )


def _fingerprint(task: Task, options: Mapping[str, Any]) -> dict[str, str]:
    """The user's own agents and settings shape a run too, though they are outside the workspace."""
    project = task.project(
        task.workspace if isinstance(task.workspace, Path) else None,
        agents=options.get("agents"),
        settings=options.get("settings"),
        conventions=options.get("conventions", "claude-code"),
        prices=options["prices"],
    )
    agents = [(replace(agent, source=""), project.instructions(agent)) for agent in project.available()]
    profiles = [replace(profile, source="") for profile in project.profiles.values()]
    return {
        "content": task.fingerprint(),
        "configuration": digest([agents, profiles, project.instructions(None), project.settings]),
    }
