"""Every request of a run goes through here: wait for siblings, reserve, send, record, retry."""

import asyncio
import datetime as dt
import math
from random import Random
from typing import Any

from ...agents import Settings
from ..agent import RunningAgent
from ..budget import Budget, Reservation, UnaffordableError
from ..conversation import Conversation
from ..errors import AgentFailedError, ExternalFaultError, PromptTooLongError
from ..options import Options
from ..recorder import Recorder
from .endpoint import Endpoint
from .failures import FAILURES, STREAM_ENDED, Failure, failure_of
from .pricing import Pricing
from .request import Request
from .response import Response
from .retries import RetryPolicy
from .siblings import Siblings


class Gateway:
    def __init__(
        self,
        client: Any,
        budget: Budget,
        recorder: Recorder,
        settings: Settings,
        options: Options,
        main_model: str,
    ) -> None:
        is_live = recorder.basis != "emulated"
        self.endpoint = Endpoint(
            client, recorder.catalog, main_model, options.timeout_seconds, is_live=is_live
        )
        self._budget, self._recorder, self._max_tokens = budget, recorder, options.max_tokens
        self._retries = RetryPolicy(settings, options.max_retries, Random(0))
        self._siblings = Siblings(recorder.clock)
        self._pricing = Pricing(recorder)

    async def ask(self, agent: RunningAgent, purpose: str, conversation: Conversation) -> Response:
        """A response, which is added to `conversation`. If it is cut off, the budget is not the cause."""
        failures: list[Failure] = []
        cut_at = 0
        with self._budget.share():
            while True:
                request = Request(self.endpoint, agent, purpose, conversation, self._max_tokens)
                try:
                    response, failure, max_tokens = await self._attempt(request, cut_at)
                except UnaffordableError:
                    continue  # the next reservation is made at the rates that this reply showed
                if failure:
                    failures.append(failure)
                    await self._back_off(request, failures)
                elif max_tokens < request.max_tokens and response.has_used(max_tokens):
                    cut_at = max_tokens
                    self._recorder.note("The budget cut a reply short. That reply was billed, and not used.")
                else:
                    break
        if purpose != "keep_alive":
            agent.record(conversation, response.content, purpose)
        if response.stop_reason == "model_context_window_exceeded":
            raise PromptTooLongError("The model's context filled up in the middle of a reply.", response.text)
        if response.stop_reason == "refusal":
            conversation.add_reply([], response.usage, request.tokenizer)
            category, explanation = response.refusal_details
            self._recorder.note(f"The model refused a request of {agent.id} (category: {category}).")
            raise AgentFailedError(
                f"The model refused to go on (category: {category}). {explanation}".strip()
            )
        conversation.add_reply(response.content, response.usage, request.tokenizer)
        return response

    async def _attempt(self, request: Request, cut_at: int) -> tuple[Response, Failure | None, int]:
        """What came, why it is not whole, and the `max_tokens` that was sent."""
        response, failure = Response(), None
        async with self._siblings.turn(request) as release_siblings:
            held = await self._budget.reserve(
                request.worst_case_usage, request.reply_limits(cut_at), lambda: self._pricing.quote(request)
            )
            began = self._recorder.clock.now()

            def on_begin() -> None:
                self._pricing.learn(request, response)
                self._budget.confirm(held, self._pricing.quote(request).rates)
                release_siblings()

            try:
                await self.endpoint.send(request.body(held.max_tokens), response, on_begin)
            except FAILURES as error:
                renews_token = bool(getattr(self.endpoint.client, "credentials", None))
                failure = failure_of(error, renews_token=renews_token)
            finally:
                self._settle(request, began, held, response, failure)
        return response, None if response.stop_reason else failure or STREAM_ENDED, held.max_tokens

    async def _back_off(self, request: Request, failures: list[Failure]) -> None:
        """Wait before the next attempt, or raise if there is to be none."""
        agent, failure = request.agent, failures[-1]
        delay = math.nan if request.purpose == "keep_alive" else self._retries.delay(failures)
        self._recorder.retry(agent, len(failures), failure, delay)
        if math.isnan(delay):
            raise self._error(request, failures)
        agent.note("event", f"{failure.error}; trying again in {delay:.1f} s")
        state, agent.state = agent.state, "retrying"
        await asyncio.sleep(delay)
        agent.state = state

    def _error(self, request: Request, failures: list[Failure]) -> Exception:
        failure, model = failures[-1], request.agent.catalog_model
        message = f"{failure.error}: {failure.message}"
        if len(failures) > 1:
            message += f" (after {len(failures)} attempts)"
        if failure.is_stall:
            message += " To wait longer, raise timeout_seconds (--timeout-seconds)."
        elif failure.can_retry and self._retries.is_used_up(failures):
            message += " To try more often, raise max_retries (--max-retries)."
        elif failure.status == 404 and model and model.is_retired(dt.date.today()):
            message += f" {model.id} was retired on {model.retired}."
        if failure.fault:
            return ExternalFaultError(message, failure.fault)
        return PromptTooLongError(message) if failure.is_too_long else AgentFailedError(message)

    def _settle(
        self, request: Request, began: float, held: Reservation, response: Response, failure: Failure | None
    ) -> None:
        if not response.began:
            if failure and failure.never_served:
                self._budget.settle(held, 0.0, 0)
            else:
                self._budget.forfeit(held)
                self._recorder.add_unanswered(request)
            return
        request.agent.last_sent = began
        request.agent.cached_for = request.choice if response.is_cached else None
        self._pricing.learn(request, response)
        response.estimate_missing(request.estimated_tokens, request.tokenizer)
        rows = self._recorder.response(request, began, response)
        if response.is_estimated:
            self._budget.forfeit(held)
        else:
            usd = sum(row["cost_usd"] for row in rows)
            usd = self._pricing.cost_as_asked(request, response) if math.isnan(usd) else usd
            self._budget.settle(held, usd, sum(sum(call.usage) for call in response.billed_calls))
        self._recorder.announce(rows)
