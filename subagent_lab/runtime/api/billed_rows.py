"""What a request was billed, as ledger rows. A run and a recording write the same ones."""

import datetime as dt
import math
from typing import Any

import anthropic

from ...catalog import is_regional
from .response import Response


def moment(seconds: float) -> dt.datetime | None:
    """NaN stands for what has not happened yet."""
    return None if math.isnan(seconds) else dt.datetime.fromtimestamp(seconds, dt.UTC)


def endpoint_geo(client: object, model_id: str) -> str:
    """A regional endpoint costs more, and its responses do not say so."""
    is_vertex = isinstance(client, anthropic.AnthropicVertex | anthropic.AsyncAnthropicVertex)
    return "regional" if is_regional(model_id) or (is_vertex and client.region != "global") else ""  # type: ignore[attr-defined]


class BilledRows:
    """Without `prices_on`, each row is priced at its own date."""

    def __init__(self, session: str, basis: str, prices_on: dt.date | None) -> None:
        self._session, self._basis = session, basis
        self._prices_on = prices_on and dt.datetime.combine(prices_on, dt.time(), dt.UTC)
        self._message_ids: set[str] = set()

    def of(self, response: Response, model: str, geo: str, purpose: str) -> list[dict[str, Any]]:
        """A row for each billed call. The arguments stand where the response does not say otherwise."""
        reported = response.reported
        shared = {
            "basis": "estimated" if response.is_estimated else self._basis,
            "prices_on": self._prices_on,
            "request_id": response.request_id,
            "stop_reason": response.stop_reason,
            "refusal": response.refusal,
            "speed": reported.get("speed") or "",
            "geo": geo or reported.get("inference_geo") or "",
            "service_tier": reported.get("service_tier") or "",
            "thinking_tokens": response.thinking_tokens if len(response.billed_calls) == 1 else None,
        }
        return [
            {
                **shared,
                **one.usage._asdict(),
                "context_tokens": one.usage.context_tokens,
                "purpose": one.purpose or purpose,
                "model": one.model or model,
                "message_id": self._unique(response.id),
            }
            for one in response.billed_calls
        ]

    def unanswered_row(self, model: str, prompt_tokens: int) -> dict[str, Any]:
        """A row of `ledger.unlogged`: a request dropped before its response began may have been billed."""
        return {
            "reason": "no_response",
            "model": model,
            "input_tokens": prompt_tokens,
            "low_factor": 0.0,
            "high_factor": 2.0,
            "prices_on": self._prices_on,
        }

    def _unique(self, message_id: str) -> str:
        if not message_id or message_id in self._message_ids:
            message_id = f"{message_id or self._session}#{len(self._message_ids)}"
        self._message_ids.add(message_id)
        return message_id
