"""A task's script as Claude Code's model. It sees the conversation as the lab's own loop writes it."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace

from .. import prompt_tags
from ..emulator import Call, Reply, Request, Script, summarize
from ..emulator.blocks import Json, as_blocks, text_in
from ..policy import Policy
from ..prompt_tags import wrap_in_tag
from .plan import Plan
from .server import FORK_RULES, LAUNCH_TOOL

# The client's own words
_CONTINUED = re.compile(r"This session is being continued from a previous conversation")
_REPORT = re.compile(r"\[Subagent hand-back\].*?The report follows:\n(.*)\nagentId: ", re.S)
_NOTIFICATION = re.compile(r"<task-notification>.*?<result>(.*?)</result>", re.S)
_DIRECTIVE = "Your directive: "
_LISTING = "./*"  # the client has no LS tool, and Glob with this pattern stands in

# Ours. A script keeps no state, so replies and summaries say how far the plan has got.
_STAGE = re.compile(r"\n*Now step (\d+)\.\n*")
_SUMMARY = re.compile(r"<assignment>\n(.*?)\n</assignment>\s*<notes>\n(.*)\n</notes>", re.S)
_SUBTASK = re.compile(rf"(.*?)\s*(<{prompt_tags.SUBTASK}>\n.*\n</{prompt_tags.SUBTASK}>)\s*", re.S)


class Player:
    """Without a `plan`, the script gets the prompt as it is, and starts any subagents itself."""

    def __init__(self, script: Script, plan: Plan | None = None) -> None:
        self._script, self._plan = script, plan or Plan("", Policy())
        self._stages = [
            wrap_in_tag(prompt_tags.ORIENTATION, "Look round."),
            *(wrap_in_tag(prompt_tags.SUBTASK, step.prompt) for step in self._plan.inline),
            wrap_in_tag(prompt_tags.CONCLUDE, "Give the final answer."),
        ]

    def __call__(self, request: Request) -> Reply:
        view = _View(self._plan, self._stages, request.messages)
        seen = request.with_messages(view.messages)
        if view.is_compacting:
            notes = Reply.of(getattr(self._script, "summarize", summarize)(seen)).text
            assignment = view.assignment if view.stage is None else f"Now step {view.stage}."
            summary = f"{wrap_in_tag('assignment', assignment)}\n{wrap_in_tag('notes', notes)}"
            return Reply(wrap_in_tag("summary", summary))
        said, thought, stage = [], 0, view.stage
        while True:
            reply = Reply.of(self._script(seen))
            calls = [_for_client(call) for call in reply.calls]
            if calls or reply.fault or stage is None or stage == len(self._stages) - 1:
                break
            if stage == 0 and self._plan.delegated:
                calls = list(self._launches())
                break
            # A reply without a call would end the client's run, so the next stage begins in the same reply.
            stage, thought = stage + 1, thought + (reply.thinking_tokens or 0)
            said.append(f"{reply.text}\n\nNow step {stage}.")
            view.add("assistant", _text(reply.text))
            view.begin(stage)
            seen = request.with_messages(view.messages)
        text = "\n\n".join(filter(None, [*said, reply.text])) if calls else reply.text
        thinking = thought + (reply.thinking_tokens or 0) if thought else reply.thinking_tokens
        return replace(reply, text=text, calls=calls, thinking_tokens=thinking)

    def _launches(self) -> Iterator[Call]:
        for step in self._plan.delegated:
            model = {"model": step.model} if step.model else {}
            call = Call(LAUNCH_TOOL, subagent_type=step.subagent_type, prompt=self._plan.brief(step), **model)
            yield _for_client(call)


class _View:
    """The client's messages in the lab's form. `stage` is None for a subagent, and without subtasks."""

    def __init__(self, plan: Plan, stages: list[str], messages: list[Json]) -> None:
        self._plan, self._stages = plan, stages
        self.messages: list[Json] = []
        self.stage: int | None = None
        self.assignment = ""
        self.is_compacting = False
        self._planned: set[str] = set()  # the ids of the calls that started the plan's subagents
        for message in messages:
            for block in as_blocks(message["content"]):
                if message["role"] == "assistant":
                    self._take_reply(block)
                elif block["type"] == "tool_result":
                    self._take_result(block)
                elif block["type"] == "text":
                    self._take_text(block["text"], from_user=message["role"] == "user")
            if self.stage == 0 and self._planned and message["role"] == "user":
                self.begin(1)

    def add(self, role: str, block: Json) -> None:
        if block["type"] == "text" and not block["text"].strip():
            return
        if not self.messages or self.messages[-1]["role"] != role:
            self.messages.append({"role": role, "content": []})
        self.messages[-1]["content"].append(block)

    def begin(self, stage: int) -> None:
        self.stage = stage
        self.add("user", _text(self._stages[stage]))

    def _take_reply(self, block: Json) -> None:
        if block["type"] == "text":
            first, *later = [block["text"]] if self.stage is None else _STAGE.split(block["text"])
            self.add("assistant", _text(first))
            for stage, text in zip(later[::2], later[1::2], strict=True):
                self.begin(int(stage))
                self.add("assistant", _text(text))
        elif block["type"] == "tool_use" and block["name"] == LAUNCH_TOOL and self.stage == 0:
            self._planned.add(block["id"])
        elif block["type"] == "tool_use":
            given = block["input"]
            is_listing = block["name"] == "Glob" and given.get("pattern") == _LISTING and "path" in given
            self.add(
                "assistant", block | {"name": "LS", "input": {"path": given["path"]}} if is_listing else block
            )

    def _take_result(self, block: Json) -> None:
        text = text_in(block.get("content"))
        if report := _REPORT.search(text):
            text = textwrap.dedent(report[1])
        text = re.sub(r"\n *\d+\t$", "", text.partition("\n\n<system-reminder>")[0])  # Read's empty last line
        if block["tool_use_id"] not in self._planned:
            self.add("user", block | {"content": "No files match." if text == "No files found" else text})
        elif report:
            self.add("user", _text(wrap_in_tag(prompt_tags.REPORT, text)))

    def _take_text(self, text: str, *, from_user: bool) -> None:
        if reports := _NOTIFICATION.findall(text):
            for report in reports:
                self.add("user", _text(wrap_in_tag(prompt_tags.REPORT, report)))
        elif not from_user or text.startswith("<system-reminder>"):
            pass
        elif _CONTINUED.match(text) and (summary := _SUMMARY.search(text)):
            self.add("user", _text(self._plan.task))
            self.add("user", _text(wrap_in_tag(prompt_tags.SUMMARY, summary[2])))
            stage = _STAGE.fullmatch(summary[1])
            if stage:
                self.begin(int(stage[1]))
            else:
                self._assign(summary[1])
        elif self.messages and "TEXT ONLY" in text and "<summary>" in text:
            self.is_compacting = True
        elif text.startswith(FORK_RULES):
            self._assign(text.partition(_DIRECTIVE)[2])
        elif not self.messages and self._plan.task and text.strip() == self._plan.prompt.strip():
            self._assign(self._plan.task)
            if self._plan.has_subtasks:
                self.begin(0)
        else:
            self._assign(text)

    def _assign(self, text: str) -> None:
        self.stage, self.assignment = None, text
        parts = _SUBTASK.fullmatch(text)
        for part in parts.groups() if parts else [text]:
            self.add("user", _text(part))


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _for_client(call: Call) -> Call:
    if call.name == "LS":
        return Call("Glob", pattern=_LISTING, path=call.arguments.get("path", "."))
    if call.name == LAUNCH_TOOL:
        return Call(LAUNCH_TOOL, **{"description": "Subtask", "run_in_background": False, **call.arguments})
    return call
