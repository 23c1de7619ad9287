"""The spans of an export: OTLP's JSON, Tempo's, or the flat spans that the SDKs print."""

import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec import Struct, ValidationError, convert

from ...log_file import LogFile
from ..values import Milliseconds, decode, repair_as, text_at, time_of
from .usage import Usage, usage_of

# Each leads towards the spans.
_NESTING = (
    "trace",
    "resourceSpans",
    "resource_spans",
    "batches",
    "scopeSpans",
    "scope_spans",
    "instrumentationLibrarySpans",
    "spans",
)
# Of these only the size is kept, so that memory does not grow with the text.
_RESULTS = (
    "gen_ai.tool.call.result",
    "output.value",
    "tool_response",
    "gcp.vertex.agent.tool_response",
    "ai.toolCall.result",
)
_ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "input.value",
    "tool_arguments",
    "gcp.vertex.agent.tool_call_args",
    "ai.toolCall.args",
)
_LONGEST_KEPT = 200


class Span(NamedTuple):
    trace: str
    id: str
    parent: str
    name: str
    start: str
    end: str
    failed: bool
    usage: Usage | None
    attributes: dict[str, Any]  # only those that are short texts or flags
    result_size: int
    arguments_size: int
    service: str


class Attribute(Struct, gc=False):
    key: str
    value: dict[str, Any] = {}  # one entry, under the name of its type


def spans_by_trace(log: LogFile) -> dict[str, dict[str, Span]]:
    """An exporter that retries writes a span twice."""
    traces: dict[str, dict[str, Span]] = defaultdict(dict)
    for line, document in _documents(log):
        for fields, service in _flatten(document, ""):
            try:
                span = _span(convert(fields, dict), service)
            except ValidationError:
                log.unreadable_lines.append(line)
                continue
            if span.id:
                traces[span.trace][span.id] = span
            elif span.usage:
                log.unreadable_lines.append(line)
    return traces


def _documents(log: LogFile) -> Iterator[tuple[int, Any]]:
    """One on each line, or else indented over many lines. Each comes with the line on which it begins."""
    if not re.match(rb"\s*[\[{][\s{]*\n", log.head):
        yield from enumerate(log.json_lines(object, repair_as(object)), 1)
        return
    with log.open() as file:
        texts = re.split(rb"(?<=\n[}\]])\s*\n(?=[\[{])", file.read().removeprefix(BOM_UTF8))
    line = 1
    for text in texts:
        yield line, decode(text, object)
        line += text.count(b"\n") + 1


def _flatten(value: Any, service: str) -> Iterator[tuple[Any, str]]:
    """What stands in the place of each span, and the name of its service."""
    for each in value if isinstance(value, list) else [value]:
        fields = each if isinstance(each, dict) else {}
        if resource := fields.get("resource"):
            with suppress(ValidationError):
                service = text_at(_attributes(convert(resource, dict)), "service.name") or service
        if inner := next((key for key in _NESTING if key in fields), None):
            yield from _flatten(fields[inner], service)
        else:
            yield each, service


def _attributes(holder: dict[str, Any]) -> dict[str, Any]:
    given = holder.get("attributes")
    if given is None or isinstance(given, dict):
        return given or {}
    return {entry.key: next(iter(entry.value.values()), None) for entry in convert(given, list[Attribute])}


def _span(fields: dict[str, Any], service: str) -> Span:
    attributes, status = _attributes(fields), fields.get("status")
    ids = context if isinstance(context := fields.get("context"), dict) else fields
    code = status.get("code", status.get("status_code")) if isinstance(status, dict) else None
    return Span(
        trace=text_at(ids, "traceId", "trace_id"),
        id=text_at(ids, "spanId", "span_id"),
        parent=text_at(fields, "parentSpanId", "parent_span_id", "parent_id"),
        name=text_at(fields, "name"),
        start=_time(fields, "start"),
        end=_time(fields, "end"),
        failed=code in (2, "2", "STATUS_CODE_ERROR", "ERROR"),
        usage=usage_of(attributes),
        attributes={key: value for key, value in attributes.items() if _is_short(value)},
        result_size=len(text_at(attributes, *_RESULTS)),
        arguments_size=len(text_at(attributes, *_ARGUMENTS)),
        service=service,
    )


def _is_short(value: Any) -> bool:
    return isinstance(value, bool) or (isinstance(value, str) and len(value) <= _LONGEST_KEPT)


def _time(fields: dict[str, Any], edge: str) -> str:
    keys = (f"{edge}TimeUnixNano", f"{edge}_time_unix_nano", f"{edge}_time")
    value = str(next((fields[key] for key in keys if fields.get(key)), ""))
    nanoseconds = decode(value, float)
    return value if nanoseconds is None else time_of(decode(str(nanoseconds / 1e6), Milliseconds))
