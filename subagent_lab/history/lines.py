"""A file of JSON lines as records. A damaged line costs that line alone."""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, BinaryIO, Generic, TypeVar

import msgspec

T = TypeVar("T")

CHUNK_BYTES = 1 << 19
MAX_LINE_BYTES = 200_000_000
DECODE_ERRORS = (ValueError, msgspec.DecodeError, RecursionError)


# Making one takes longer than reading a small file.
_decoder: Any = cache(lambda kind: msgspec.json.Decoder(kind, strict=False))


class Lines(Generic[T]):
    """Iterate for lists of records. Afterwards `unreadable` holds the numbers of the lines that were not."""

    def __init__(
        self, file: BinaryIO, kind: type[T], repair: Callable[[str], tuple[list[T], bool]] | None
    ) -> None:
        self._file, self._decoder = file, _decoder(kind)
        self._repair = repair
        self._counted = (0, 1)  # a position in the file, and the number of the line there
        self.unreadable: list[int] = []

    def __iter__(self) -> Iterator[list[T]]:
        start = 0
        while chunk := self._file.read(CHUNK_BYTES):
            end = chunk.rfind(b"\n") + 1 if len(chunk) == CHUNK_BYTES else len(chunk)
            if not end:
                chunk += self._file.readline(MAX_LINE_BYTES)
                end = len(chunk)
            if end > MAX_LINE_BYTES:
                while chunk and not chunk.endswith(b"\n"):
                    chunk = self._file.readline(CHUNK_BYTES)
                    end += len(chunk)
                self.unreadable.append(self._line_at(start))
            else:
                try:
                    yield self._decoder.decode_lines(memoryview(chunk)[:end])
                except DECODE_ERRORS:
                    yield self._line_by_line(chunk[:end], self._line_at(start))
            start = self._file.seek(start + end)

    def _line_at(self, position: int) -> int:
        counted, line = self._counted
        self._file.seek(counted)
        for start in range(counted, position, CHUNK_BYTES):
            line += self._file.read(min(CHUNK_BYTES, position - start)).count(b"\n")
        self._counted = (position, line)
        return line

    def _line_by_line(self, chunk: bytes, first: int) -> list[T]:
        records: list[T] = []
        for number, line in enumerate(chunk.split(b"\n"), first):
            try:
                records += self._decoder.decode_lines(line.removeprefix(BOM_UTF8))
            except DECODE_ERRORS:
                found, is_whole = self._repair(line.decode(errors="replace")) if self._repair else ([], False)
                records += found
                if not is_whole:
                    self.unreadable.append(number)
        return records
