"""Sessions, messages and parts, from wherever a version of OpenCode keeps them."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from ...log_file import LogFile
from ..values import decode, decode_or_note, read_conversation
from .messages import Messages
from .records import Message, Part, Session

if TYPE_CHECKING:
    from sqlite3 import Connection

T = TypeVar("T")


class ExportedMessage(msgspec.Struct):
    info: msgspec.Raw = msgspec.Raw()  # absent in OpenCode 2, whose messages are not wrapped
    parts: list[msgspec.Raw] = []


class Export(msgspec.Struct):
    info: Session


def read_database(log: LogFile) -> None:
    """An upgrade copies the old tables' messages to the new ones under the same ids, and leaves both."""
    with log.database() as database:
        database.text_factory = lambda text: text.decode(errors="replace")
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
        if tables.isdisjoint(("message", "session_message")):
            raise OSError("a database without OpenCode's tables")
        sessions = [_sessions(database, table) for table in ("session_v2", "session") if table in tables]
        messages = Messages(log, [session for table in sessions for session in table])

        def rows(table: str, columns: str, order: str, kind: type[T]) -> Iterator[tuple[Any, ...]]:
            query = f"SELECT {columns}, CAST(data AS BLOB) FROM {table} ORDER BY {order}"
            for number, (*names, data) in enumerate(database.execute(query) if table in tables else (), 1):
                if record := decode_or_note(log, data, kind, number):
                    yield *map(str, names), record

        try:
            for name, session, message in rows("message", "id, session_id", "rowid", Message):
                messages.add(session, name, message)
            for name, part in rows("part", "message_id", "rowid", Part):
                messages.add_part(name, part)
            for name, session, kind, message in rows(
                "session_message", "id, session_id, type", "rowid", Message
            ):
                message.type = kind
                messages.add(session, name, message)
        finally:  # a damaged database still gives what was read before the damage
            messages.finish()


def _sessions(database: "Connection", table: str) -> list[Session]:
    """Versions differ in their columns."""
    cursor = database.execute(f"SELECT * FROM {table}")
    sessions = []
    for values in cursor:
        row = {column[0]: value for column, value in zip(cursor.description, values, strict=True)}
        row |= {"parentID": row.get("parent_id"), "time": {"created": row.get("time_created")}}
        if session := decode(msgspec.json.encode(row), Session):
            sessions.append(session)
    return sessions


def read_export(log: LogFile) -> None:
    header, exported_messages = read_conversation(log)
    if not (export := decode(header, Export)):
        raise OSError("an OpenCode export without its session")
    messages = Messages(log, [export.info])
    for number, data in enumerate(exported_messages, 1):
        exported = decode_or_note(log, data, ExportedMessage, number)
        if exported and (message := decode_or_note(log, exported.info or data, Message, number)):
            messages.add(export.info.id, name := message.id or str(number), message)
            for raw in exported.parts:
                if part := decode_or_note(log, raw, Part, number):
                    messages.add_part(name, part)
    messages.finish()


def read_message(log: LogFile, session_files: list[Path], part_files: list[Path]) -> None:
    def read(paths: list[Path], kind: type[T]) -> list[T]:
        records = [decode_or_note(log, path.read_bytes().removeprefix(BOM_UTF8), kind, 1) for path in paths]
        return [record for record in records if record]

    path, messages = Path(log.path), Messages(log, read(session_files, Session))
    for message in read([path], Message):
        messages.add(path.parent.name, path.stem, message)
    for part in read(part_files, Part):
        messages.add_part(path.stem, part)
    messages.finish()
