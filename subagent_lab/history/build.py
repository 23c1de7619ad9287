"""The readers' rows as a ledger, with notes on what was merged or skipped."""

from functools import partial
from typing import NoReturn

import numpy as np

from ..catalog import Catalog, Prices
from ..errors import LabError
from ..ledger import MAIN, Ledger
from ..ledger.arrays import Columns, text
from ..text.words import count_of
from .estimates import output_parts
from .frames import Frames
from .reader import Reader
from .requests import Requests
from .row_tables import RowTables
from .rows import File
from .sources import Sources

_EXAMPLES = 3


def ledger_of(rows: RowTables, sources: Sources, prices: Prices, tools: bool) -> Ledger:
    """Frames other than `requests` are put together on first use, from `rows`: no file is read again."""
    catalog, readers = Catalog.of(prices), {reader.client: reader for reader in sources.readers}
    # An archive can hold a client that this release has no reader for. Its rows need none.
    parts = [
        (reader := readers.get(client, Reader()), Requests(own, reader, catalog))
        for client, own in rows.by_client().items()
    ]
    by_client = [requests for _, requests in parts]
    notes = [*_counting_notes(by_client), *file_notes(rows), *sources.skipped]
    if notes and not any(requests.agents.all for requests in by_client):
        raise LabError(f"{sources.places} holds no transcript or other log that can be read. {notes[0]}")
    if not any(requests.table.size for requests in by_client):
        notes.insert(0, f"No requests found. Looked in {sources.places}.")
    ledgers = [_client_ledger(reader, requests, tools, notes) for reader, requests in parts]
    if len(ledgers) == 1:
        return ledgers[0]
    recorded = {name: partial(_in_time_order, ledgers, name) for name in ledgers[0].tables.recorded_names}
    logs = {session: files for ledger in ledgers for session, files in ledger.logs.items()}
    return Ledger(recorded, prices=catalog, notes=notes, logs=logs)


def _client_ledger(reader: Reader, requests: Requests, tools: bool, notes: list[str]) -> Ledger:
    frames = Frames(requests)
    basis = text(["measured", "estimated"])[
        (requests["cache_unknown"] | requests["early_output"]).astype(np.int64)
    ]
    return Ledger(
        {
            "requests": requests.table.assign(
                basis=basis, prompt=frames.inputs.of_requests(), **output_parts(requests.table)
            ),
            "prompts": frames.inputs.prompt_rows,
            "inputs": frames.inputs.input_rows,
            "agents": frames.agent_rows,
            "sessions": frames.session_rows,
            "compactions": lambda: frames.compaction_rows,
            "tools": frames.tool_rows if tools else _refuse_tools,
            "retries": frames.retry_rows,
            "unlogged": partial(reader.estimate_unlogged, frames),
        },
        prices=requests.catalog,
        notes=notes,
        logs=requests.agents.logs,
    )


def _in_time_order(ledgers: list[Ledger], name: str) -> Columns:
    rows = Columns.join(*(ledger.tables.recorded(name) for ledger in ledgers))
    return rows.take(np.argsort(rows["time"], kind="stable")) if "time" in rows else rows


def _refuse_tools() -> NoReturn:
    raise LabError("This needs the tool results. Load the history again, without tools=False.")


def _counting_notes(by_client: list[Requests]) -> list[str]:
    """A selection keeps these notes, so each says that it counts the whole history."""
    agents = [agent for requests in by_client for agent in requests.agents.all]
    notes = []
    if merged := sum(requests.merged for requests in by_client):
        notes.append(
            f"Counted once: {count_of(merged, 'request')} that the loaded history logs more than once."
        )
    lines, responses = np.sum([requests.merged_lines for requests in by_client], axis=0)
    if lines:
        notes.append(
            f"Merged: {lines:,} lines became {count_of(responses, 'request')} in the loaded history, "
            "since one response is logged on several lines."
        )
    if streamed := sum(int(requests["early_output"].sum()) for requests in by_client):
        notes.append(
            f"Only a stream shows {count_of(streamed, 'request')} of the loaded history. It lacks their "
            "final output, and a line without a time is dated by its file. Prefer the saved transcripts."
        )
    if orphans := sum(first.agent != MAIN for each in by_client for first in each.agents.sessions.values()):
        sessions = count_of(orphans, "session")
        notes.append(f"For {sessions} of the loaded history, only the subagents' logs were found.")
    if teammates := [agent.session for agent in agents if agent.teammate]:
        notes.append(f"Teammates with their own process count as sessions: {_examples(teammates)}.")
    return notes


def file_notes(rows: RowTables) -> list[str]:
    files: list[File] = list({file.name: file for file in rows.objects(File)}.values())
    notes = []
    if damaged := [file for file in files if file.unreadable_lines]:
        lines = count_of(sum(file.unreadable_lines for file in damaged), "unreadable line")
        places = _examples([f"{file.name} line {file.first_unreadable}" for file in damaged])
        notes.append(f"Skipped {lines} in {count_of(len(damaged), 'file')}: {places}.")
    if failed := [f"{file.name} ({file.error})" for file in files if file.error]:
        notes.append(f"Could not read {count_of(len(failed), 'file')}: {_examples(failed)}.")
    return notes


def _examples(items: list[str]) -> str:
    return ", ".join(items[:_EXAMPLES]) + (" and others" if len(items) > _EXAMPLES else "")
