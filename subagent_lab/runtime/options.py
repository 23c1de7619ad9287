"""What a run can be told beside its task and policy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from .. import inputs
from ..catalog import Day, Prices

_CHECKS: dict[str, Callable[[Any, str], Any]] = {
    "budget_usd": inputs.dollars,
    "budget_tokens": inputs.parse_tokens,
    "max_tokens": inputs.whole_number,
    "max_retries": partial(inputs.whole_number, least=0),
    "timeout_seconds": inputs.seconds,
    "user_grants": inputs.switch,
    "chat": inputs.switch,
}


@dataclass(frozen=True, kw_only=True)
class Options:
    """The docstring of `sl.run` explains each of these."""

    budget_usd: float | None = None
    budget_tokens: int | None = None
    max_tokens: int | None = None
    max_retries: int | None = None
    timeout_seconds: float | None = None
    prices: Prices = None
    prices_on: Day = None
    agents: Any = ()
    settings: Any = None
    conventions: str = "claude-code"
    permission_mode: str | None = None
    user_grants: bool = False
    chat: bool = False
    session: str | None = None
    cache_salt: str = ""
    on_request: Callable[[dict[str, Any]], object] | None = None

    def __post_init__(self) -> None:
        for name, check in _CHECKS.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, check(value, name))
        if self.timeout_seconds == 0:
            raise inputs.invalid(0, "timeout_seconds", "above 0")
        if not (self.on_request is None or callable(self.on_request)):
            raise inputs.invalid(self.on_request, "on_request", "a function of a request's row")
