"""Facts as a ledger, with notes on what was merged or skipped."""

from ..catalog import Catalog
from ..ledger import Ledger
from .facts import Facts
from .frames import Frames
from .requests import Requests
from .rows import File
from .threads import Threads

_EXAMPLES = 3


def ledger_of(facts: Facts, catalog: Catalog, notes: list[str]) -> Ledger:
    """The other frames are put together when first used, from `facts` alone: no file is read again."""
    requests = Requests(Threads(facts), catalog)
    frames = Frames(requests)
    return Ledger(
        {
            "requests": requests.frame,
            "agents": frames.agents,
            "sessions": frames.sessions,
            "compactions": frames.compactions,
            "tools": frames.tools,
            "retries": frames.retries,
        },
        prices=catalog,
        notes=[*_merged(requests), *skipped(facts), *notes],
    )


def _merged(requests: Requests) -> list[str]:
    notes = []
    if requests.merged:
        notes.append(f"Counted once: {counted(requests.merged, 'request')} logged in more than one place.")
    agents = requests.threads.agents
    if missing := sum(not agent.thread for agent in agents):
        notes.append(
            f"No transcript is left of {counted(missing, 'subagent run')}, so the total lacks their requests."
        )
    return notes


def skipped(facts: Facts) -> list[str]:
    files: list[File] = list({file.name: file for file in facts.rows(File)}.values())
    notes = []
    if damaged := [file for file in files if file.unreadable_lines]:
        lines = counted(sum(file.unreadable_lines for file in damaged), "unreadable line")
        places = _examples([f"{file.name} line {file.first_unreadable}" for file in damaged])
        notes.append(f"Skipped {lines} in {counted(len(damaged), 'file')}: {places}.")
    if failed := [f"{file.name} ({file.error})" for file in files if file.error]:
        notes.append(f"Could not read {counted(len(failed), 'file')}: {_examples(failed)}.")
    return notes


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def _examples(items: list[str]) -> str:
    return ", ".join(items[:_EXAMPLES]) + (" and others" if len(items) > _EXAMPLES else "")
