"""`subagent-lab compare`"""

import shutil
import sys
import warnings
from contextlib import AbstractContextManager, nullcontext
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...errors import Interrupted, LabError, LabWarning
from ...inputs import plain_name
from ...policy import STRATEGIES, Policy
from ...text.as_text import WIDTH, as_text
from .. import options
from ..output import say, show

if TYPE_CHECKING:
    from ...experiments import Comparison

_TARGET = (
    "TARGET: A bundled task, a folder to survey, a task file or table, an experiment file, or a store to "
    "show again."
)


@click.command(epilog=_TARGET)
@click.argument("target", default="three-modules")
@options.policy(multiple=True)
@click.option("--repeats", type=int, help="Runs of each arm. One by default.")
@click.option("--seed", type=int, help="Decides the order of the runs.")
@click.option("--runner", help="lab, which is the default, or claude-code for the `claude` on PATH.")
@options.spending
@click.option("--estimate", is_flag=True, help="Only show what --live would cost.")
@click.option("--run-budget-usd", type=float, help="The most for any one run to spend.")
@click.option(
    "--store", type=click.Path(path_type=Path), help="A folder to save the runs in, and to resume from."
)
@click.option(
    "--evidence/--no-evidence",
    default=None,
    help="Whether the store keeps each run's messages, answer, diff and check output. It does by default.",
)
@click.option(
    "--workers", type=click.IntRange(1, 60), default=1, show_default=True, help="Processes to run in."
)
@options.limits
@options.configuration
@options.formats
def command(
    target: str, live: bool, estimate: bool, workers: int, json: bool, csv: bool, **settings: Any
) -> None:
    """Run a task inline, by forks and by independent subagents, and compare the bills.

    Without --live, a script plays the model and nothing is spent. Give a policy option more than once
    to compare its values, as in --model sonnet --model haiku. With --strategy any, the model decides
    whether to delegate.
    """
    chosen = options.typed_options(**settings)
    if grid := options.pop_policy_grid(chosen):
        chosen["policies"] = _arms(grid)
    from ...experiments import Comparison, is_store

    if is_store(target):
        if live or estimate or chosen.keys() - {"prices"}:
            raise LabError(f"{target} is a store. To resume it, name its task and add --store {target}.")
        saved = Comparison.open(target, **chosen)
        _print(saved, json=json, csv=csv)
        raise SystemExit(1 if saved.not_done else 0)
    from ... import datasets
    from ...experiments import Experiment, is_experiment_file

    experiment = (Experiment.load if is_experiment_file(target) else Experiment)(target, **chosen)
    if estimate:
        table = experiment.estimate()
        return show(table, json=json, csv=csv, after=[f"Estimated: {table.headline}"])
    if not live:  # the notes repeat them at the end, and only a live run must warn before it spends
        warnings.simplefilter("ignore", LabWarning)
    try:
        with _pool(workers, side_by_side=target in datasets.TASKS and not live) as pool:
            result = experiment.run(live=live, executor=pool)
    except Interrupted as interrupt:
        if isinstance(interrupt.result, Comparison):  # else it came before the first run
            _print(interrupt.result, json=json, csv=csv)
        raise SystemExit(130) from None
    _print(result, json=json, csv=csv)
    raise SystemExit(1 if result.not_done else 0)


def _arms(grid: dict[str, list[str]]) -> dict[str, Policy]:
    """Every combination of the values given, each labelled by what sets it apart."""
    typed = grid.pop("strategy", STRATEGIES)
    strategies = [None if plain_name(name) == "any" else Policy(name).strategy for name in typed]
    if "subagent_model" in grid and {"independent", None}.isdisjoint(strategies):
        raise LabError(
            "--subagent-model applies to independent subagents. A fork runs on its parent's model."
        )
    choices: dict[str, Any] = {"strategy": strategies, **grid}
    varied = [name for name, values in choices.items() if len(values) > 1] or ["strategy"]
    arms = {}
    for values in product(*choices.values()):
        fields: dict[str, Any] = dict(zip(choices, values, strict=True))
        if fields["strategy"] not in ("independent", None):
            fields["subagent_model"] = None
        policy = Policy(**fields)
        arms[Policy.of({name: getattr(policy, name) for name in varied}).label] = policy
    return arms


def _pool(workers: int, *, side_by_side: bool) -> AbstractContextManager[Any]:
    from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
    from multiprocessing import get_context

    from ...experiments.worker import prepare_process

    if workers == 1:
        # A bundled task mostly waits for its tests. A user's commands might fight over a port, so take turns.
        return ThreadPoolExecutor(len(STRATEGIES)) if side_by_side else nullcontext()
    return ProcessPoolExecutor(workers, get_context("spawn"), prepare_process)


def _print(result: "Comparison", *, json: bool, csv: bool) -> None:
    columns = shutil.get_terminal_size((WIDTH, 24)).columns if sys.stdout.isatty() else WIDTH
    text = as_text(result.document(), min(WIDTH, max(columns, 40)))
    if json or csv:
        show(result.summary.reset_index(), json=json, csv=csv, after=[text])
    else:
        say(text)
