"""Looking after an agent's context: shortening it before a request, and keeping it cached during a wait."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import Protocol, TypeVar

from .. import prompt_tags
from ..policy import KEEP_ALIVE_MARGIN_SECONDS, KEEP_ALIVE_MAX_PINGS, TTL_SECONDS, Policy
from ..text.words import format_tokens
from . import prompts
from .agent import RunningAgent
from .api.gateway import Gateway
from .api.response import Response
from .conversation import Block, Conversation, byte_size, result_block, text_block
from .errors import AgentFailedError, ExternalFaultError, OverBudgetError, PromptTooLongError, cut_off_advice
from .recorder import Recorder

T = TypeVar("T")

SUMMARY_ATTEMPTS = 7
SUMMARY_ROOM_BYTES = 40_000  # freed for a summary in a context that is full


class ContextPolicy(Protocol):
    async def before_request(self, agent: RunningAgent) -> bool:
        """Shorten the agent's conversation if it is time to. True if it did."""


class ContextManager:
    """Sends an agent's requests. A new way to shorten a context is one more entry in `policies`."""

    def __init__(self, policy: Policy, gateway: Gateway, recorder: Recorder) -> None:
        self._gateway, self._clock, self._keep_alive = gateway, recorder.clock, policy.keep_alive
        self._compaction = Compaction(policy.compact_reserve, gateway, recorder)
        self.policies: list[ContextPolicy] = [self._compaction]

    async def ask(self, agent: RunningAgent) -> Response:
        """The agent's next reply, to a prompt that holds whatever was waiting in its inbox."""
        conversation, has_history = agent.conversation, agent.conversation.sent > 0
        shortened = False
        for policy in self.policies if has_history else ():
            shortened |= await policy.before_request(agent)
        conversation.add_user(agent.take_inbox(self._clock.now()))
        try:
            response = await self._gateway.ask(agent, "turn", conversation)
        except PromptTooLongError:
            if shortened or not has_history:
                raise
            await self._compaction.compact(agent, "too_long")
            response, shortened = await self._gateway.ask(agent, "turn", conversation), True
        threshold = self._compaction.threshold(agent)
        if shortened and response.calls and response.usage.context_tokens >= threshold:
            raise AgentFailedError(
                f"Its compact window is too small: compaction starts at {format_tokens(threshold)} tokens, "
                f"and {format_tokens(response.usage.context_tokens)} are left afterwards. "
                "Raise compact_window (--compact-window)."
            )
        return response

    async def keep_warm(self, agent: RunningAgent, waiting: Awaitable[T]) -> T:
        """Wait, and under `keep_alive` read the agent's cache entry each time it is about to expire."""
        if not self._keep_alive or agent.ttl == "off" or not agent.conversation.sent:
            return await waiting
        outcome, clock = asyncio.ensure_future(waiting), self._clock
        try:
            # A lost ping only costs a cache write.
            with suppress(AgentFailedError, ExternalFaultError, OverBudgetError):
                for _ in range(KEEP_ALIVE_MAX_PINGS):
                    expiry = agent.last_sent + TTL_SECONDS[agent.ttl]
                    await asyncio.wait([outcome], timeout=expiry - KEEP_ALIVE_MARGIN_SECONDS - clock.now())
                    if outcome.done() or not agent.is_cached(clock.now()):
                        break
                    last_request = agent.conversation.branch(with_reply=False)
                    await self._gateway.ask(agent, "keep_alive", last_request)
            return await outcome
        finally:
            outcome.cancel()
            await asyncio.wait([outcome])


