"""The places in the workspace that the words of a command may stand for."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import replace
from glob import iglob
from itertools import islice, product
from pathlib import Path

from ..listing import resolved_inside
from .shell import MAX_NESTING, Word
from .wrappers import Parts

MAX_EXPANDED = 10_000  # of the names that one wildcard stands for


def changes_folder(parts: Parts) -> bool:
    return any(words[0].text in ("cd", "pushd", "popd") for words in parts.seen)


def argument_words(parts: Parts) -> Iterator[Word]:
    """Each argument, and the value of one such as `--file=name`."""
    for words in parts.found.commands:
        for word in words[1:]:
            yield word
            yield replace(word, text=word.text.rpartition("=")[2])


def paths_inside(words: Iterable[Word], parts: Parts, root: Path) -> Iterator[tuple[str, Path]]:
    """Each word as a path, also by a wildcard or after a `cd`, with the place in `root` that it leads to."""
    spellings = sorted({(word.text, word.globs) for word in words if not word.raw.startswith("~")})
    for folder, (text, globs) in product(_folders(parts), spellings):
        typed = posixpath.join(folder, text)
        is_local = globs and not typed.startswith("/") and ".." not in typed
        matches = islice(iglob(typed, root_dir=root), MAX_EXPANDED) if is_local else ()  # noqa: PTH207
        for path in (typed, *matches):
            if real := resolved_inside(root, path):
                yield path, real


def _folders(parts: Parts) -> list[str]:
    """The root, and where each `cd` leads from the one before."""
    folders = [""]
    for words in parts.found.commands:
        if words[0].text in ("cd", "pushd") and words[1:] and len(folders) < MAX_NESTING:
            folders.append(posixpath.join(folders[-1], words[-1].text))
    return folders
