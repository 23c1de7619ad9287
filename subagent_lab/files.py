"""Reading the files that people type, within stated limits, and writing files atomically."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import yaml

from .errors import LabError
from .paths import PathLike, typed_path

MAX_FILE_BYTES = 4_000_000
MAX_YAML_DEPTH = 40  # this and the next are counted with aliases expanded
MAX_YAML_NODES = 1_000_000


def read_text(path: PathLike, max_bytes: int = MAX_FILE_BYTES) -> str:
    """A typed file's text, with any BOM removed and line ends as `\\n`."""
    file = typed_path(path)
    if not os.path.isfile(file):  # noqa: PTH113 (pathlib raises on a long name)
        raise LabError(f"No such file: {file}")
    if file.stat().st_size > max_bytes:
        raise LabError(f"{file} is larger than the limit of {max_bytes:,} bytes.")
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise LabError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise LabError(f"Cannot read {file}: {error.strerror}.") from None


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        # PyYAML keeps the last of two equal keys without a word, which would drop a setting.
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"{key.value!r} is given twice", key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _whole_number(loader: _Loader, node: yaml.ScalarNode) -> int | str:
    """YAML 1.1 reads 010 as eight and 1:30 as ninety, which nobody who types them means."""
    if ":" in node.value:
        return str(node.value)
    return int(node.value) if node.value.isdecimal() else loader.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _whole_number)

_HINTS = {
    r"^ *\t": "indent with spaces, not tabs",
    "^```": "remove the Markdown fence",
    ":\u00a0|^\u00a0": "it has a no-break space where a plain one belongs",
}


def _check_size(text: str, where: str) -> None:
    """Refuse deep nesting and alias bombs from the event stream, before anything is built."""
    nodes = 0
    anchored: dict[str | None, tuple[int, int]] = {}  # the values and levels under each anchor
    opened: list[tuple[str | None, int]] = []
    deepest = [0]  # the lowest level reached within the file, and within each collection that is open
    for event in yaml.parse(text, Loader=_Loader):
        if tag := getattr(event, "tag", None):
            problem = f"put quotes round text that starts with ! ({tag:.40})"
            raise yaml.MarkedYAMLError(None, None, problem, event.start_mark)  # type: ignore[arg-type]
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise LabError(f"{where}: the alias *{event.anchor} refers to itself.")
            size, levels = anchored.get(event.anchor, (1, 0))
            nodes += size
            deepest[-1] = max(deepest[-1], len(opened) + levels)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes))
            deepest.append(len(opened))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            reached = deepest.pop()
            anchored[anchor] = (nodes - before, reached - len(opened))
            deepest[-1] = max(deepest[-1], reached)
        nodes += 1
        if deepest[-1] > MAX_YAML_DEPTH:
            raise LabError(f"{where} nests deeper than the limit of {MAX_YAML_DEPTH} levels.")
        if nodes > MAX_YAML_NODES:
            raise LabError(f"{where} expands to more than the limit of {MAX_YAML_NODES:,} values.")


def parse_yaml(text: str, where: str, first_line: int = 1) -> Any:
    """YAML (or JSON) as plain values. `where` and `first_line` place any error."""
    try:
        _check_size(text, where)
        return yaml.load(text, Loader=_Loader)
    except LabError:
        raise
    except yaml.MarkedYAMLError as error:
        line = first_line + (error.problem_mark.line if error.problem_mark else 0)
        hints = "".join(f" ({hint})" for sign, hint in _HINTS.items() if re.search(sign, text, re.MULTILINE))
        raise LabError(f"{where}, line {line}: {error.problem}{hints}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise LabError(f"{where}: {' '.join(str(error).split())}") from None


def read_yaml(path: PathLike) -> Any:
    return parse_yaml(read_text(path), str(path))


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """A scratch path to write to, which replaces `path` in one step if the block ends well."""
    target = typed_path(path).resolve()
    if target.is_dir():
        raise LabError(f"{target} is a folder. Give the name of a file.")
    scratch = target.with_name(f".{target.name}.{uuid4().hex}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        raise LabError(f"Cannot write {target}: {error.strerror or error}.") from None
    finally:
        with suppress(OSError):
            scratch.unlink()