class Compaction:
    """Replaces a long history with the model's own summary of it."""

    def __init__(self, reserve: int, gateway: Gateway, recorder: Recorder) -> None:
        self._reserve, self._gateway, self._recorder = reserve, gateway, recorder

    def threshold(self, agent: RunningAgent) -> float:
        return agent.usable_window - self._reserve

    async def before_request(self, agent: RunningAgent) -> bool:
        if is_full := agent.next_prompt_tokens >= self.threshold(agent):
            await self.compact(agent, "auto")
        return is_full

    async def compact(self, agent: RunningAgent, trigger: str) -> None:
        """The history becomes one user message, so no thinking block is left bound to a lost prefix."""
        before, agent.state = agent.next_prompt_tokens, "compacting"
        summary = await self._summarize(agent, known_too_long=trigger == "too_long")
        self._recorder.compaction(agent, trigger, before, summary)
        agent.note("event", f"Compacted {before:,} tokens")
        agent.conversation.restart()
        summary_block = text_block(prompt_tags.wrap_in_tag(prompt_tags.SUMMARY, summary))
        agent.conversation.add_user([*agent.opening, summary_block, *agent.assignment])
        agent.state = "running"

    async def _summarize(self, agent: RunningAgent, *, known_too_long: bool) -> str:
        """A whole summary. One that was cut off is never used, since its end says what is left to do.

        The request only appends to the conversation, so it reads the cached prefix. Forbidding tools with
        `tool_choice` would lose that prefix, so a tool call is refused and the summary is asked for again.
        """
        cuts, wording = int(known_too_long), prompts.SUMMARIZE
        request = _summary_request(agent.conversation, cuts, wording)
        for _ in range(SUMMARY_ATTEMPTS):
            try:
                response = await self._gateway.ask(agent, "compaction", request)
            except PromptTooLongError as full:
                cuts += 1
                if full.written:
                    self._note_cut_off(agent)
                    wording = prompts.SUMMARIZE_BRIEFLY
                request = _summary_request(agent.conversation, cuts, wording)
                continue
            if response.cut_off:
                self._note_cut_off(agent)
                if wording == prompts.SUMMARIZE_BRIEFLY:
                    raise AgentFailedError(
                        f"Its summary was cut off twice. {cut_off_advice(response.cut_off)}"
                    )
                wording = prompts.SUMMARIZE_BRIEFLY
                request = _summary_request(agent.conversation, cuts, wording)
            elif response.text and not response.calls:
                return response.text
            else:
                refused = [
                    result_block(call["id"], "No tool can be used now.", True) for call in response.calls
                ]
                request.add_user([*refused, text_block(wording)])
        raise AgentFailedError(f"No whole summary came in {SUMMARY_ATTEMPTS} attempts to compact.")

    def _note_cut_off(self, agent: RunningAgent) -> None:
        self._recorder.note(f"A summary of {agent.id}'s history was cut off, so it was not used.")


def _summary_request(conversation: Conversation, cuts: int, wording: str) -> Conversation:
    """The conversation, shortened `cuts` times, and the request for a summary.

    The first two cuts shorten what is unsent, and the third the latest turns, all of which keeps a cached
    prefix. Later ones shorten everything.
    """
    if cuts == 0:
        request = conversation.copy()
    elif cuts <= 2:
        request = conversation.branch()
        unsent = [block for one in conversation.messages[len(request.messages) :] for block in one["content"]]
        request.add_user(_shorten(unsent, 20_000 if cuts == 1 else 0))
    elif cuts == 3:
        request = conversation.rewind(SUMMARY_ROOM_BYTES)
        latest = _shorten(_as_text(conversation.messages[request.sent :]), SUMMARY_ROOM_BYTES // 4)
        request.add_user([prompts.latest_turns(map(_text, latest))])
    else:
        request = Conversation(conversation.tools, conversation.system["text"])
        blocks = _as_text(conversation.messages)
        request.add_user(_shorten(blocks, byte_size(blocks) // 3 ** (cuts - 3)))
    request.add_user([text_block(wording)])
    return request


def _as_text(messages: list[Block]) -> list[Block]:
    return [text_block(f"{one['role']}: {_text(block)}") for one in messages for block in one["content"]]


def _text(block: Block) -> str:
    if block["type"] == "tool_use":
        return f"{block['name']}({block['input']})"
    return str(block.get("text") or block.get("content") or "")


def _shorten(blocks: list[Block], total_chars: int) -> list[Block]:
    each = total_chars // max(1, len(blocks))
    shortened = []
    for block in blocks:
        key, text = "content" if block["type"] == "tool_result" else "text", _text(block)
        shortened.append(
            block | {key: f"{text[:each]} [cut: too long for the context]"} if len(text) > each else block
        )
    return shortened
