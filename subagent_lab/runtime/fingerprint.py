"""Digests that are the same in every process, so that an experiment can tell which runs it already has."""

import dataclasses
import hashlib
import json
import re
from collections.abc import Mapping
from enum import Enum
from functools import partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType
from typing import Any

from .listing import Listing

_CONSTANT = (str, bytes, int, float, tuple, frozenset, PurePath, re.Pattern, FunctionType, partial)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(_plain(value, set())).encode()).hexdigest()[:32]


def content_digest(path: Path) -> str:
    """Of a file, or of what a folder's copy would hold. Names inside it count; its place and dates do not."""
    if not path.is_dir():
        return hashlib.sha256(path.read_bytes()).hexdigest()
    listing = Listing.of(path.resolve())
    files = [
        (name, mode & 0o100, hashlib.sha256(listing.read(name)).hexdigest())
        for name, mode in listing.files.items()
    ]
    return hashlib.sha256(json.dumps([files, listing.folders, listing.links]).encode()).hexdigest()


def _global_names(code: CodeType) -> list[str]:
    inner = [name for part in code.co_consts if isinstance(part, CodeType) for name in _global_names(part)]
    return [*code.co_names, *inner]


def _function_parts(function: FunctionType) -> list[Any]:
    """Its code, and the constants and helpers that it uses. Lists and the like may be state, so they stay out."""
    used = [cell.cell_contents for cell in function.__closure__ or ()]
    used += [function.__globals__.get(name) for name in _global_names(function.__code__)]
    own = [
        value
        for value in used
        if isinstance(value, _CONSTANT)
        and not (isinstance(value, FunctionType) and value.__module__ != function.__module__)
    ]
    return [function.__qualname__, function.__code__, function.__defaults__, function.__kwdefaults__, own]


def _parts(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return sorted(value.items(), key=lambda item: str(item[0]))
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(map(digest, value))
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, re.Pattern):
        return [value.pattern, value.flags]
    if dataclasses.is_dataclass(value):
        state = {
            field.name: getattr(value, field.name, None)
            for field in dataclasses.fields(value)
            if field.compare
        }
    else:
        state = {
            name: part for name, part in getattr(value, "__dict__", {}).items() if not name.startswith("_")
        }
    methods = [part for part in vars(type(value)).values() if isinstance(part, FunctionType)]
    return [
        getattr(value, "__qualname__", type(value).__qualname__),
        state,
        methods if callable(value) else [],
    ]


def _plain(value: object, seen: set[int]) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, bytes | PurePath | Enum | type):
        return repr(value)
    if id(value) in seen:
        return "..."
    return [_plain(part, seen | {id(value)}) for part in _parts(value)]
