"""`archive`: keeping history after a client has deleted its logs.

An archive is a Parquet file for each kind of row, and an index of the logs that it has read. Rows are only
ever added or completed, and each file is replaced in one step. Agents are written first and read last, so
every row finds its agent, even after a kill or beside a writer.

Where nothing has changed only the index is read, so the heavy libraries are imported where they are used.
"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypedDict

from ..errors import LabError
from ..paths import PathLike, typed_path
from .sources import ARCHIVE_INDEX, Archive, Clients, Source, Sources, default_archives
from .stored_rows import code_version, read_table, stamps_to_keep, were_read, write_table

if TYPE_CHECKING:
    from concurrent.futures import Executor

    import pyarrow as pa

    from .row_tables import RowTables
    from .rows import Row

# What an older table lacks has its default. A new column still needs a new version, since an older release
# would drop it when it adds to the archive.
VERSION = 2
_LOCK = ".lock"


class Index(TypedDict):
    version: int
    requests: int
    tables: list[str]
    files: dict[str, str]  # for each path, its stamp when it was read, and how it was read


class Archived(NamedTuple):
    """What a refresh did. `sl.load` takes it as the archive's path."""

    path: Path
    files_read: int
    files_unchanged: int
    requests: int
    new_requests: int = 0
    notes: tuple[str, ...] = ()

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def summary(self) -> str:
        return (
            f"{self.path} holds {self.requests:,} requests, {self.new_requests:,} of them new. "
            f"Files read: {self.files_read:,}; unchanged: {self.files_unchanged:,}."
        )


def archive(
    source: Source = None,
    to: PathLike | None = None,
    *,
    client: Clients = None,
    executor: "Executor | None" = None,
    progress: bool = True,
) -> Archived:
    """Add what is new in `source` to the archive in the folder `to`. Nothing is ever removed from it.

    `source` and `client` are as for `load`. Without arguments your own history goes to your own archive,
    which `load()` then reads too.

    Another account of a client, such as one under CLAUDE_CONFIG_DIR or CODEX_HOME, gets an archive of its
    own. A killed writer leaves a readable archive, and a second writer waits for the first. On a file system
    without working locks, give each machine its own archive and load them all.
    """
    if to is None and source is not None:
        raise LabError("Name the archive's folder (to=, or --to). The default one is for your own history.")
    sources = Sources(source, client)
    if to is not None:
        return _add_to(typed_path(to).resolve(), sources, executor, progress)
    accounts = default_archives(sources.clients)
    own = {
        folder.resolve(): sources if len(accounts) == 1 else Sources(None, clients)
        for folder, clients in accounts.items()
    }
    done = [
        _add_to(folder, each, executor, progress)
        for folder, each in own.items()
        if each.logs or each.archives
    ]
    if not done:
        raise sources.nothing_found()
    *others, last = done
    notes = [note for each in others for note in (f"Another account: {each.summary}", *each.notes)]
    return last._replace(notes=(*last.notes, *notes))


def _add_to(folder: Path, sources: Sources, executor: "Executor | None", progress: bool) -> Archived:
    sources.archives.pop(folder, None)
    _refuse_ledgers(sources)
    sources.skipped += [
        f"Skipped {path}: an archive holds no saved ledgers." for path in sources.found_ledgers
    ]
    # A log is read again by newer code, which may get more out of it, and when other clients are asked for.
    how = f"{code_version():x} {','.join(sources.clients)}"
    stamps = {log.path: f"{log.stamp} {how}" for log in sources.logs}
    for other, (person, _) in sources.archives.items():
        stamps[str(other)] = f"{(other / ARCHIVE_INDEX).stat().st_mtime_ns} {person} {how}"
    if (folder / ARCHIVE_INDEX).is_file():
        index = _read_index(folder)
        is_whole = all(_table_path(folder, table).is_file() for table in index["tables"])
        if is_whole and stamps.items() <= index["files"].items():
            return Archived(folder, 0, len(stamps), index["requests"], notes=tuple(sources.skipped))
    _check_folder(folder, sources)
    if not stamps and not (folder / ARCHIVE_INDEX).is_file():
        raise sources.nothing_found()

    from filelock import FileLock

    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(folder / _LOCK):  # the system releases it if this process is killed
        return _refresh(folder, sources, stamps, executor, progress)


def _refresh(
    folder: Path, sources: Sources, stamps: dict[str, str], executor: "Executor | None", progress: bool
) -> Archived:
    from .build import file_notes
    from .parallel import read
    from .row_tables import RowTables
    from .rows import ROW_TYPES

    for scratch in folder.glob(f".*.{'?' * 32}.tmp"):  # left by a writer that was killed
        scratch.unlink()
    index = _read_index(folder) if (folder / ARCHIVE_INDEX).is_file() else _empty_index()
    _write_index(folder, index | {"version": VERSION})  # before any table is in this format
    changed = {path: stamp for path, stamp in stamps.items() if index["files"].get(path) != stamp}
    others = [read_tables(other, part) for other, part in sources.archives.items() if str(other) in changed]
    stored = [*others, read_tables(folder, Archive())]
    logs = [file for file in sources.logs if file.path in changed]
    kept_stamps = stamps_to_keep(logs)
    packed_rows = read(logs, clients=sources.clients, executor=executor, progress=progress)
    requests = _write_tables(folder, RowTables(packed_rows, stored))

    fresh = RowTables(packed_rows)
    for log, stamp, was_read in zip(logs, kept_stamps, were_read(fresh), strict=True):
        if not was_read:
            del changed[log.path]
        elif not stamp:
            changed[log.path] = ""
    files = {path: stamp for path, stamp in index["files"].items() if path in stamps or Path(path).exists()}
    tables = [kind.table for kind in ROW_TYPES]
    _write_index(
        folder, {"version": VERSION, "requests": requests, "tables": tables, "files": files | changed}
    )
    notes = (*file_notes(fresh), *sources.skipped)
    unchanged = len(stamps) - len(logs) - len(others)
    return Archived(folder, len(changed), unchanged, requests, requests - index["requests"], notes)


