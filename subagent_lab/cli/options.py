"""Options that several commands share."""

import os
from collections.abc import Callable, Iterable
from functools import reduce, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import LabError
from ..paths import typed_path
from ..policy import FIELDS
from ..text.words import LIST_COMMA

if TYPE_CHECKING:
    from ..ledger import Ledger

Decorator = Callable[[Any], Any]


def _together(*options: Decorator) -> Decorator:
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


def at_most_one(*names: str) -> Decorator:
    """Refuse a command line that has several of these options, before any work is done."""
    *others, last = ["PATHS" if name == "paths" else f"--{name.replace('_', '-')}" for name in names]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def check_and_run(**values: Any) -> None:
            if sum(values[name] not in (None, (), False) for name in names) > 1:
                raise LabError(f"Choose one of {', '.join(others)} and {last}.")
            command(**values)

        return check_and_run

    return decorate


formats = _together(
    click.option("--json", is_flag=True, help="Print the table as JSON records."),
    click.option("--csv", is_flag=True, help="Print the table as CSV."),
    at_most_one("json", "csv"),
)
prices = click.option(
    "--prices",
    type=click.Path(path_type=Path),
    help="Your own price table (YAML), laid over the list prices.",
)
prices_on = click.option("--prices-on", help="Date of the prices. Default: the price table's.")

paths = click.argument("paths", nargs=-1)
PATHS = "PATHS: Logs, archives, saved ledgers or experiments, as PATH or PERSON=PATH. Default: your history."
client = click.option("--client", multiple=True, help="Only this client, such as codex. Can be repeated.")
history = _together(
    client,
    click.option(
        "--no-cache", "cache", flag_value=False, default=True, help="Read every log, and store nothing."
    ),
)
sample = _together(
    click.option("--sample", is_flag=True, help="Use the synthetic sample history."),
    at_most_one("paths", "sample"),
)
days = _together(
    click.option("--days", help="Only the history's last days, such as 7, or all."),
    at_most_one("days", "since"),
)
selection = _together(
    click.option("--since", help="First day, month or time, such as 2026-10-07."),
    click.option("--until", help="Last day, month or time, included."),
    click.option("--tz", "--timezone", help="Such as UTC. Default: this computer's."),
    click.option("--project", multiple=True, help="Only these. Can be repeated."),
    click.option("--session", multiple=True, help="Only these. Can be repeated."),
    click.option("--person", multiple=True, help="Only these. Can be repeated."),
)


def policy(*names: str, multiple: bool = False) -> Decorator:
    """Options for these fields of a Policy, or for all of them."""
    fields = [name.replace("-", "_") for name in names or FIELDS]
    return _together(
        *(
            click.option(f"--{name.replace('_', '-')}", multiple=multiple, help=FIELDS[name].help)
            for name in fields
        )
    )


configuration = _together(
    click.option("--agents", help="More agents: JSON, or an agent file or folder."),
    click.option("--settings", type=click.Path(path_type=Path), help="A settings file that you trust."),
    click.option("--conventions", help="claude-code, which is the default, or veai."),
    prices,
)
budget_usd = click.option("--budget-usd", "--max-budget-usd", type=float, help="The most to spend.")
spending = _together(
    click.option("--live", is_flag=True, help="Send requests to the API, which costs money."),
    budget_usd,
    click.option("--budget-tokens", help="A budget in tokens, such as 500k, for a model without a price."),
)
limits = _together(
    click.option("--max-tokens", help="The longest reply, thinking included, such as 64k."),
    click.option("--max-retries", help="How often a failed request is sent again."),
    click.option("--timeout-seconds", help="How long the server may stay silent."),
    click.option(
        "--user-grants",
        is_flag=True,
        default=None,
        help="Also allow what your own Claude Code settings allow, though nobody watches this run.",
    ),
)


def tune_libraries() -> None:
    """For a command that reads a history, before it imports NumPy and Arrow."""
    # Arrow's own allocator keeps a second pool beside NumPy's. For one load, sharing is faster and smaller.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # an idle one spins on a core that could be reading


def load_history(paths: Iterable[str], **settings: Any) -> "Ledger":
    """`load` for the PATHS of a command, where a saved experiment stands for its ledger."""
    from ..history.load import load
    from ..history.sources import from_arguments

    tune_libraries()

    def source(path: str) -> "Ledger | str":
        if not os.path.isdir(typed_path(path) / "runs"):  # noqa: PTH112 (saves importing pandas first)
            return path
        from ..experiments import Comparison, is_store

        return Comparison.open(path, prices=settings.get("prices")).ledger if is_store(path) else path

    return load(from_arguments(paths, source), **settings)


def chosen_history(
    paths: tuple[str, ...],
    prices: Path | None,
    client: tuple[str, ...],
    cache: bool,
    sample: bool = False,
    tools: bool = True,
    **selection: Any,
) -> "Ledger":
    """The history that the options name."""
    if sample:
        from ..datasets.sample_history import history

        ledger = history().priced(prices)
        selection |= {"client": client}
    else:
        ledger = load_history(paths, client=client, cache=cache, prices=prices, tools=tools)
    return _select(ledger, **selection)


def _select(ledger: "Ledger", days: str | None = None, **selection: Any) -> "Ledger":
    """The part of a ledger that the options `days` and `selection` name."""
    from ..ledger.days import day_count, start_of_last_days, time_zone

    chosen, count = typed_options(**selection), day_count(days, "--days")
    zone = time_zone(chosen.pop("tz", None)) if count or "tz" in chosen else None
    if chosen:
        ledger = ledger.select(tz=zone, **chosen)
    first = zone and start_of_last_days(ledger.tables.requests["time"], count, zone)
    return ledger.select(since=first, tz=zone) if first else ledger


def typed_options(**values: Any) -> dict[str, Any]:
    """The options that were typed, so that the others keep the library's defaults."""
    return {name: value for name, value in values.items() if value not in (None, ())}


def pop_policy_grid(given: dict[str, Any]) -> dict[str, Any]:
    """Takes the policy options out of `given`. Each may be repeated, or list its values with commas."""
    typed = typed_options(**{name: given.pop(name, None) for name in FIELDS})
    return {name: [part for value in typed[name] for part in LIST_COMMA.split(value)] for name in typed}
