"""Reading many logs at once: here, in helper processes, or on the user's executor.

Helper processes share the batches through a scratch folder: whoever creates the file named after a batch's
number has claimed it. So there are no pipes to drain, no threads and no fork, and the user's main module is
never imported again. Helpers import this module, so what only their parent needs is imported late.
"""

import gc
import marshal
import os
import pickle
import sys
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from ..progress import is_watched
from .log_file import LogFile
from .reader import Reader, reader_of
from .readers import READERS
from .rows import ROW_TYPES, File, Packed, Row, pack

if TYPE_CHECKING:
    from concurrent.futures import Executor
    from subprocess import Popen

    from .sources import Log

UNKNOWN_FORMAT = "no reader knows its format"
ROW_COUNTS = "row counts"  # beside the tables of a batch: for each log, its rows of each of ROW_TYPES

BYTES_PER_PROCESS = 40_000_000  # less than this is read before a new process has started
MAX_PROCESSES = 8
_BATCH_BYTES = (2_000_000, 32_000_000)
_QUIET_SECONDS = 1.5

_HELPER = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as m; m.run_helper(sys.argv[1])"


class Batch(NamedTuple):
    files: list[tuple[str, str]]  # each one's path and person
    readers: list[type[Reader]]
    wants_tools: bool
    clients: tuple[str, ...]  # if any are named, the logs of the others are passed over


def read_batch(batch: Batch) -> Packed:
    rows: dict[type[Row], list[Any]] = defaultdict(list)
    readers, counts = [reader() for reader in batch.readers], array("q")
    for path, person in batch.files:
        log, error = LogFile(path, person, defaultdict(list), batch.wants_tools), ""
        try:
            if reader := reader_of(log, readers):
                log.client = reader.client
                if not batch.clients or reader.client in batch.clients:
                    reader.read(log)
            else:
                error = UNKNOWN_FORMAT
        except OSError as failure:
            error = failure.strerror or str(failure) or "unreadable"
        log.rows[File].append(
            File(log.name, len(log.unreadable_lines), min(log.unreadable_lines, default=0), error)
        )
        for kind in ROW_TYPES:
            found = log.rows.get(kind, ())
            rows[kind] += found
            counts.append(len(found))
    return pack(rows) | {ROW_COUNTS: [counts.tobytes()]}


def read(
    logs: Sequence["Log"],
    *,
    tools: bool = True,
    clients: tuple[str, ...] = (),
    executor: "Executor | None" = None,
    progress: bool = True,
    meanwhile: Callable[[], object] = lambda: None,
) -> list[Packed]:
    """Each batch's rows, in the order of the files. `meanwhile` runs while helper processes start."""
    groups = _batches(logs)
    batches = [
        Batch([(file.path, file.person) for file in group], READERS, tools, clients) for group in groups
    ]
    sizes = [sum(file.size for file in group) for group in groups]
    processes = min(_cores(), MAX_PROCESSES, sum(sizes) // BYTES_PER_PROCESS)
    with _progress_bar(sizes, progress) as advance:
        if executor is not None:
            return _on_executor(batches, executor, advance)
        if processes > 1:
            return _with_helpers(batches, processes - 1, advance, meanwhile)
        results = []
        for number, batch in enumerate(batches):
            results.append(read_batch(batch))
            advance(number)
        return results


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _batches(logs: Sequence["Log"]) -> list[list["Log"]]:
    """Batches shrink towards the end, so that the processes finish together."""
    least, most = _BATCH_BYTES
    left = sum(file.size for file in logs)
    batches: list[list[Log]] = []
    room = 0
    for file in logs:
        if room <= 0:
            batches.append([])
            room = min(max(left // 12, least), most)
        batches[-1].append(file)
        room, left = room - file.size, left - file.size
    return batches


def _on_executor(batches: list[Batch], executor: "Executor", advance: Callable[[int], None]) -> list[Packed]:
    token = os.urandom(8).hex()  # else Dask may answer from an earlier load, though the files have grown
    futures = [executor.submit(_read_afresh, batch, token) for batch in batches]
    try:
        results = []
        for number, future in enumerate(futures):
            results.append(future.result())
            advance(number)
        return results
    finally:
        for future in futures:
            future.cancel()


def _read_afresh(batch: Batch, token: str) -> Packed:
    return read_batch(batch)


def _with_helpers(
    batches: list[Batch], count: int, advance: Callable[[int], None], meanwhile: Callable[[], object]
) -> list[Packed]:
    import tempfile

    results = {}
    with (
        tempfile.TemporaryDirectory(prefix="subagent-lab-", ignore_cleanup_errors=True) as folder,
        ExitStack() as running,
    ):
        Path(folder, "batches").write_bytes(pickle.dumps(batches))
        helpers = [running.enter_context(_helper(folder)) for _ in range(count)]
        meanwhile()
        for number, batch in enumerate(batches):
            if claimed := claim(folder, number):
                claimed.close()
                results[number] = read_batch(batch)
            advance(number)
        if len(results) < len(batches):
            for helper in helpers:
                helper.wait()
        return [
            results.get(number) or _collect(folder, number, batch) for number, batch in enumerate(batches)
        ]


@contextmanager
def _helper(folder: str) -> Iterator["Popen[bytes]"]:
    import subprocess

    package_root = str(Path(__file__).parents[2])
    command = [sys.executable, "-S", "-c", _HELPER, folder, *map(str, sys.path), package_root]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as process:
        try:
            yield process
        finally:
            process.kill()


def _collect(folder: str, number: int, batch: Batch) -> Packed:
    try:
        packed: Packed = marshal.loads(Path(folder, str(number)).read_bytes())
    except (EOFError, ValueError):  # its helper was killed
        return read_batch(batch)
    return packed


@contextmanager
def _progress_bar(sizes: list[int], wanted: bool) -> Iterator[Callable[[int], None]]:
    """A function to call as each batch is done. The bar appears only once the load has proved long."""
    began, wanted = monotonic(), wanted and is_watched()
    with ExitStack() as stack:
        bar = None

        def advance(number: int) -> None:
            nonlocal bar
            if bar is not None:
                bar.update(sizes[number])
            elif wanted and monotonic() - began > _QUIET_SECONDS and number < 0.75 * len(sizes):
                from tqdm import tqdm

                from ..text.display import progress_stream

                done = sum(sizes[: number + 1])
                bar = tqdm(
                    desc="Reading",
                    total=sum(sizes),
                    initial=done,
                    unit="B",
                    unit_scale=True,
                    leave=False,
                    file=progress_stream(),
                    ncols=80,
                )
                stack.enter_context(bar)

        yield advance


def claim(folder: str, number: int) -> BinaryIO | None:
    try:
        return Path(folder, str(number)).open("xb")
    except FileExistsError:
        return None


def run_helper(folder: str) -> None:
    gc.disable()
    for number, batch in enumerate(pickle.loads(Path(folder, "batches").read_bytes())):
        if result := claim(folder, number):
            with result:
                result.write(marshal.dumps(read_batch(batch)))
    os._exit(0)  # the parent is waiting, and there is nothing to clean up
