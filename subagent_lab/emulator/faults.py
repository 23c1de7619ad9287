"""Failures to inject: at seeded rates, or at exact requests."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..errors import LabError, unknown
from .refusal import Refusal

REFUSALS = ("rate_limit", "spend_cap", "no_credit", "bad_key", "server_error", "timeout", "overloaded")
LASTING = ("spend_cap", "no_credit", "bad_key")  # every later request gets these too
CUTS = ("stream_error", "stream_end", "reset")  # come half-way through a reply, which is billed so far
FAULTS = (*REFUSALS, "unreachable", *CUTS)


@dataclass(frozen=True, kw_only=True)
class Faults:
    """How the emulator fails: a share of requests for each fault, and `at` for given requests, from 1.

    - `rate_limit`, `server_error`, `timeout`, `overloaded` and `unreachable` fail one request, which is not
      billed.
    - `spend_cap`, `no_credit` and `bad_key` fail every later request too.
    - `stream_error`, `stream_end` and `reset` cut a reply half-way, and it is billed up to there.
    - `answers_as="opus"` plays a gateway that answers with another model than the one asked for.
    """

    rate_limit: float = 0.0  # 429 with retry-after
    spend_cap: float = 0.0  # 429 without
    no_credit: float = 0.0  # 400
    bad_key: float = 0.0  # 401
    server_error: float = 0.0  # 500
    timeout: float = 0.0  # 504
    overloaded: float = 0.0  # 529
    unreachable: float = 0.0  # no connection
    stream_error: float = 0.0  # an error event after status 200
    stream_end: float = 0.0  # the stream just ends
    reset: float = 0.0  # the connection is reset
    at: Mapping[int, str] = field(default_factory=dict)
    answers_as: str | None = None  # the model that answers and is billed, whichever is asked for
    retry_after: float = 2
    seed: int = 0

    def __post_init__(self) -> None:
        rates = [getattr(self, name) for name in FAULTS]
        if not all(isinstance(rate, int | float) and rate >= 0 for rate in rates) or sum(rates) > 1 + 1e-9:
            raise LabError("Fault rates are shares such as 0.3, and together at most 1.")
        for number, name in self.at.items():
            check_fault(name)
            if not isinstance(number, int) or number < 1:
                raise LabError(f"Faults(at=...) counts requests from 1, so {number!r} would never come.")

    def of_request(self, number: int) -> str | None:
        if number in self.at:
            return self.at[number]
        draw = random.Random(f"{self.seed}:{number}").random()
        for name in FAULTS:
            draw -= getattr(self, name)
            if draw < 0:
                return name
        return None

    def refusal(self, name: str) -> Refusal:
        return {
            "rate_limit": Refusal(
                "Rate limit exceeded.", 429, headers={"retry-after": f"{self.retry_after:g}"}
            ),
            "spend_cap": Refusal(
                "The monthly spend limit is reached.", 429, code="enforced_spend_limit_reached"
            ),
            "no_credit": Refusal("Your credit balance is too low to access the Anthropic API."),
            "bad_key": Refusal("The API key is invalid.", 401),
            "server_error": Refusal("Internal server error", 500),
            "timeout": Refusal("Request timed out", 504),
            "overloaded": Refusal("Overloaded", 529),
        }[name]


def check_fault(name: str) -> None:
    if name not in FAULTS:
        raise unknown("fault", name, FAULTS)
