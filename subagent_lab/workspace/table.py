"""Many tasks from one table, whose columns are a task's keys or SWE-bench's."""

import ast
import csv
import dataclasses
import io
import json
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import Any

from ..errors import LabError, LabWarning
from ..files import read_text
from ..inputs import known_fields, plain_name, several
from ..paths import PathLike, typed_path
from .named_tests import Tests
from .task import Task

MAX_BYTES = 500_000_000
MAX_TITLE_ROWS = 20

_TASK_KEYS = tuple(field.name for field in dataclasses.fields(Task))
_KEYS = (*_TASK_KEYS, "repo", "commit", "folder", "test_patch", "fail_to_pass", "pass_to_pass")
_OTHER_NAMES = {
    "problem_statement": "prompt",
    "instance_id": "name",
    "task_id": "name",
    "id": "name",
    "base_commit": "commit",
    "repository": "repo",
}
_KEY_OF_COLUMN = {plain_name(key): key for key in _KEYS} | {
    plain_name(name): key for name, key in _OTHER_NAMES.items()
}
# Never read: the first two give the solution away.
_NOT_USED = ("patch", "hintstext", "createdat", "version", "environmentsetupcommit", "difficulty")
_STRUCTURED = ("allow", "subtasks", "agents", "protect", "tools", "fail_to_pass", "pass_to_pass")

_Row = tuple[str, Mapping[str, Any]]  # with its place in the file


def is_table(path: PathLike) -> bool:
    """Whether a path is named like a table of tasks."""
    return Path(path).suffix.lower() in (".jsonl", ".ndjson", ".csv", ".tsv", ".parquet")


def load_tasks(path: PathLike, *, repos: PathLike | None = None, **defaults: Any) -> list[Task]:
    """A task for each row of a JSONL, CSV or Parquet table. `defaults` fill the keys that a row lacks.

    `repos` is a folder of clones, for a table that names its repositories as owner/name.

    With SWE-bench's columns, `test_patch` is applied only in the check's copy, and the check passes when
    every test in `FAIL_TO_PASS` and `PASS_TO_PASS` is reported as passed. `patch` and `hints_text` are never
    used. A repository is fetched from GitHub, unless there is a clone in `repos` or beside the table. Tests
    run by pytest or unittest. A `check` replaces that command, and must print results as `pytest -rA` or
    `unittest -v` does.
    """
    file = typed_path(path).absolute()
    defaults = known_fields(defaults, _KEYS, "load_tasks")
    rows = [(place, row) for place, row in _rows(file) if not all(map(_is_blank, row.values()))]
    if not rows:
        raise LabError(f"{path} holds no tasks.")
    _check_columns(dict.fromkeys(column for _, row in rows for column in row), path)
    tasks: dict[str, Task] = {}
    for number, (place, row) in enumerate(rows, 1):
        where = f"{path}, {place}"
        try:
            fields = _task_fields(defaults | _cells(row), file.parent, repos)
        except LabError as error:
            raise LabError(f"{where}: {error}") from None
        task = Task.of(fields, file.parent, where=where, name=f"{file.stem}-{number}")
        if task.name in tasks:
            raise LabError(f"{where}: an earlier row is also named {task.name!r}.")
        tasks[task.name] = task
    return list(tasks.values())


def _rows(file: Path) -> Iterable[_Row]:
    if file.suffix.lower() == ".parquet":
        from pyarrow import ArrowException, parquet

        try:
            return [(f"row {n}", row) for n, row in enumerate(parquet.read_table(file).to_pylist(), 1)]
        except (OSError, ArrowException) as error:
            raise LabError(f"Cannot read {file}: {error}") from None
    text = read_text(file, MAX_BYTES)
    if text.lstrip().startswith("```"):
        raise LabError(f"{file} starts with a Markdown fence. Remove the lines with ```.")
    return _csv_rows(text, file) if file.suffix.lower() in (".csv", ".tsv") else _json_rows(text, file)


def _json_rows(text: str, file: Path) -> Iterator[_Row]:
    """Objects one after another, on one line each or on several, or in a list."""
    decoder, blank, position, line = json.JSONDecoder(), re.compile(r"\s*"), 0, 1
    while (gap := blank.match(text, position)) and gap.end() < len(text):
        line += gap[0].count("\n")
        try:
            value, position = decoder.raw_decode(text, gap.end())
        except (ValueError, RecursionError) as error:
            problem = getattr(error, "msg", "it nests too deep")
            raise LabError(
                f"{file}, line {getattr(error, 'lineno', line)}: not valid JSON ({problem})."
            ) from None
        for number, row in enumerate(value if isinstance(value, list) else [value], 1):
            if not isinstance(row, dict):
                raise LabError(f'{file}, line {line}: a task must be an object, such as {{"prompt": "..."}}.')
            yield f"task {number}" if isinstance(value, list) else f"line {line}", row
        line += text.count("\n", gap.end(), position)


