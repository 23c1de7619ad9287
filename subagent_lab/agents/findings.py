"""What was wrong with a file, or was read in another way than it was written."""

from typing import Literal, NamedTuple

Level = Literal["error", "warning", "note", "ok"]


class Finding(NamedTuple):
    level: Level
    topic: str
    where: str
    message: str

    def __str__(self) -> str:
        return self.message if self.message.startswith(self.where) else f"{self.where}: {self.message}"


def broken(where: object, error: Exception) -> Finding:
    return Finding("error", "broken file", str(where), str(error))


def differs(where: object, message: str) -> Finding:
    """Claude Code would ignore, skip or refuse something without saying much."""
    return Finding("warning", "Claude Code", str(where), message)


def ignored(where: object, message: str, level: Level = "warning") -> Finding:
    """The lab does not act on something."""
    return Finding(level, "ignored here", str(where), message)
