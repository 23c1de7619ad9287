"""A tool that the user gives a task: a typed function, or one of the SDK's tool objects."""

import asyncio
import inspect
import pkgutil
import re
import runpy
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from ...agents.toolnames import is_lab_tool
from ...clock import Clock, in_daemon_thread
from ...errors import LabError
from ...inputs import invalid
from ...privacy.secrets import mask_keys
from ...utf8 import valid_utf8
from ..commands import wait_for
from .tool import ToolContext, ToolResult

MAX_SECONDS = 600
MAX_CHARACTERS = 100_000

_NAME = re.compile(r"[A-Za-z0-9_-]{1,128}")
_TAKEN = ("agent", "agentcontrol", "task")
_FOLDER = "workspace"  # a parameter of this name and the type Path gets the run's folder
_NOT_SENT = ("cache_control", "defer_loading")  # the lab places the cache markers, and has no tool search


class TaskTool:
    """`source` is a function, an SDK tool, or where to find one: `tools.py:name` or `package.module:name`."""

    nominal_seconds = 1.0  # how long a call takes on a virtual clock; declared, not measured

    def __init__(self, source: Any) -> None:
        self.source = source
        self._tool = _sdk_tool(_import_tool(source) if isinstance(source, str) else source)
        self.definition = {key: value for key, value in self._tool.to_dict().items() if key not in _NOT_SENT}
        self.name = str(self.definition.get("name"))
        if not _NAME.fullmatch(self.name):
            raise invalid(self.name, "A tool's name", "letters, digits, _ and -, so write it with def")
        if is_lab_tool(self.name) or self.name.lower() in _TAKEN:
            raise LabError(f"The tool name {self.name!r} is taken by one of the lab's own. Choose another.")
        schema = self.definition.get("input_schema", {})
        self._takes_folder = schema.get("properties", {}).get(_FOLDER, {}).get("format") == "path"
        if self._takes_folder:
            self.definition["input_schema"] = schema | {
                "properties": {key: part for key, part in schema["properties"].items() if key != _FOLDER},
                "required": [key for key in schema.get("required", ()) if key != _FOLDER],
            }
        self.function = getattr(self._tool, "func", self._tool)
        self.mcp_loop: asyncio.AbstractEventLoop | None = None  # an MCP session works on no other
        if getattr(self.function, "__module__", "") == "anthropic.lib.tools.mcp":
            with suppress(RuntimeError):
                self.mcp_loop = asyncio.get_running_loop()

    def use(self, arguments: Mapping[str, Any], context: ToolContext) -> ToolResult:
        """Blocks until the call ends. Whatever goes wrong is a result that the model can act on."""
        root = context.workspace.root
        call = self._start({**arguments, **({_FOLDER: root} if self._takes_folder else {})}, context.loop)
        if not wait_for(call, MAX_SECONDS, context.cancelled):
            call.cancel()
            return ToolResult(f"{self.name} gave no answer within {MAX_SECONDS} seconds.", is_error=True)
        try:
            text, is_error = _as_text(call.result()), False
        except BaseException as error:
            text, is_error = f"{type(error).__name__}: {error}", True
        text = mask_keys(text.replace(str(root), "."))
        if len(text) > MAX_CHARACTERS:
            text = f"{text[:MAX_CHARACTERS]}\n[{len(text) - MAX_CHARACTERS:,} characters left out]"
        return ToolResult(valid_utf8(text) if text.strip() else "(No output.)", is_error)

    def _start(self, arguments: dict[str, Any], loop: asyncio.AbstractEventLoop | None) -> Future[Any]:
        """Never on the emulator's loop, whose virtual time would run out every timeout at once."""
        loop = self.mcp_loop or loop
        call = self._call(partial(self._tool.call, arguments))
        return asyncio.run_coroutine_threadsafe(call, loop) if loop else Clock().submit(call)

    async def _call(self, call: Callable[[], Any]) -> Any:
        if inspect.iscoroutinefunction(self._tool.call):
            result = call()
        elif self.mcp_loop:  # the SDK's plain MCP tool finds the session's loop through anyio's thread
            from anyio import to_thread

            result = to_thread.run_sync(call)
        else:
            result = asyncio.wrap_future(in_daemon_thread(call))
        try:
            while inspect.isawaitable(result):
                result = await result
        except SystemExit as error:  # as a tool that wraps a command line may; it would end the event loop
            raise RuntimeError(f"It exited with {error.code!r}.") from None
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        """What the SDK's decorator made does not pickle, so a worker imports it by its name."""
        path = f"{getattr(self.function, '__module__', '')}:{getattr(self.function, '__qualname__', '')}"
        if self.source is self._tool:
            with suppress(ImportError, AttributeError, ValueError):
                if pkgutil.resolve_name(path) is self._tool:
                    return TaskTool, (path,)
        return TaskTool, (self.source,)

    def __eq__(self, other: object) -> bool:
        return bool(self.source == (other.source if isinstance(other, TaskTool) else other))

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"<tool {self.name}>"


def _import_tool(reference: str) -> Any:
    place, _, name = reference.strip().rpartition(":")
    if not place or not name.isidentifier():
        raise invalid(reference, "A tool", "a function, or its place, as in tools.py:lookup")
    try:
        if place.endswith(".py"):
            return runpy.run_path(place, run_name=Path(place).stem)[name]
        return pkgutil.resolve_name(f"{place}:{name}")
    except Exception as error:
        raise LabError(f"Cannot load the tool {reference}. {type(error).__name__}: {error}") from None


def _sdk_tool(given: Any) -> Any:
    import anthropic

    if hasattr(given, "to_dict") and hasattr(given, "call"):
        return given
    if not inspect.isroutine(given):
        raise invalid(given, "A tool", "a function with typed parameters, or one of the SDK's tool objects")
    try:
        is_async = inspect.iscoroutinefunction(given)
        tool = anthropic.beta_async_tool(given) if is_async else anthropic.beta_tool(given)
    except Exception as error:
        problem = str(error).partition("\n")[0]
        raise LabError(
            f"The parameters of {given.__name__} need types that JSON can hold. {problem}"
        ) from None
    if tool.input_schema.get("type") != "object":
        raise LabError(f"Every parameter of the tool {given.__name__} must be one that can be given by name.")
    return tool


def _as_text(result: object) -> str:
    if isinstance(result, str | None):
        return result or ""
    result = list(result) if isinstance(result, Iterator) else result
    blocks = result if isinstance(result, list | tuple) else ()
    if blocks and all(map(_is_block, blocks)):
        return "\n".join(block.get("text", f"[{block['type']} left out]") for block in blocks)
    return msgspec.json.encode(result, enc_hook=str).decode()


def _is_block(item: object) -> bool:
    return isinstance(item, dict) and (
        (item.get("type") == "text" and "text" in item)
        or (item.get("type") in ("image", "document") and "source" in item)
    )
