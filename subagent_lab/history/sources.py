"""From what the user names to the logs, archives and ledgers that it holds."""

import fnmatch
import os
import re
from collections.abc import Callable, Iterable, KeysView, Mapping
from glob import glob
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias
from zlib import crc32

from ..errors import LabError, NoHistoryError
from ..paths import PathLike, typed_path
from .log_file import LogFile
from .reader import Reader, reader_of
from .readers import READERS

if TYPE_CHECKING:
    import pandas as pd

    from ..ledger import Ledger

Source: TypeAlias = "PathLike | pd.DataFrame | Ledger | Iterable[Source] | Mapping[str, Source] | None"
Clients: TypeAlias = str | Iterable[str] | None

ARCHIVE_INDEX = "subagent-lab-archive.json"  # the file that marks a folder as an archive

# In a folder that the user named, such a file may hold usage, so a note names it if no reader takes it.
_DATA_FILE = r"(?i)\.(json\w*|jsonl\..*|ndjson|db|sqlite3?|[ct]sv|xlsx|log|pb|zip|tar|t?gz|zst|xz|bz2|7z)$"


class Log(NamedTuple):
    path: str
    person: str
    size: int
    changed_ns: int  # when it or one of its side files last changed
    stamp: str  # differs after any change to them, even one that keeps the size and the modification time


class Archive(NamedTuple):
    person: str = ""  # all of it counts as this person's, if one is named
    clients: tuple[str, ...] = ()  # whose rows to take; if none is named, all


class _Search(NamedTuple):
    root: str
    person: str
    readers: list[Reader]
    is_named: bool  # by the user, and so not a client's own folder, where other files are no concern of ours


