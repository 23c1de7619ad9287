"""What a script answers with, and how fast answers arrive."""

import posixpath
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

import msgspec

from ..errors import LabError
from .faults import check_fault


@dataclass(init=False)
class Call:
    """A tool call, such as `Call("Read", file_path="a.py")`."""

    name: str
    arguments: dict[str, Any]

    def __init__(self, name: str, /, **arguments: Any) -> None:
        self.name = name
        self.arguments = arguments

    @property
    def target(self) -> str:
        """The file, command or pattern that the call is about."""
        if "file_path" in self.arguments:
            return posixpath.normpath(str(self.arguments["file_path"]))
        keys = ("command", "pattern", "path", "description", "agent")
        return next((str(self.arguments[key]) for key in keys if key in self.arguments), "")


@dataclass(frozen=True)
class Reply:
    """Text, then tool calls. The other fields override what the emulator would work out."""

    text: str = ""
    calls: Sequence[Call] = ()
    _: KW_ONLY
    thinking_tokens: int | None = None  # counted only while thinking is on
    output_tokens: int | None = None  # the whole reply; its text is padded to reach this
    seconds: float | None = None  # from the request's arrival to the reply's end
    stop_reason: str | None = None
    fault: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.calls, Call):
            object.__setattr__(self, "calls", [self.calls])
        if not isinstance(self.text, str) or not all(isinstance(call, Call) for call in self.calls):
            raise LabError("A Reply takes a text and a list of Calls.")
        try:
            msgspec.json.encode([self.text, *(call.arguments for call in self.calls)])
        except (TypeError, ValueError) as error:
            raise LabError(f"A Reply must be plain JSON, with paths as text: {error}.") from None
        if min(self.thinking_tokens or 0, self.output_tokens or 0, self.seconds or 0) < 0:
            raise LabError("A Reply's tokens and seconds cannot be negative.")
        if self.fault is not None:
            check_fault(self.fault)

    @staticmethod
    def of(answer: "Answer") -> "Reply":
        if isinstance(answer, Reply):
            return answer
        if isinstance(answer, str):
            return Reply(answer)
        if isinstance(answer, Call | list | tuple):
            return Reply(calls=[answer] if isinstance(answer, Call) else answer)
        raise LabError(f"A script returns a text, a Call, a list of Calls or a Reply, not {answer!r:.60}.")


Answer: TypeAlias = Reply | str | Call | Sequence[Call]


@dataclass(frozen=True)
class Speed:
    """How fast the emulator answers: declared, and the same for every model. Cache reads take no time."""

    latency_seconds: float = 1.0
    input_tokens_per_second: float = 20_000
    output_tokens_per_second: float = 60

    def __post_init__(self) -> None:
        rates = (self.input_tokens_per_second, self.output_tokens_per_second)
        if not (self.latency_seconds >= 0 and all(rate > 0 for rate in rates)):
            raise LabError("A Speed needs a latency of 0 or more, and rates above 0.")
