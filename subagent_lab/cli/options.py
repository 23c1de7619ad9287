"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Json = Annotated[bool, Option("--json", help="Print the table as JSON records.")]
Csv = Annotated[bool, Option("--csv", help="Print the table as CSV.")]
Prices = Annotated[
    Path | None, Option("--prices", help="Your own price table (YAML), laid over the list prices.")
]

Histories = Annotated[
    list[str] | None,
    Argument(
        help="Transcripts, archives or saved ledgers, each as PATH or PERSON=PATH. Default: your history."
    ),
]
Sample = Annotated[bool, Option("--sample", help="Use the synthetic sample history.")]
Since = Annotated[str | None, Option(help="First day, month or time, such as 2026-10-07.")]
Until = Annotated[str | None, Option(help="Last day, month or time, included.")]
Zone = Annotated[str | None, Option("--tz", "--timezone", help="Such as UTC. Default: this computer's.")]
Filter = Annotated[list[str] | None, Option(help="Only these. Can be repeated.")]

Model = Annotated[str | None, Option(help="The main agent's model: an alias or an id.")]
SubagentModel = Annotated[str | None, Option(help="The model of independent subagents.")]
CompactWindow = Annotated[str | None, Option(help="Tokens, such as 150k, or off.")]
CacheTtl = Annotated[str | None, Option(help="5m, 1h or off.")]
Agents = Annotated[str | None, Option(help="More agents: JSON, or an agent file or folder.")]
Settings = Annotated[Path | None, Option(help="A settings file that you trust.")]
Conventions = Annotated[str, Option(help="claude-code or veai.")]
Live = Annotated[bool, Option("--live", help="Send requests to the API, which costs money.")]
BudgetUsd = Annotated[float | None, Option("--budget-usd", "--max-budget-usd", help="The most to spend.")]
BudgetTokens = Annotated[int | None, Option(help="A budget in tokens, for a model without a price.")]


def given(**filters: list[str] | None) -> dict[str, Any]:
    """The filters that were typed, as arguments for `Ledger.select`."""
    return {name: values for name, values in filters.items() if values}
