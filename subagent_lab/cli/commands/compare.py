"""`subagent-lab compare`"""

import shutil
import signal
import sys
import warnings
from contextlib import AbstractContextManager, nullcontext
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...errors import Interrupted, LabError, LabWarning
from ...policy import STRATEGIES, Policy
from ...units import format_usd
from .. import options
from ..output import require_one_format, say, show

if TYPE_CHECKING:
    from ...experiments import Comparison

_TARGET = (
    "TARGET: A bundled task, a folder to survey, a task file, an experiment file, or a store to show again."
)


@click.command(epilog=_TARGET)
@click.argument("target", default="three-modules")
@click.option("--strategy", multiple=True, help="inline, fork or independent. All three by default.")
@click.option("--model", multiple=True, help="The main agent's model: an alias or an id.")
@click.option("--subagent-model", multiple=True, help="The model of independent subagents.")
@click.option("--compact-window", multiple=True, help="Tokens, such as 150k, or off.")
@click.option("--cache-ttl", multiple=True, help="5m, 1h or off.")
@click.option("--repeats", type=int, help="Runs of each arm. One by default.")
@click.option("--seed", type=int, help="Decides the order of the runs.")
@options.live
@click.option("--estimate", is_flag=True, help="Only show what --live would cost.")
@options.budget_usd
@options.budget_tokens
@click.option("--run-budget-usd", type=float, help="The most for any one run to spend.")
@click.option(
    "--store", type=click.Path(path_type=Path), help="A folder to save the runs in, and to resume from."
)
@click.option(
    "--workers", type=click.IntRange(1, 60), default=1, show_default=True, help="Processes to run in."
)
@options.agents
@options.settings
@options.prices
@options.json
@options.csv
def command(
    target: str,
    strategy: tuple[str, ...],
    model: tuple[str, ...],
    subagent_model: tuple[str, ...],
    compact_window: tuple[str, ...],
    cache_ttl: tuple[str, ...],
    repeats: int | None,
    seed: int | None,
    live: bool,
    estimate: bool,
    budget_usd: float | None,
    budget_tokens: int | None,
    run_budget_usd: float | None,
    store: Path | None,
    workers: int,
    agents: str | None,
    settings: Path | None,
    prices: Path | None,
    json: bool,
    csv: bool,
) -> None:
    """Run a task inline, by forks and by independent subagents, and compare the bills.

    Without --live, a script plays the model and nothing is spent. Give a policy option more than once
    to compare its values, as in --model sonnet --model haiku.
    """
    require_one_format(json=json, csv=csv)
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
        raise SystemExit(130) from None
    _print(result, json=json, csv=csv)
    raise SystemExit(1 if result.remaining else 0)


def _arms(**given: tuple[str, ...]) -> dict[str, Policy] | None:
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


def _split(name: str, values: tuple[str, ...]) -> list[str]:
    return [*values] if name == "compact_window" else [part for value in values for part in value.split(",")]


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