def _refuse_ledgers(sources: Sources) -> None:
    if path := next(iter(sources.named_ledgers), None):
        raise LabError(f"{path} is a saved ledger. Load it beside the archive instead.")
    if sources.in_memory:
        raise LabError("An archive keeps logs. To keep a frame or a ledger, write sl.load(it).save(path).")


def _check_folder(folder: Path, sources: Sources) -> None:
    places = [place for reader in sources.readers for place in reader.default_folders()]
    for named in map(Path, sources.looked_in):
        inner = [
            path for reader in sources.readers for each in reader.log_folders for path in named.glob(each)
        ]
        places += [path for path in inner if path.is_dir()] or [named]
    for place in map(Path.resolve, places):
        if folder.is_relative_to(place) and not (folder == place and (folder / ARCHIVE_INDEX).is_file()):
            raise LabError(f"The archive cannot be inside the history at {place}. Choose another folder.")
    if folder.exists() and not folder.is_dir():
        raise LabError(f"{folder} is a file. An archive is a folder.")
    # Listed before the index is looked for, since another writer may be starting this archive.
    has_files = folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir())
    if has_files and not (folder / ARCHIVE_INDEX).is_file():
        raise LabError(f"{folder} holds other files and is not an archive. Choose a new or empty folder.")


def _empty_index() -> Index:
    return {"version": VERSION, "requests": 0, "tables": [], "files": {}}


def _table_path(folder: Path, table: str) -> Path:
    return folder / f"{table}.parquet"


def _read_index(folder: Path) -> Index:
    try:
        index: Index = json.loads((folder / ARCHIVE_INDEX).read_bytes())
        is_newer = index["version"] > VERSION
        is_whole = all(isinstance(index.get(name), type(blank)) for name, blank in _empty_index().items())
    except (ValueError, LookupError, TypeError):
        is_newer = is_whole = False
    if is_newer:
        raise LabError(f"{folder} was written by a newer subagent-lab. Upgrade to read it.")
    if not is_whole:
        raise LabError(f"{folder / ARCHIVE_INDEX} is damaged. Restore the archive from a copy.")
    return index


def _write_index(folder: Path, index: Index) -> None:
    from ..files import atomic_write

    with atomic_write(folder / ARCHIVE_INDEX) as scratch:
        scratch.write_text(json.dumps(index), encoding="ascii")


def read_tables(folder: Path, part: Archive) -> dict[str, "pa.Table"]:
    from concurrent.futures import ThreadPoolExecutor

    import pyarrow as pa
    import pyarrow.compute as pc

    from .row_tables import schema
    from .rows import ROW_TYPES, LoggedAgent

    listed = _read_index(folder)["tables"]

    def read(kind: type["Row"]) -> "pa.Table":
        return _read_table(folder, kind) if kind.table in listed else schema(kind).empty_table()

    others = [kind for kind in ROW_TYPES if kind is not LoggedAgent]
    with ThreadPoolExecutor(2) as threads:  # Arrow releases the interpreter lock
        tables = {kind.table: table for kind, table in zip(others, threads.map(read, others), strict=True)}
    agents = tables[LoggedAgent.table] = read(LoggedAgent)
    if part.clients and not set(agents["client"].unique().to_pylist()) <= set(part.clients):
        agents = agents.filter(pc.field("client").isin(part.clients))
        is_picked = pc.field("agent_key").isin(agents["agent_key"])
        tables |= {
            name: rows.filter(is_picked) for name, rows in tables.items() if "agent_key" in rows.column_names
        }
    if part.person:
        field = agents.field("person")
        named = pa.repeat(pa.scalar(part.person, field.type), len(agents))
        tables[LoggedAgent.table] = agents.set_column(agents.column_names.index("person"), field, named)
    return tables


def _read_table(folder: Path, kind: type["Row"]) -> "pa.Table":
    import pyarrow as pa

    path = _table_path(folder, kind.table)
    try:
        return read_table(path, kind)
    except (pa.ArrowException, OSError, KeyError):
        raise LabError(f"{path} is missing or damaged. Restore the archive from a copy.") from None


def _write_tables(folder: Path, rows: "RowTables") -> int:
    """Store each row once. Returns how many requests there are."""
    from ..files import atomic_write
    from .rows import ROW_TYPES, LoggedRequest

    for kind in ROW_TYPES:
        with atomic_write(_table_path(folder, kind.table)) as scratch:
            write_table(
                rows.without_repeats(kind), kind, scratch, compression="zstd", write_page_checksum=True
            )
    return len(rows.table(LoggedRequest)["message_id"].unique())
