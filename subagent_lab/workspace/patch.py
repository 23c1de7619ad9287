"""Changes in the form that `git apply` takes, exact to the byte and always valid UTF-8."""

import base64
import difflib
import hashlib
import os
import re
import shlex
import shutil
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from string import ascii_letters
from typing import NamedTuple

from ..files import atomic_write
from ..paths import PathLike, typed_path, unused_path
from ..privacy.ignore import repository_of
from .listing import some_names

MAX_PATCH_BYTES = 500_000_000  # git refuses a patch of 1 GB
MAX_TEXT_BYTES = 1_000_000  # comparing lines can take quadratic time, so a larger file goes in whole

FILE, PROGRAM, LINK = "100644", "100755", "120000"

_LINE_BYTES = 52
_LENGTHS = ascii_letters.swapcase()  # a line of a binary patch starts with its length: A is 1, z is 52
_REFUSED_BY_GIT = re.compile(r"(?:^|[/\\])(?:\.git|git~1)[. ]*(?:[/\\:]|\Z)", re.IGNORECASE)


class Version(NamedTuple):
    mode: str
    content: bytes  # of a link, its target


def file_mode(bits: int) -> str:
    return PROGRAM if bits & 0o100 else FILE


def can_name(name: str) -> bool:
    return not _REFUSED_BY_GIT.search(name)


def file_patch(name: str, before: Version | None, after: Version | None) -> str:
    """None is a file that does not exist."""
    if before == after:
        return ""
    if before and after and (before.mode == LINK) != (after.mode == LINK):
        return file_patch(name, before, None) + file_patch(name, None, after)
    old_name, new_name = _quote_name(f"a/{name}"), _quote_name(f"b/{name}")
    header = f"diff --git {old_name} {new_name}\n"
    if before and after:
        if before.mode != after.mode:
            header += f"old mode {before.mode}\nnew mode {after.mode}\n"
    elif version := before or after:
        header += f"{'deleted' if before else 'new'} file mode {version.mode}\n"
    old, new = (version.content if version else b"" for version in (before, after))
    if old == new:
        return header
    if _is_text(old) and _is_text(new):
        names = (old_name if before else "/dev/null", new_name if after else "/dev/null")
        return header + "".join(difflib.unified_diff(_lines(old), _lines(new), *names))
    index = f"index {_object_id(before)}..{_object_id(after)}\n"
    return f"{header}{index}GIT binary patch\n{_literal(new)}{_literal(old)}"


def _quote_name(name: str) -> str:
    if name.isprintable() and not re.search(r'[\s"\\]', name):
        return name
    plain = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03o}"
        for byte in os.fsencode(name)
    )
    return f'"{"".join(plain)}"'


def _is_text(content: bytes) -> bool:
    if len(content) > MAX_TEXT_BYTES or b"\0" in content:
        return False
    return content.decode(errors="replace").encode() == content


def _lines(content: bytes) -> list[str]:
    *whole, last = content.decode().split("\n")
    return [f"{line}\n" for line in whole] + ([f"{last}\n\\ No newline at end of file\n"] if last else [])


def _object_id(version: Version | None) -> str:
    if version is None:
        return "0" * 40
    blob = b"blob %d\0%b" % (len(version.content), version.content)
    return hashlib.sha1(blob, usedforsecurity=False).hexdigest()


def _literal(content: bytes) -> str:
    packed = zlib.compress(content)
    pieces = (packed[start : start + _LINE_BYTES] for start in range(0, len(packed), _LINE_BYTES))
    lines = "".join(
        f"{_LENGTHS[len(piece) - 1]}{base64.b85encode(piece, pad=True).decode()}\n" for piece in pieces
    )
    return f"literal {len(content)}\n{lines}\n"


@dataclass
class Changes:
    patches: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)  # the files and folders that the patch cannot carry
    size: int = 0

    @property
    def patch(self) -> str:
        """`git apply` skips the comments."""
        return "".join([*(f"# Not in this patch: {name!a}\n" for name in self.others), *self.patches])

    def add(self, name: str, before: Version | None, after: Version | None) -> None:
        if before == after:
            return
        size = sum(len(version.content) for version in (before, after) if version)
        if after and (self.size + size > MAX_PATCH_BYTES or not can_name(name)):
            self.others.append(name)
        else:
            self.patches.append(file_patch(name, before, after))
            self.size += size

    def save(self, path: PathLike, applies_to: Path | None) -> str:
        with atomic_write(path) as scratch:
            scratch.write_bytes(self.patch.encode())
        if applies_to is None or not self.patches:
            return f"The changes are in {path}."
        command = _apply_command(applies_to, typed_path(path).absolute())
        return f"The changes are in {path}. To apply them: {command}"

    def save_others(self, root: Path, beside: PathLike) -> str:
        folder = unused_path(Path(f"{typed_path(beside)}.files"))
        for name in self.others:
            _copy_whole(root / name, folder / name)
        return f"What a patch cannot carry is in {folder}: {some_names(self.others)}."


def _copy_whole(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, target, symlinks=True)
    else:
        shutil.copy2(source, target, follow_symlinks=False)


def _apply_command(source: Path, patch: Path) -> str:
    """Below a repository's top, a plain `git apply` would skip every file without a word."""
    top = repository_of(source) or source
    inside = [f"--directory={source.relative_to(top).as_posix()}"] if top != source else []
    return shlex.join(["git", "-C", str(top), "apply", "--whitespace=nowarn", *inside, str(patch)])
