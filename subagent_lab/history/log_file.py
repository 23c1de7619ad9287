"""One log file as a reader sees it: ways to read it, and a place to put its rows.

Finding the logs needs only `head`, so msgspec and the rows are imported on first use.
"""

import io
import os
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar
from zlib import adler32, crc32

from ..paths import COMPRESSED

if TYPE_CHECKING:
    import sqlite3

    from .rows import LoggedAgent, Row

T = TypeVar("T")

HEAD_BYTES = 4096
_SEARCH_BYTES = 1 << 19
_WAL_FLAG = 18  # where the header of a SQLite file says that it has a write-ahead log


def iso_time(unix_seconds: float) -> str:
    return datetime.fromtimestamp(unix_seconds, UTC).isoformat(timespec="microseconds")


class LogFile:
    """A method that cannot read the file raises `OSError`, which becomes a note that names the file."""

    def __init__(self, path: str, person: str, rows: dict[type["Row"], list[Any]], wants_tools: bool) -> None:
        self.path, self.person, self.rows = path, person, rows
        self.wants_tools = wants_tools  # if not, a reader may save the time of making `ToolResult` rows
        self.name = "/".join(path.split(os.sep)[-2:])  # noqa: PTH206 (the same in any copy of the history)
        self.client = ""
        self.unreadable_lines: list[int] = []
        self._agents: dict[int, LoggedAgent] = {}

    def open(self) -> BinaryIO:
        """The file's bytes. One that ends in .zst or .gz is decompressed in memory."""
        if not self.path.endswith(COMPRESSED):
            return open(self.path, "rb")  # noqa: PTH123 (a Path costs more than the call)
        return io.BytesIO(self._decompressed)

    @cached_property
    def _decompressed(self) -> bytes:
        import pyarrow as pa

        with pa.input_stream(self.path) as stream:
            return bytes(stream.read())

    @cached_property
    def head(self) -> bytes:
        with self.open() as file:
            return file.read(HEAD_BYTES).removeprefix(BOM_UTF8)

    def contains(self, pattern: bytes) -> bool:
        """Whether a regular expression is found anywhere in the file. A match is no longer than `head`."""
        if re.search(pattern, self.head):
            return True
        with self.open() as file:
            tail = b""
            while chunk := file.read(_SEARCH_BYTES):
                if re.search(pattern, tail + chunk):
                    return True
                tail = chunk[-HEAD_BYTES:]
        return False

    def json_lines(
        self, kind: type[T], repair: Callable[[str], tuple[list[T], bool]] | None = None
    ) -> Iterator[T]:
        """Each line as `kind`, a msgspec Struct. A line that does not fit is skipped, and a note says so.

        `repair` gets such a line first, and returns the records in it and whether they are all of it.
        """
        from .lines import Lines

        def chunks() -> Iterator[list[T]]:
            with self.open() as file:
                lines = Lines(file, kind, repair)
                self.unreadable_lines = lines.unreadable
                yield from lines

        return chain.from_iterable(chunks())

    def json(self, kind: type[T]) -> T:
        """The whole file as one JSON document."""
        import msgspec

        from .lines import DECODE_ERRORS

        with self.open() as file:
            try:
                return msgspec.json.decode(file.read().removeprefix(BOM_UTF8), type=kind, strict=False)
            except DECODE_ERRORS as error:
                raise OSError(str(error)) from None

    @contextmanager
    def database(self) -> Iterator["sqlite3.Connection"]:
        """The file as a read-only SQLite database. All queries see one state, even while it is in use."""
        import sqlite3

        # SQLite would create the write-ahead log of a database that nobody has open, and leave it behind.
        file = Path(self.path)
        is_closed = self.head[_WAL_FLAG : _WAL_FLAG + 1] == b"\2" and not Path(f"{file}-wal").exists()
        modified, uri = file.stat().st_mtime_ns, f"{file.as_uri()}?mode=ro&immutable={is_closed:d}"
        try:
            with closing(sqlite3.connect(uri, uri=True)) as connection:
                connection.execute("BEGIN")
                yield connection
        except sqlite3.Error as error:
            raise OSError(str(error)) from None
        if is_closed and file.stat().st_mtime_ns != modified:
            raise OSError("it changed while it was read; load again")

    def agent(self, session: str, agent: str = "main") -> "LoggedAgent":
        """The row of a session's main agent or subagent, which is made on first use. Set its other fields."""
        name = f"{self.name}/{session}/{agent}".encode(errors="replace")
        key = crc32(name) << 31 ^ adler32(name)
        if key not in self._agents:
            from .rows import LoggedAgent

            row = LoggedAgent(key, session, agent, person=self.person, client=self.client, log=self.path)
            row.depth = int(agent != "main")
            self._agents[key] = row
            self.rows[LoggedAgent].append(row)
        return self._agents[key]

    def add(self, row: Any) -> None:
        """Keep a row, and extend its agent's `started` and `ended` to the row's time."""
        self.rows[type(row)].append(row)
        if row.time:
            agent = self._agents[row.agent_key]
            agent.started, agent.ended = min(agent.started or row.time, row.time), max(agent.ended, row.time)
