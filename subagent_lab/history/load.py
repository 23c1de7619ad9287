"""`load`: from paths to one ledger."""

from copy import copy
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import LabError
from ..garbage import pause_collection
from ..inputs import switch
from .archive import read_tables
from .cache import Cache
from .cache_folder import cache_folder
from .parallel import read
from .sources import Clients, Source, Sources

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from ..catalog import Prices
    from ..ledger import Ledger
    from .row_tables import RowTables


def load(
    source: Source = None,
    *,
    client: Clients = None,
    prices: "Prices" = None,
    cache: bool = True,
    executor: "Executor | None" = None,
    progress: bool = True,
    tools: bool = True,
) -> "Ledger":
    """Your agent history as a ledger. Nothing is written to it, and no request is counted twice.

    `source` is a client's folder or log, an archive, a saved ledger, or a frame or CSV file of usage rows; a
    list of these; or a map from person to any of them. Without it, the history of every client on this
    computer is read. `client` picks one or several, such as "codex".
    A later load reads only the logs that have changed. `cache=False`, or SUBAGENT_LAB_NO_CACHE=1 in the
    environment, reads them all and stores nothing.
    With an `executor`, its workers read the files, which they must see under the same paths.
    `tools=False` is quicker, and gives a ledger that has every dollar but cannot be simulated or saved.

    A folder brings all the logs, archives and saved ledgers in it, and a session's file brings its subagents.

    A frame's usage can be columns, dicts, JSON text or the SDK's own objects, and providers can be mixed.
    Under our names, Anthropic's and Bedrock's, the input leaves out the cached tokens. Under OpenAI's,
    Gemini's and OpenTelemetry's it includes them. Any other token column is an error. A row without a cache
    count has `cache_unknown` set, and a time without a zone is in UTC.
    """
    # Reading makes many objects and hardly any cycles. Looking for them slows a load by a tenth.
    with pause_collection():
        return _load(Sources(source, client), prices, switch(cache, "cache"), executor, progress, tools)


def _load(
    sources: Sources, prices: "Prices", cache: bool, executor: "Executor | None", progress: bool, tools: bool
) -> "Ledger":
    # Ledgers are merged frame by frame.
    tools = tools or bool(sources.named_ledgers or sources.found_ledgers or sources.in_memory)
    folder = cache_folder(sources) if cache else None
    cached = Cache(folder, sources.logs, tools) if folder else None
    packed_rows = read(
        cached.to_read if cached else sources.logs,
        tools=tools,
        clients=sources.clients,
        executor=executor,
        progress=progress,
        # Importing pandas takes as long as reading a gigabyte, so the helper processes start first.
        meanwhile=lambda: import_module(".build", __package__),
    )
    from ..ledger.arrays import release_memory
    from .row_tables import RowTables

    stored = [read_tables(folder, part) for folder, part in sources.archives.items()]
    if cached:
        with cached.tables(packed_rows) as tables:
            ledger = _ledger(sources, RowTables([], [*stored, tables]), prices, tools)
    else:
        ledger = _ledger(sources, RowTables(packed_rows, stored), prices, tools)
    release_memory()
    return ledger


def _ledger(sources: Sources, rows: "RowTables", prices: "Prices", tools: bool) -> "Ledger":
    from .build import file_notes, ledger_of
    from .merge import combine

    others = _other_ledgers(sources, prices)
    is_all_there_is = (sources.logs or sources.archives) and not (others or sources.clients)
    if is_all_there_is or len(rows.agents):
        return combine([ledger_of(rows, sources, prices, tools), *others])
    sources.skipped[:0] = file_notes(rows)
    if not others:
        raise sources.nothing_found()
    ledger = copy(combine(others)) if sources.skipped else combine(others)
    ledger.notes += tuple(sources.skipped)
    return ledger


def _other_ledgers(sources: Sources, prices: "Prices") -> list["Ledger"]:
    from ..ledger import Ledger
    from .merge import of_clients, with_person

    ledgers = [(_from_memory(given, prices), person) for given, person in sources.in_memory]
    for path, person in (sources.found_ledgers | sources.named_ledgers).items():
        try:
            ledgers.append((Ledger.read(path, prices=prices), person))
        except LabError as error:
            if path in sources.named_ledgers:
                raise
            sources.skipped.append(f"Skipped a file: {error}")
    return [
        with_person(own, person) for whole, person in ledgers for own in of_clients(whole, sources.clients)
    ]


def _from_memory(given: Any, prices: "Prices") -> "Ledger":
    from ..ledger import Ledger

    if isinstance(given, Ledger):
        return given if prices is None else given.priced(prices)
    from .usage_rows import from_csv, from_frame

    return from_csv(given, prices) if isinstance(given, Path) else from_frame(given, prices)
