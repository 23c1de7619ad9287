"""The tools that agents work with. `use` runs one call; whether it may is for Permissions to decide first."""

import os
from collections.abc import Mapping
from typing import Any

import msgspec

from ...errors import unknown
from ...privacy.secrets import mask_keys
from ...utf8 import valid_utf8
from .bash import Bash
from .editing import Edit, Write
from .reading import Read
from .searching import LS, Glob, Grep
from .tool import Tool, ToolContext, ToolResult

__all__ = ["TOOLS", "Tool", "ToolContext", "ToolResult", "use"]

MAX_ERROR_CHARACTERS = 1_000

TOOLS = {
    tool.name: tool
    for tool in (
        Tool(Read, 0.05),
        Tool(Grep, 0.2),
        Tool(Glob, 0.1),
        Tool(LS, 0.05),
        Tool(Edit, 0.05),
        Tool(Write, 0.05),
        Tool(Bash, 2.0),
    )
}


def use(name: str, arguments: Mapping[str, Any], context: ToolContext) -> ToolResult:
    """Blocks until the call ends. Whatever goes wrong is a result that the model can act on."""
    try:
        result = _run(name, arguments, context)
    except msgspec.ValidationError as error:
        result = _failure(f"Bad arguments for {name}: {error}.")
    except OSError as error:
        result = _failure(f"{error.strerror}: {error.filename}" if error.filename else str(error))
    except ValueError as error:
        result = _failure(str(error))
    text = result.text
    if result.is_error:
        root = str(context.workspace.root)
        text = text.replace(root + os.sep, "").replace(root, ".")
    return ToolResult(valid_utf8(mask_keys(text)), result.is_error, valid_utf8(result.path))


def _run(name: str, arguments: Mapping[str, Any], context: ToolContext) -> ToolResult:
    if name not in TOOLS:
        raise unknown("tool", name, TOOLS)
    if context.cancelled.is_set():
        return _failure("The call was stopped before it began.")
    if isinstance(arguments, Mapping):  # models send null for an argument that they mean to leave out
        arguments = {key: value for key, value in arguments.items() if value is not None}
    return msgspec.convert(arguments, TOOLS[name].arguments, strict=False).run(context)


def _failure(message: str) -> ToolResult:
    return ToolResult(message[:MAX_ERROR_CHARACTERS], is_error=True)
