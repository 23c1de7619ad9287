"""Paths as people type them."""

import os
from itertools import chain, count
from pathlib import Path

PathLike = str | os.PathLike[str]

COMPRESSED = (".zst", ".gz")  # how the names of compressed logs end


def typed_path(path: PathLike) -> Path:
    """With `~` expanded. `Path.expanduser` would raise on a name such as `~draft.yaml`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def claude_home() -> Path:
    """Claude Code's own folder, with its settings, agents and history."""
    return typed_path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude")


def unused_path(path: Path) -> Path:
    """`path`, or if that exists the first of `name-2`, `name-3` and so on that does not."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(candidate for candidate in chain([path], numbered) if not os.path.lexists(candidate))


def hash_path(path: str) -> str:
    """What the ledger keeps of a path or a command: enough to see that two calls had the same one."""
    import hashlib  # slow to import, and most commands hash nothing

    return hashlib.blake2b(path.encode(errors="replace"), digest_size=8).hexdigest()
