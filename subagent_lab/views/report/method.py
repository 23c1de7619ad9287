"""The last section: where the figures came from, and what the report leaves out."""

import re
from collections.abc import Iterable, Iterator

from ... import __version__
from ...ledger import Ledger
from ...simulation import Workload
from ...simulation.studies.result import ASSUMPTION_NAMES
from ...text.document import Aside, Block, Points, Table, table
from ...text.words import between, capital, count_of, format_tokens
from .bill import Bill

BASES = {
    "measured": "Measured: token counts that the API reported, each request counted once.",
    "emulated": "Emulated: a script played the model, offline. It shows cost and never quality.",
    "estimated": "Estimated: worked out from the logs, which do not state it.",
    "simulated": "Simulated: the work replayed by the cache and price rules. It says nothing of quality.",
}
UNCHECKED = (
    "The simulator has been checked against a few real changes of model and of cache lifetime, but no "
    "other change has met a real bill."
)
# A note can quote a path, a setting or a model's words. Only these openings, which cannot, are passed on.
_SAFE_NOTE = re.compile(
    r"(Counted once|Not in the (logged )?total): [a-z\d, ]+(?=\.( [A-Za-z ]+\.)?$)"
    r"|Cache use is unknown for [\d,]+ requests?\. [A-Za-z, ]+(?=\.$)"
    r"|Skipped [\d,]+ unreadable lines? in [\d,]+ files?"
    r"|Could not read [\d,]+ files?"
    r"|Ledgers with different prices were joined"
    r"|[\d,]+ subagent runs keep their strategy under every policy"
)
_SAID_ELSEWHERE = (
    "Anonymized:",
    "Emulated:",
    "Simulated under",
    "Synthetic",
    "A synthetic",
    "No requests found",
)


def method(bill: Bill, notes: Iterable[str], anonymous: bool) -> Iterator[Block]:
    ledger = bill.ledger
    bases = set(ledger.basis.split(" and "))
    if bill.has_cost:
        bases.add("estimated")
    prices = (
        f"Dollars are {ledger.catalog.source}, as known on {ledger.catalog.date}. "
        "A subscription is billed otherwise."
    )
    if bill.is_replayed:
        bases.add("simulated")
        prices += " The bill is priced at each request's date, and every saving at that one date."
        notes = [*notes, *Workload.of(ledger).notes]
    points = [
        *(text for basis, text in BASES.items() if basis in bases),
        UNCHECKED if bill.is_replayed else "",
        prices,
    ]
    yield Points([*filter(None, points), *safe_notes(notes)])
    yield colophon(anonymous, bill.has_labels)  # after the long table, it could be alone on a printed page
    if bill.is_replayed:
        yield _assumptions(ledger)


def safe_notes(notes: Iterable[str]) -> Iterator[str]:
    withheld = 0
    for note in dict.fromkeys(notes):
        if safe := _SAFE_NOTE.match(note):
            yield f"{safe[0]}."
        else:
            withheld += not note.startswith(_SAID_ELSEWHERE)
    if withheld:
        yield f"Left out, since notes can name files: {count_of(withheld, 'note')} on the source."


def _assumptions(ledger: Ledger) -> Table:
    rows = Workload.of(ledger).assumptions.to_frame()

    def values(end: str) -> list[str]:
        return [
            f"{format_tokens(value)} tokens"
            if str(name).endswith("_tokens")
            else f"{value:.2f}".rstrip("0").rstrip(".")
            for name, value in rows[end].items()
        ]

    columns = {
        "Assumption": [capital(ASSUMPTION_NAMES.get(name, name)) for name in rows.index],
        "Central": values("central"),
        "Range": map(between, [low.removesuffix(" tokens") for low in values("low")], values("high")),
    }
    details = [f"{meaning}. {capital(source)}." for meaning, source in rows[["meaning", "source"]].values]
    return table("What the simulator assumes, from which each saving has its range", columns, "", details)


def colophon(anonymous: bool, has_labels: bool = False) -> Aside:
    names = " Project, branch, person and agent names are replaced by numbers." if anonymous else ""
    holds = "quotes titles, prompts, paths and commands" if has_labels else "holds no prompt or file text"
    return Aside(f"Made by subagent-lab {__version__}. It {holds}.{names}")
