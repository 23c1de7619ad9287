"""A read-only survey of any folder: a sample of its real files, split among a few subtasks."""

import posixpath
import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, islice
from pathlib import Path
from typing import NamedTuple

from ... import prompt_tags
from ...agents import Project
from ...emulator import Call, Request
from ...emulator.reply import Answer
from ...emulator.scripts.reader import FILES_AT_A_TIME, is_readme
from ...emulator.scripts.routine import Routine, format_notes, unless_known
from ...paths import PathLike
from ...privacy.secrets import CODE_SUFFIXES, KEY_FILE_BYTES, PROSE_SUFFIXES, is_key_file, mentions_secret
from ...workspace.copy import existing_folder
from ...workspace.listing import Listing
from ...workspace.permissions.rules import Rule, settings_folders
from ...workspace.task import Task
from ...workspace.tools.tool import is_binary

MAX_SUBTASKS = 4
MAX_FILES = 40  # beside the README
MAX_BYTES = 12_000  # of one file, in whole lines
MAX_LINES = 400

_SUFFIXES = CODE_SUFFIXES | PROSE_SUFFIXES | {"txt"}
_NAMES = ("readme", "license", "makefile", "pyproject.toml", "package.json", "cargo.toml", "go.mod")


class Passage(NamedTuple):
    """The start of a file."""

    path: str
    lines: int

    @property
    def read(self) -> Call:
        path = f"./{self.path}" if self.path.startswith("~") else self.path  # not the home folder
        return Call("Read", file_path=path, limit=self.lines)


Part = tuple[Passage, ...]


def survey(folder: PathLike) -> Task:
    """A task that reads up to 40 source and prose files, 12,000 bytes of each, and says what they are for."""
    root = existing_folder(folder)
    files = Listing.of(root).files
    names = _not_denied(root, sorted(filter(_is_source_or_prose, files)))
    readme = tuple(islice(_passages(root, list(filter(is_readme, names))), 1))
    others = [name for name in names if not is_readme(name)]
    random.Random(0).shuffle(others)
    others.sort(key=_is_peripheral)
    sample = sorted(islice(_passages(root, others), MAX_FILES)) or list(readme)
    count = min(MAX_SUBTASKS, len(sample))
    parts = tuple(
        tuple(sample[len(sample) * i // count : len(sample) * (i + 1) // count]) for i in range(count)
    )
    script = Surveyor(readme, parts, len(files))
    return Task(
        "Survey this folder for a newcomer: say what it is for and how it is laid out. Name, by their "
        "paths, the files that matter most among those that each subtask reads. Change nothing.",
        workspace=root,
        check=CoversEveryPart(parts),
        subtasks=[_prompt(part) for part in parts or [()]],
        name=f"survey of {root.name if root.name.isprintable() else ascii(root.name)}",
        script=script,
    )


def _is_source_or_prose(name: str) -> bool:
    """Nobody chose these files for sending, so settings, data and hidden files are never among them."""
    base = posixpath.basename(name).lower()
    is_known = base in _NAMES or posixpath.splitext(base)[1][1:] in _SUFFIXES
    return is_known and not mentions_secret(name) and "/." not in f"/{name}"


def _not_denied(root: Path, names: list[str]) -> list[str]:
    """The subtasks list their files, so even the name of a denied one would be sent."""
    settings, above = Project.load(root).settings, settings_folders(root)
    rules = [Rule.parse(text, restricts=True) for text in (*settings.deny, *settings.ask)]
    rules = [rule for rule in rules if "Read" in rule.tools]
    return [name for name in names if not any(rule.matches_path(name, [root], above) for rule in rules)]


def _is_peripheral(name: str) -> bool:
    """Fetched and generated code comes last: it says little about a project."""
    fetched = {"node_modules", "vendor", "third_party"}
    return bool(fetched.intersection(name.split("/"))) or name.endswith(".min.js")


def _passages(root: Path, names: list[str]) -> Iterator[Passage]:
    for name in filter(str.isprintable, names):
        with (root / name).open("rb") as file:
            start = file.read(max(KEY_FILE_BYTES, MAX_BYTES) + 1)
        if start.strip() and not is_binary(start) and not is_key_file(start):
            lines = start.removesuffix(b"\n").split(b"\n")[:MAX_LINES]
            if fitting := sum(size <= MAX_BYTES for size in accumulate(len(line) + 1 for line in lines)):
                yield Passage(name, fitting)


def _prompt(part: Part) -> str:
    if not part:
        return "The folder has no text file to read. Say what its listing shows."
    where = posixpath.commonpath([posixpath.dirname(passage.path) for passage in part])
    files = "\n".join(f"- {path} (first {lines} lines)" for path, lines in part)
    place = f" in {where}/" if where else ""
    return f"Read these files{place}, no further than stated, and say what each is for:\n{files}"


@dataclass(frozen=True)
class CoversEveryPart:
    """The answer names a file from each subtask."""

    parts: tuple[Part, ...]

    def __call__(self, answer: str) -> bool:
        return bool(answer.strip()) and all(any(path in answer for path, _ in part) for part in self.parts)


@dataclass(frozen=True)
class Surveyor(Routine):
    readme: Part
    parts: tuple[Part, ...]
    files_in_folder: int

    @property
    def assumes(self) -> str:  # type: ignore[override]
        return (
            "The script has each agent list the folder and read its README unless they are in its context, "
            f"then its share of {sum(map(len, self.parts))} text file(s) sampled from the folder's "
            f"{self.files_in_folder:,}, {FILES_AT_A_TIME} a turn (the cap: {MAX_FILES} files, and the first "
            f"{MAX_LINES} lines or {MAX_BYTES:,} bytes of each)."
        )

    def steps(self, request: Request) -> Iterator[Answer]:
        kind, text = request.assignment
        everything = [passage for part in self.parts for passage in part]
        if kind == prompt_tags.CONCLUDE:
            yield self._report(request, everything)
        yield from unless_known(request, [Call("LS", path=".")])
        yield from unless_known(request, [passage.read for passage in self.readme])
        if kind == prompt_tags.ORIENTATION:
            yield "I have the layout of the folder."
        part = next((list(part) for part in self.parts if _prompt(part) == text), everything)
        yield from unless_known(request, [passage.read for passage in part], at_a_time=FILES_AT_A_TIME)
        yield self._report(request, part)

    def _report(self, request: Request, passages: list[Passage]) -> str:
        found = format_notes(self.notes(request), (passage.path for passage in passages))
        return f"These files were read, and nothing was run.\n{found}" if found else "No text file was read."
