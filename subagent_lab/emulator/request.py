"""A request as a script sees it."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

from .. import prompt_tags
from ..catalog import Model
from .blocks import Json, digest, text_in
from .body import Body, read_message
from .reply import Answer, Call

_ASSIGNMENTS = (prompt_tags.ORIENTATION, prompt_tags.SUBTASK, prompt_tags.CONCLUDE)
_ASIDES = (prompt_tags.REPORT, prompt_tags.REMINDER, prompt_tags.SUMMARY, prompt_tags.SUMMARIZE)
_LINE_NUMBER = re.compile(r"^ *\d+\t(.*)$", re.MULTILINE)


class Assignment(NamedTuple):
    kind: str  # "bearings", "subtask" or "conclude"; "prompt" for a user's own words
    text: str


class Result(NamedTuple):
    """A tool call and what came back."""

    name: str
    arguments: Json
    text: str
    is_error: bool

    @property
    def target(self) -> str:
        return Call(self.name, **self.arguments).target


class Request:
    """All that a script may decide from.

    The `kind` of its `assignment` is "prompt" for a user's own words. In a task with subtasks it is
    "bearings" while the main agent first looks round, then "subtask", then "conclude".
    """

    def __init__(self, body: Body, model: Model, effort: str | None, context_tokens: int) -> None:
        self._body = body
        self.model = model
        self.effort = effort
        self.context_tokens = context_tokens

    def with_messages(self, messages: list[Json]) -> "Request":
        """The same request with another conversation, for a script that wraps another."""
        body = replace(self._body, messages=[read_message(message) for message in messages])
        return Request(body, self.model, self.effort, self.context_tokens)

    @cached_property
    def body(self) -> Json:
        return self._body.as_sent()

    @property
    def messages(self) -> list[Json]:
        return [message.sent for message in self._body.messages]

    @property
    def system(self) -> str:
        """The text of the system prompt."""
        return text_in(self._body.system.sent)

    @property
    def tools(self) -> list[str]:
        """The names of the tools that the request offers."""
        return [tool.content.get("name", tool.type) for tool in self._body.tools.blocks]

    @property
    def text(self) -> str:
        """The text of the last message, without its tool results."""
        return text_in(self._body.messages[-1].sent["content"])

    @property
    def assignment(self) -> Assignment:
        """What this agent is to do now."""
        return self._latest_assignment[1]

    @property
    def message(self) -> str:
        """What the user has added since the last reply, apart from the task. Usually ""."""
        last = len(self._body.messages) - 1
        texts = [text for index, text in self._user_texts if index == last]
        # What comes before an assignment or a summary introduces it, and a first prompt is the task.
        starts = [n for n, text in enumerate(texts) if _has_tag(text, (*_ASSIGNMENTS, prompt_tags.SUMMARY))]
        if not (starts or last):
            return ""
        added = texts[starts[-1] + 1 :] if starts else texts
        return "\n".join(text for text in added if not _has_tag(text, _ASIDES))

    @property
    def has_results(self) -> bool:
        """Whether the last message holds tool results, so that the agent is in the middle of its work."""
        return bool(self._body.messages[-1].answers)

    @property
    def summarizing(self) -> bool:
        last = self._body.messages[-1].blocks[-1]
        return (
            last.type == "text"
            and prompt_tags.text_in_tag(prompt_tags.SUMMARIZE, last.content["text"]) is not None
        )

    @cached_property
    def summary(self) -> str:
        """What stands in for the history since the last compaction, or ""."""
        return next(reversed(self.tagged(prompt_tags.SUMMARY)), "")

    @property
    def reports(self) -> list[str]:
        return self.tagged(prompt_tags.REPORT)

    def tagged(self, tag: str) -> list[str]:
        """The text of each user block that has this tag."""
        return [
            inner for _, text in self._user_texts if (inner := prompt_tags.text_in_tag(tag, text)) is not None
        ]

    @cached_property
    def said(self) -> list[str]:
        """The texts of the replies in context."""
        replies = (message for message in self._body.messages if message.role == "assistant")
        return [block.content["text"] for reply in replies for block in reply.blocks if block.type == "text"]

    @cached_property
    def history(self) -> list[Result]:
        """Every tool result in context, a parent's included."""
        return self._results_from(0)

    @cached_property
    def results(self) -> list[Result]:
        """The tool results in context that came after the assignment."""
        return self._results_from(self._latest_assignment[0] + 1)

    @cached_property
    def files(self) -> dict[str, str]:
        """The files in context, by path: the lines last read, with this conversation's own changes."""
        files: dict[str, str] = {}
        for result in self.history:
            if result.is_error:
                continue
            if result.name == "Read":
                files[result.target] = "".join(f"{line}\n" for line in _LINE_NUMBER.findall(result.text))
            elif result.name == "Write":
                files[result.target] = result.arguments["content"]
            elif result.name == "Edit" and result.target in files:
                old, new = result.arguments["old_string"], result.arguments["new_string"]
                files[result.target] = files[result.target].replace(old, new)
        return files

    @cached_property
    def turn(self) -> int:
        """Replies given since the assignment, from 0. It goes on counting after a compaction."""
        earlier = sum(map(int, self._from_summary("Replies")))
        return earlier + sum(
            message.role == "assistant" for message in self._body.messages[self._latest_assignment[0] :]
        )

    @cached_property
    def steps(self) -> list[str]:
        """The calls made since the assignment, one line each, those before a compaction included."""
        return [*self._from_summary("Step"), *(_step(result.name, result.target) for result in self.results)]

    def did(self, tool: str, target: str) -> int:
        """How often this call has been made since the assignment."""
        return self.steps.count(_step(tool, target))

    @property
    def progress(self) -> list[str]:
        """The lines that a summary needs for `turn` and `steps` to carry on."""
        return [self._heading, f"Replies: {self.turn}", *(f"Step: {step}" for step in self.steps)]

    @property
    def _heading(self) -> str:
        kind, text = self.assignment
        return f"Progress on {kind} {digest('' if kind == 'prompt' else text):014x}"

    def _from_summary(self, label: str) -> list[str]:
        """A summary's progress counts for the assignment that it interrupted, not for later ones."""
        later = any(
            message.role == "assistant" for message in self._body.messages[: self._latest_assignment[0]]
        )
        if later or self._heading not in self.summary:
            return []
        return re.findall(rf"^{label}: (.*)$", self.summary, re.MULTILINE)

    @cached_property
    def _user_texts(self) -> list[tuple[int, str]]:
        return [
            (index, block.content["text"])
            for index, message in enumerate(self._body.messages)
            if message.role == "user" and len(message.answers) < len(message.blocks)
            for block in message.blocks
            if block.type == "text"
        ]

    @cached_property
    def _latest_assignment(self) -> tuple[int, Assignment]:
        """A message does not interrupt an assignment. It is the next one if it follows the closing reply."""
        own = [(index, text) for index, text in self._user_texts if not _has_tag(text, _ASIDES)]
        for index, text in reversed(own):
            for tag in _ASSIGNMENTS:
                if (inner := prompt_tags.text_in_tag(tag, text)) is not None:
                    later = [one for one in own if one[0] > index and not self._body.messages[one[0]].answers]
                    if not later:
                        return index, Assignment(tag, inner)
                    return later[-1][0], Assignment("prompt", later[-1][1])
        if own:
            return own[-1][0], Assignment("prompt", own[-1][1])
        return 0, Assignment("prompt", "")

    def _results_from(self, first: int) -> list[Result]:
        calls: dict[str, Json] = {}
        results = []
        for message in self._body.messages[first:]:
            for kind, _, _, _, block in message.blocks:
                if kind == "tool_use":
                    calls[block["id"]] = block
                elif kind == "tool_result" and (call := calls.get(block["tool_use_id"])):
                    content = block.get("content")
                    text = content if isinstance(content, str) else text_in(content)
                    results.append(Result(call["name"], call["input"], text, bool(block.get("is_error"))))
        return results


def _has_tag(text: str, tags: tuple[str, ...]) -> bool:
    return any(prompt_tags.text_in_tag(tag, text) is not None for tag in tags)


def _step(tool: str, target: str) -> str:
    return f"{tool} {target[:300]!r}"


Script: TypeAlias = Callable[[Request], Answer]
