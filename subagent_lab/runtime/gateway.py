"""Every request of a run goes through here: wait for siblings, reserve, send, record, retry."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager
from itertools import count
from json import JSONDecodeError
from random import Random
from typing import Any

import anthropic
import httpx2
import msgspec

from ..agents import Settings
from ..catalog import Usage
from ..policy import TTL_SECONDS
from .budget import Budget, Reservation
from .conversation import Block, Conversation
from .recorder import Recorder
from .response import Response
from .retries import STREAM_ENDED, Failure, failure_of, retry_delay
from .stopping import AgentFailedError, OverBudgetError, PromptTooLongError
from .thread import Thread

HIDDEN_TOKENS = 1_000  # more than the preamble that the API adds to a prompt with tools


class Gateway:
    def __init__(
        self, client: Any, budget: Budget, recorder: Recorder, settings: Settings, max_tokens: int
    ) -> None:
        self._client, self._budget, self._recorder = client, budget, recorder
        self._settings, self._max_tokens = settings, max_tokens
        self._jitter = Random(0)
        self._writing: dict[Hashable, asyncio.Lock] = {}
        self._warm_until: dict[Hashable, float] = {}

    async def ask(
        self, thread: Thread, purpose: str = "turn", conversation: Conversation | None = None
    ) -> Response:
        """A whole response, after as many attempts as the settings allow."""
        for attempt in count(1):
            response, failure = await self._attempt(thread, purpose, conversation or thread.conversation)
            if failure is None:
                break
            delay = (
                math.nan
                if purpose == "keep_alive"
                else retry_delay(failure, attempt, self._settings, self._jitter)
            )
            self._recorder.retry(thread, attempt, failure, delay)
            if math.isnan(delay):
                tries = f" (after {attempt} attempts)" if attempt > 1 else ""
                stop = PromptTooLongError if failure.is_too_long else AgentFailedError
                raise stop(f"{failure.error}: {failure.message}{tries}")
            thread.note("event", f"{failure.error}; trying again in {delay:.1f} s")
            state, thread.state = thread.state, "retrying"
            await asyncio.sleep(delay)
            thread.state = state
        return response

    async def _attempt(
        self, thread: Thread, purpose: str, sent: Conversation
    ) -> tuple[Response, Failure | None]:
        response, failure = Response(), None
        async with self._after_siblings(thread, sent) as on_begin:
            reservation = await self._reserve(thread, purpose, sent)
            began = self._recorder.clock.now()
            try:
                await self._send(
                    _body(thread, purpose, sent, reservation.max_tokens, self._recorder), response, on_begin
                )
            except anthropic.APIError as error:
                failure = failure_of(error)
            except JSONDecodeError:
                failure = STREAM_ENDED
            finally:
                self._settle(thread, purpose, sent, began, reservation, response, failure)
        if response.stop_reason == "max_tokens" and reservation.shortened:
            raise OverBudgetError("The budget ran out in the middle of a reply.")
        return response, None if response.stop_reason else failure or STREAM_ENDED

    @asynccontextmanager
    async def _after_siblings(self, thread: Thread, sent: Conversation) -> AsyncIterator[Callable[[], None]]:
        """A cache entry can be read once its writer's response has begun, so one sibling goes first."""
        key, clock = (thread.sibling_key, thread.choice.model, thread.choice.effort), self._recorder.clock
        if sent.shared_end is None or thread.ttl == "off":
            yield lambda: None
            return
        lock = self._writing.setdefault(key, asyncio.Lock())
        await lock.acquire()
        held, sent_at = [lock], clock.now()

        def on_begin() -> None:
            self._warm_until[key] = sent_at + TTL_SECONDS[thread.ttl]
            if held:
                held.pop().release()

        if self._warm_until.get(key, -math.inf) > sent_at:
            held.pop().release()
        try:
            yield on_begin
        finally:
            if held:
                held.pop().release()

    async def _reserve(self, thread: Thread, purpose: str, sent: Conversation) -> Reservation:
        # No text takes more than a token a byte, and no prompt costs more than when all of it is written.
        tokens = sent.counted_tokens + sent.uncounted_bytes + HIDDEN_TOKENS
        prompt = (
            Usage(cache_write_1h_tokens=tokens) if thread.ttl == "1h" else Usage(cache_write_5m_tokens=tokens)
        )
        rates = self._recorder.catalog.rates(thread.choice.model, self._recorder.price_day(), geo="us")
        most = min(self._max_tokens, thread.limits.max_output) if thread.limits else self._max_tokens
        return await self._budget.reserve(prompt, rates, 0 if purpose == "keep_alive" else most)

    async def _send(self, body: Block, response: Response, on_begin: Callable[[], None]) -> None:
        # Bedrock and Vertex clients rewrite the body. The others take it encoded, which is much quicker.
        is_plain = isinstance(self._client, anthropic.AsyncAnthropic)
        payload = {"content": msgspec.json.encode(body)} if is_plain else {"body": body}
        request = {"options": {"max_retries": 0}, **payload}
        if not body["stream"]:
            whole = await self._client.post("/v1/messages", cast_to=httpx2.Response, **request)
            response.request_id = whole.headers.get("request-id", "")
            response.add(whole.json())
            return
        stream_class = anthropic.AsyncStream[object]
        stream = await self._client.post(
            "/v1/messages", cast_to=object, stream=True, stream_cls=stream_class, **request
        )
        async with stream:
            response.request_id = stream.response.headers.get("request-id", "")
            async for event in stream:
                response.add(event)
                if event.get("type") == "message_start":
                    on_begin()

    def _settle(
        self,
        thread: Thread,
        purpose: str,
        sent: Conversation,
        began: float,
        reservation: Reservation,
        response: Response,
        failure: Failure | None,
    ) -> None:
        """What a cut or dropped request really cost is unknown, so its whole reservation stays spent."""
        rows, usd, tokens = [], reservation.usd, reservation.tokens
        if response.began:
            thread.last_sent = began
            rows = self._recorder.response(thread, sent, purpose, began, response)
        elif failure and failure.never_served:
            usd, tokens = 0.0, 0
        else:
            self._recorder.unanswered(thread, sent.estimated_tokens(thread.tokenizer))
        if response.stop_reason:
            usages = [one.usage for one in response.passes()]
            usd, tokens = sum(row["cost_usd"] for row in rows), sum(map(sum, usages))
            if math.isnan(usd):  # answered under a name without a price: count it as the model asked for
                rates = self._recorder.catalog.rates(thread.choice.model, self._recorder.price_day())
                usd = sum(map(rates.cost, usages)) if rates else 0.0
        self._budget.settle(reservation, usd, tokens)
        self._recorder.announce(rows)


def _body(thread: Thread, purpose: str, sent: Conversation, max_tokens: int, recorder: Recorder) -> Block:
    body = {
        "model": recorder.catalog.api_id(thread.choice.model),
        "max_tokens": max_tokens,
        "stream": purpose != "keep_alive",
        **sent.prompt(thread.ttl, write=purpose == "turn"),
    }
    return body | {"output_config": {"effort": thread.choice.effort}} if thread.choice.effort else body