def _csv_rows(text: str, file: Path) -> Iterator[_Row]:
    start, separator = _header_place(text, file)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))  # a patch is longer than the default
    lines = islice(io.StringIO(text), start, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        header = [name.strip() for name in next(reader)]
        if twice := [name for name in header if name and header.count(name) > 1]:
            raise csv.Error(f"the column {twice[0]!r} is given twice")
        line = start + reader.line_num + 1
        for cells in reader:
            filled = [n for n, cell in enumerate(cells) if cell.strip()]
            if filled and (filled[-1] >= len(header) or any(header[len(cells) :])):
                raise csv.Error(f"{len(cells)} cells stand under {len(header)} columns")
            if [cell.strip() for cell in cells] != header:  # as where two files were joined
                yield f"line {line}", {name: cell for name, cell in zip(header, cells, strict=False) if name}
            line = start + reader.line_num + 1
    except csv.Error as error:
        hint = f"Put quotes round a cell that holds {separator!r} or a line break."
        raise LabError(f"{file}, line {line}: {error}. {hint}") from None


def _header_place(text: str, file: Path) -> tuple[int, str]:
    """The first line that names the prompt's column, and the separator with which it does."""
    for number, line in enumerate(islice(io.StringIO(text), MAX_TITLE_ROWS)):
        for separator in ",;\t|":
            names = (name.strip().strip('"') for name in line[:100_000].split(separator))
            if "prompt" in (_KEY_OF_COLUMN.get(plain_name(name)) for name in names):
                return number, separator
    raise LabError(f"{file} has no column named prompt or problem_statement.")


def _check_columns(columns: Iterable[str], path: PathLike) -> None:
    """A misspelt `check` would leave every task unchecked."""
    others = [name for name in columns if plain_name(name) not in (*_KEY_OF_COLUMN, *_NOT_USED)]
    present = {_KEY_OF_COLUMN.get(plain_name(name)) for name in columns}
    spelled = {
        plain_name(key): key
        for key in (*_KEYS, *_OTHER_NAMES)
        if _KEY_OF_COLUMN[plain_name(key)] not in present
    }
    for name in others:
        if close := get_close_matches(plain_name(name), spelled, n=1, cutoff=0.8):
            raise LabError(f"{path}: unknown column {name!r}. Did you mean {spelled[close[0]]!r}?")
    if others:
        warnings.warn(
            f"{path}: these columns are not used: {', '.join(others):.300}.", LabWarning, stacklevel=3
        )


def _is_blank(cell: object) -> bool:
    return cell is None or cell != cell or (isinstance(cell, str) and not cell.strip())


def _cells(row: Mapping[str, Any]) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for column, cell in sorted(row.items(), key=lambda item: plain_name(item[0]) == "id"):
        key = _KEY_OF_COLUMN.get(plain_name(column))
        if key is None or _is_blank(cell) or (key in cells and plain_name(column) == "id"):
            continue
        if key in cells:
            raise LabError(f"Two columns give the {key}.")
        if isinstance(cell, str) and key != "test_patch":
            cell = cell.strip()
            is_mapping = key in ("workspace", "check") and re.match(r"\{\s*[\"']", cell)
            cell = _structure(cell, column) if key in _STRUCTURED or is_mapping else cell
        cells[key] = cell
    return cells


def _structure(cell: str, column: str) -> Any:
    """A list or mapping as JSON or as pandas writes it, or else one item on each line."""
    if not cell.startswith(("[", "{")):
        return [line.strip() for line in cell.splitlines() if line.strip()]
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        pass
    try:
        value = ast.literal_eval(cell)
        if repr(value) == cell or len(value) > 1:  # Python would join NumPy's ['a' 'b'] into one
            return value
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        pass
    raise LabError(f'{column} must be a JSON list, such as ["a", "b"], or have one item on each line.')


def _task_fields(cells: dict[str, Any], base_folder: Path, repos: PathLike | None) -> dict[str, Any]:
    fields = {key: cell for key, cell in cells.items() if key in _TASK_KEYS}
    if place := {key: cells[key] for key in ("repo", "commit", "folder") if key in cells}:
        if "workspace" in fields or not place.keys() >= {"repo", "commit"}:
            raise LabError("Give a repo and its commit, or else a workspace.")
        fields["workspace"] = place | {"repo": _repository(str(place["repo"]), base_folder, repos)}
    if cells.keys() & {"test_patch", "fail_to_pass", "pass_to_pass"}:
        if not cells.get("fail_to_pass"):
            raise LabError("FAIL_TO_PASS names no test, so doing nothing would pass.")
        names = [*several(cells["fail_to_pass"]), *several(cells.get("pass_to_pass"))]
        fields["check"] = Tests(names, cells.get("test_patch", ""), fields.get("check") or "")
    return fields


def _repository(name: str, base_folder: Path, repos: PathLike | None) -> str:
    """SWE-bench's owner/name is a clone on this machine if there is one, and otherwise on GitHub."""
    if not re.fullmatch(r"\w[\w-]*/[\w.-]+", name):
        return name
    folder = base_folder if repos is None else typed_path(repos).absolute()
    places = [folder / spelling for spelling in (name, name.replace("/", "__"), name.partition("/")[2])]
    if clone := next((one for one in places if (one / ".git").exists() or (one / "HEAD").exists()), None):
        return str(clone)
    if repos is not None:
        raise LabError(f"{folder} holds no clone of {name}.")
    return name if places[0].parent.is_dir() else f"https://github.com/{name}.git"