class Sources:
    """Everything under `source`, each file once. `client` limits it to some clients."""

    def __init__(self, source: Source, client: Clients = None) -> None:
        self.clients = _client_names(client) if client else ()
        self.readers = [reader() for reader in READERS]
        self.logs: list[Log] = []
        self.archives: dict[Path, Archive] = {}
        self.in_memory: list[tuple[Any, str]] = []  # each frame, CSV file or ledger, and whose it is
        self.named_ledgers: dict[Path, str] = {}
        self.found_ledgers: dict[Path, str] = {}  # the Parquet files in folders, which may be saved ledgers
        self.looked_in: list[str] = []
        self.skipped: list[str] = []
        self._unknown: set[str] = set()
        self._empty: list[str] = []
        self._seen: set[str] = set()
        self._side_files: set[str] = set()
        self._walked: dict[tuple[object, ...], bool] = {}
        self._other_files = re.compile("|".join(filter(None, (each.other_files for each in READERS))) or "^$")
        self._add(source, "")
        self.logs = [log for log in self.logs if log.path not in self._side_files]
        if unknown := sorted(self._unknown - self._seen - self._side_files):
            from ..text.words import count_of, list_of

            files, names = count_of(len(unknown), "file"), list_of(unknown, most=4)
            self.skipped.insert(0, f"Skipped {files} in a format that no reader knows: {names}.")
        if self.logs or self.archives or self.named_ledgers or self.found_ledgers or self.in_memory:
            self.skipped += self._empty

    @property
    def places(self) -> str:
        return ", ".join(self.looked_in) or "the given list"

    def nothing_found(self) -> NoHistoryError:
        from ..clients import profile_of
        from ..text.words import list_of

        names = self.clients or dict.fromkeys(reader.client for reader in self.readers)
        clients = list_of(sorted(profile_of(name).title for name in names), "or")
        message = f"No {clients} history found. Looked in {self.places}."
        return NoHistoryError(" ".join([message, *self.skipped[:2]]))

    def _add(self, source: Source, person: str) -> None:
        if source is None:
            self._add_own_history(person)
        elif isinstance(source, str | os.PathLike):
            self._add_path(source, person)
        elif hasattr(source, "columns") or hasattr(source, "tables"):  # known without importing pandas
            self.in_memory.append((source, person))
        elif isinstance(source, Mapping):
            for name, paths in source.items():
                self._add(paths, str(name))
        elif isinstance(source, Iterable) and not isinstance(source, bytes):
            for each in source:
                self._add(each, person)
        else:
            raise LabError(
                f"Give a path, a frame, a list of these or a map from person to them, not {source!r:.80}."
            )

    def _add_own_history(self, person: str) -> None:
        for reader in self.readers:
            if not self.clients or reader.client in self.clients:
                own = [each for each in self.readers if each.client == reader.client]
                for folder in reader.default_folders():
                    self.looked_in.append(str(folder))
                    if os.path.isdir(root := os.path.realpath(folder)):  # noqa: PTH112 (pathlib can raise)
                        self._walk(root, _Search(root, person, own, is_named=False))
        for folder, clients in default_archives(self.clients).items():
            if (folder / ARCHIVE_INDEX).is_file():
                self.archives.setdefault(folder.resolve(), Archive(person, clients))

    def _add_path(self, given: PathLike, person: str) -> None:
        if not str(given).strip():
            raise LabError("The path is empty. Leave it out to read your own history.")
        path = typed_path(given).resolve()
        self.looked_in.append(str(path))
        if path.is_dir():
            if not self._walk(str(path), _Search(str(path), person, self.readers, is_named=True)):
                self._empty.append(f"No log, archive or saved ledger is in {path}.")
        elif not path.is_file():
            raise LabError(f"No such file or folder: {path}")
        elif _is_part_of_archive(path):
            self.archives.setdefault(path.parent, Archive(person, self.clients))
        elif _is_parquet(path):
            self.named_ledgers.setdefault(path, person)
        elif path.suffix.lower() in (".csv", ".tsv"):
            self.in_memory.append((path, person))
        else:
            readers = [reader for reader in self.readers if reader.matches(str(path))] or self.readers
            self._add_log(str(path), person, readers)
            for reader in readers:
                for other in reader.rest_of_session(path):
                    if other.is_dir():
                        self._walk(str(other), _Search(str(path.parent), person, [reader], is_named=False))
                    else:
                        self._add_log(str(other), person, [reader])

    def _walk(self, folder: str, search: _Search) -> bool:
        """Returns whether the folder holds anything to load."""
        visit = (folder, search.is_named, *search.readers)  # other readers may find other files in it
        if visit in self._walked:
            return self._walked[visit]
        self._walked[visit] = False
        try:
            entries = {entry.name: entry for entry in os.scandir(folder)}
        except OSError as error:
            self._skip(error)
            return False
        if "experiment.json" in entries and "runs" in entries:
            self.skipped.append(f"Skipped the experiment in {folder}: open it with sl.Comparison.open().")
            return False
        if ARCHIVE_INDEX in entries:
            self._walked[visit] = True
            self.archives.setdefault(Path(folder), Archive(search.person, self.clients))
            entries = {name: each for name, each in entries.items() if not _is_part_of_archive(Path(each))}
        for name in sorted(_to_search(folder, entries.keys(), search.readers)):
            try:
                self._walked[visit] |= self._add_entry(entries[name], search)
            except OSError as error:
                self._skip(error)
        return self._walked[visit]

    def _add_entry(self, entry: "os.DirEntry[str]", search: _Search) -> bool:
        path = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
        if entry.is_dir():
            return self._walk(path, search)
        if path in self._side_files or not entry.is_file():
            return False
        readers = [reader for reader in search.readers if reader.matches(entry.path)]
        within = entry.path.removeprefix(search.root).replace(os.sep, "/")
        if self._other_files.search(within) and not _is_log_after_all(path, within, readers):
            return False
        if readers:
            self._add_log(path, search.person, readers)
            return True
        if not search.is_named or entry.name.startswith("."):
            return False
        if _is_parquet(Path(path)):
            self.found_ledgers.setdefault(Path(path), search.person)
            return True
        if re.search(_DATA_FILE, entry.name):
            self._unknown.add(path)
        return False

    def _add_log(self, path: str, person: str, readers: list[Reader]) -> None:
        if path not in self._seen:
            self._seen.add(path)
            files = [os.stat(path)]  # noqa: PTH116 (a Path costs more than the call)
            for reader in readers:
                for side_file in reader.side_files(path):
                    try:
                        files.append(os.stat(side_file))  # noqa: PTH116
                    except OSError:
                        continue
                    self._side_files.add(side_file)
            stamp, changed = person, 0
            for file in files:
                stamp += f" {file.st_size} {file.st_mtime_ns} {file.st_ctime_ns} {file.st_ino}"
                changed = max(changed, file.st_mtime_ns, file.st_ctime_ns)
            self.logs.append(Log(path, person, files[0].st_size, changed, stamp))

    def _skip(self, error: OSError) -> None:
        self.skipped.append(f"Skipped {error.filename}: {error.strerror}.")


