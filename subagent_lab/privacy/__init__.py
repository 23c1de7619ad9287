"""What must not reach a model: secrets and git-ignored files."""

import os
from pathlib import Path

from .ignore import HISTORY, HISTORY_NAMES, IGNORED, IgnoredNames
from .secrets import SECRET, holds_key, is_secret


class PrivateFiles:
    """What a copy of `root` leaves out. Make a new one to see a change in git's rules."""

    def __init__(self, root: Path) -> None:
        self._root, self._real_root = root, Path(os.path.realpath(root))
        self._ignored = IgnoredNames(self._real_root)

    def reason(self, path: Path) -> str:
        """Why `path` or what it links to is left out, or "" if it is not."""
        typed, real = Path(os.path.normpath(path)), Path(os.path.realpath(path))
        for top, place in dict.fromkeys([(self._root, typed), (self._real_root, real)]):
            if place == top or not place.is_relative_to(top):
                continue
            name = place.relative_to(top).as_posix()
            if HISTORY_NAMES.intersection(name.lower().split("/")):
                return HISTORY
            if is_secret(name, is_folder=place.is_dir()) or holds_key(place):
                return SECRET
            if name in self._ignored:
                return IGNORED
        return ""
