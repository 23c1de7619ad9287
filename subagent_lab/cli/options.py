"""Options that several commands share."""

from pathlib import Path
from typing import Any

import click

json = click.option("--json", is_flag=True, help="Print the table as JSON records.")
csv = click.option("--csv", is_flag=True, help="Print the table as CSV.")
prices = click.option(
    "--prices",
    type=click.Path(path_type=Path),
    help="Your own price table (YAML), laid over the list prices.",
)
paths = click.argument("paths", nargs=-1)
PATHS = "PATHS: Transcripts, archives or saved ledgers, each as PATH or PERSON=PATH. Default: your history."
sample = click.option("--sample", is_flag=True, help="Use the synthetic sample history.")
since = click.option("--since", help="First day, month or time, such as 2026-10-07.")
until = click.option("--until", help="Last day, month or time, included.")
tz = click.option("--tz", "--timezone", help="Such as UTC. Default: this computer's.")
project = click.option("--project", multiple=True, help="Only these. Can be repeated.")
session = click.option("--session", multiple=True, help="Only these. Can be repeated.")
person = click.option("--person", multiple=True, help="Only these. Can be repeated.")
model = click.option("--model", help="The main agent's model: an alias or an id.")
subagent_model = click.option("--subagent-model", help="The model of independent subagents.")
compact_window = click.option("--compact-window", help="Tokens, such as 150k, or off.")
cache_ttl = click.option("--cache-ttl", help="5m, 1h or off.")
agents = click.option("--agents", help="More agents: JSON, or an agent file or folder.")
settings = click.option("--settings", type=click.Path(path_type=Path), help="A settings file that you trust.")
conventions = click.option(
    "--conventions", default="claude-code", show_default=True, help="claude-code or veai."
)
live = click.option("--live", is_flag=True, help="Send requests to the API, which costs money.")
budget_usd = click.option("--budget-usd", "--max-budget-usd", type=float, help="The most to spend.")
budget_tokens = click.option(
    "--budget-tokens", type=int, help="A budget in tokens, for a model without a price."
)


def given(**filters: tuple[str, ...]) -> dict[str, Any]:
    """The filters that were typed, as arguments for `Ledger.select`."""
    return {name: list(values) for name, values in filters.items() if values}