def from_arguments(paths: Iterable[str], source: Callable[[str], Source] = str) -> Source:
    """Paths as typed on a command line, where `ann=folder` says whose a path is."""
    sources: list[Source] = []
    for typed in paths:
        person, _, path = typed.partition("=")
        sources.append({person: source(path)} if path and not Path(typed).exists() else source(typed))
    return sources or None


def default_archives(clients: tuple[str, ...] = ()) -> dict[Path, tuple[str, ...]]:
    """The user's own archives, and whose logs each keeps. Two accounts of a client are never added up."""
    archives: dict[Path, tuple[str, ...]] = {}
    for reader in READERS:
        if not clients or reader.client in clients:
            account = reader().other_account()
            name = f"archive-{crc32(bytes(account)):08x}" if account else "archive"
            folder = Path.home() / ".subagent-lab" / name
            archives[folder] = (*archives.get(folder, ()), reader.client)
    return archives


def _is_log_after_all(path: str, within: str, readers: list[Reader]) -> bool:
    """A name that one client gives to its other files can be that of another client's log."""
    reader = reader_of(LogFile(path, "", {}, wants_tools=False), readers)
    return reader is not None and not (reader.other_files and re.search(reader.other_files, within))


def _to_search(folder: str, names: KeysView[str], readers: list[Reader]) -> Iterable[str]:
    """Everything, unless this is a client's home: then its logs, saved ledgers, archives and other homes."""
    at_home = [reader for reader in readers if not names.isdisjoint(reader.home_marks)]
    logs = {name for reader in at_home for each in reader.log_folders for name in fnmatch.filter(names, each)}
    if not logs:
        return names
    signs = [ARCHIVE_INDEX, *(each for reader in readers for each in reader.log_folders)]
    others = [name for name in names if any(glob(sign, root_dir=Path(folder, name)) for sign in signs)]  # noqa: PTH207
    return logs.union(others, fnmatch.filter(names, "*.parquet"))


def _client_names(given: Clients) -> tuple[str, ...]:
    from ..clients import PROFILES
    from ..inputs import plain_name, several

    known = {plain_name(word): name for name, each in PROFILES.items() if name for word in (each.title, name)}
    typed = [name for each in several(given) for name in str(each).split(",")]
    for name in typed:
        if plain_name(name) not in known:
            choices = ", ".join(sorted(set(known.values())))
            raise LabError(f"Unknown client {name[:100]!r}. Choose from: {choices}.")
    return tuple(sorted({known[plain_name(name)] for name in typed}))


def _is_part_of_archive(file: Path) -> bool:
    if file.suffix != ".parquet" or not file.with_name(ARCHIVE_INDEX).is_file():
        return file.name == ARCHIVE_INDEX
    from .rows import ROW_TYPES

    return any(file.stem == kind.table for kind in ROW_TYPES)


def _is_parquet(file: Path) -> bool:
    """Whether to open it as a saved ledger, which also says what is wrong with a damaged one."""
    try:
        with file.open("rb") as opened:
            return opened.read(4) == b"PAR1" or file.suffix.lower() == ".parquet"
    except OSError:
        return file.suffix.lower() == ".parquet"
