"""`subagent-lab compare`"""

import shutil
import signal
import sys
import warnings
from contextlib import AbstractContextManager, nullcontext
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from ...errors import Interrupted, LabError, LabWarning
from ...policy import STRATEGIES, Policy
from ...units import format_usd
from .. import options
from ..output import say, show

if TYPE_CHECKING:
    from ...experiments import Comparison

_TARGET = "A bundled task, a folder to survey, a task file, an experiment file, or a store to show again."
_Values = list[str] | None


def command(
    target: Annotated[str, Argument(help=_TARGET)] = "three-modules",
    strategy: Annotated[_Values, Option(help="inline, fork or independent. All three by default.")] = None,
    model: Annotated[_Values, Option(help="The main agent's model: an alias or an id.")] = None,
    subagent_model: Annotated[_Values, Option(help="The model of independent subagents.")] = None,
    compact_window: Annotated[_Values, Option(help="Tokens, such as 150k, or off.")] = None,
    cache_ttl: Annotated[_Values, Option(help="5m, 1h or off.")] = None,
    repeats: Annotated[int | None, Option(help="Runs of each arm. One by default.")] = None,
    seed: Annotated[int | None, Option(help="Decides the order of the runs.")] = None,
    live: options.Live = False,
    estimate: Annotated[bool, Option("--estimate", help="Only show what --live would cost.")] = False,
    budget_usd: options.BudgetUsd = None,
    budget_tokens: options.BudgetTokens = None,
    run_budget_usd: Annotated[float | None, Option(help="The most for any one run to spend.")] = None,
    store: Annotated[Path | None, Option(help="A folder to save the runs in, and to resume from.")] = None,
    workers: Annotated[int, Option(min=1, max=60, help="Processes to run in.")] = 1,
    agents: options.Agents = None,
    settings: options.Settings = None,
    prices: options.Prices = None,
    json: options.Json = False,
    csv: options.Csv = False,
) -> None:
    """Run a task inline, by forks and by independent subagents, and compare the bills.

    Without --live, a script plays the model and nothing is spent. Give a policy option more than once
    to compare its values, as in --model sonnet --model haiku.
    """
    if json and csv:
        raise LabError("Choose one of --json and --csv.")
    policies = _arms(
        strategy=strategy,
        model=model,
        subagent_model=subagent_model,
        compact_window=compact_window,
        cache_ttl=cache_ttl,
    )
    from ... import datasets, launch
    from ...experiments import Comparison, Experiment, is_experiment_file, is_store

    budgets = {"budget_usd": budget_usd, "budget_tokens": budget_tokens, "run_budget_usd": run_budget_usd}
    given = {
        "policies": policies,
        "repeats": repeats,
        "seed": seed,
        "store": store,
        "prices": prices,
        "agents": agents,
        "settings": settings,
        **budgets,
    }
    chosen: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if is_store(target):
        if live or estimate or chosen.keys() - {"prices"}:
            raise LabError(f"{target} is a store. To resume it, name its task and add --store {target}.")
        return _print(Comparison.open(target, prices=prices), json=json, csv=csv)
    experiment = (Experiment.load if is_experiment_file(target) else Experiment)(target, **chosen)
    if estimate:
        table = experiment.estimate()
        total = f"Estimated: {format_usd(table['cost_usd'].sum(skipna=False))} in all."
        return show(table, json=json, csv=csv, after=[f"{total} A real model may take several times that."])
    if not live:  # the notes repeat them at the end, and only a live run must warn before it spends
        warnings.simplefilter("ignore", LabWarning)
    try:
        with _pool(workers, side_by_side=target in datasets.TASKS and not live) as pool:
            result = experiment.run(client=launch.live_client if live else None, executor=pool)
    except Interrupted as interrupt:
        if isinstance(interrupt.result, Comparison):  # else it came before the first run
            _print(interrupt.result, json=json, csv=csv)
        raise Exit(130) from None
    _print(result, json=json, csv=csv)
    raise Exit(1 if result.remaining else 0)


def _arms(**given: _Values) -> dict[str, Policy] | None:
    """Every combination of the values given, each labelled by what sets it apart."""
    grid = {name: _split(name, values) for name, values in given.items() if values}
    if not grid:
        return None
    strategies = [str(Policy(name).strategy) for name in grid.pop("strategy", STRATEGIES)]
    if "subagent_model" in grid and "independent" not in strategies:
        raise LabError(
            "--subagent-model applies to independent subagents. A fork runs on its parent's model."
        )
    grid = {"strategy": strategies} | grid
    varied = [name for name, values in grid.items() if len(values) > 1] or ["strategy"]
    arms = {}
    for values in product(*grid.values()):
        fields: dict[str, Any] = dict(zip(grid, values, strict=True))
        if fields["strategy"] != "independent":
            fields["subagent_model"] = None
        policy = Policy(**fields)
        arms[Policy.of({name: getattr(policy, name) for name in varied}).label] = policy
    return arms


def _split(name: str, values: list[str]) -> list[str]:
    return values if name == "compact_window" else [part for value in values for part in value.split(",")]


def _pool(workers: int, *, side_by_side: bool) -> AbstractContextManager[Any]:
    from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
    from multiprocessing import get_context

    if workers == 1:
        # A bundled task mostly waits for pytest. A user's commands might fight over a port, so take turns.
        return ThreadPoolExecutor(len(STRATEGIES)) if side_by_side else nullcontext()
    # Ctrl-C reaches every process. Only this one acts on it, and tells the others to stop and save.
    return ProcessPoolExecutor(workers, get_context("spawn"), signal.signal, (signal.SIGINT, signal.SIG_IGN))


def _print(result: "Comparison", *, json: bool, csv: bool) -> None:
    from ...experiments.display import WIDTH, as_text

    columns = shutil.get_terminal_size((WIDTH, 24)).columns if sys.stdout.isatty() else WIDTH
    text = as_text(result, min(WIDTH, max(columns, 40)))
    if json or csv:
        show(result.summary.reset_index(), json=json, csv=csv, after=[text])
    else:
        say(text)
