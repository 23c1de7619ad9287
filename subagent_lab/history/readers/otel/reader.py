"""Recognising an export of traces. They have no usual place or name."""

import re

from ...log_file import LogFile
from ...reader import Reader, head_of

_ENVELOPE = rb'\A[\s\[]*(?:\{\s*"trace":\s*)?\{\s*"(?:resourceSpans|resource_spans|batches)"'
_SPAN = rb'\A[\s\[]*\{(?:[^{]*"context":\s*\{)?[^{]*"span(?:_id|Id)"'


class OpenTelemetryReader(Reader):
    client = "otel"
    suffixes = (".jsonl", ".ndjson")

    def matches(self, path: str) -> bool:
        return super().matches(path) or (path.endswith((".json", ".json.gz")) and _is_trace(head_of(path)))

    def recognises(self, log: LogFile) -> bool:
        if log.head.startswith((b'{"resourceLogs"', b'{"resourceMetrics"')):  # a collector can mix them
            return log.contains(b'"resourceSpans"')
        return _is_trace(log.head)

    def read(self, log: LogFile) -> None:
        from .spans import spans_by_trace
        from .trace import Trace

        for name, spans in spans_by_trace(log).items():
            Trace(log, name, spans).read()


def _is_trace(head: bytes) -> bool:
    return bool(re.search(_ENVELOPE, head) or (b'"span' in head and re.search(_SPAN, head)))
