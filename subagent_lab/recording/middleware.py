"""Watching an SDK client's requests and responses, which pass through unchanged."""

import re
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, Protocol

import anthropic
import httpx2
import msgspec

from ..runtime.api.failures import Failure, failure_of
from ..runtime.api.response import Response
from .prompt import Json

_DATA_LINE = re.compile(rb"^data:(.*)", re.MULTILINE)
_LAST_EVENT = re.compile(rb'"type": ?"message_stop"\s*}\s*$')

Finish = Callable[[Response, Failure | None], None]


class Listener(Protocol):
    def begin(self, path: str, body: Json, attempt: int) -> Finish | None:
        """Told of each POST. What it returns is called once, with as much of the response as came."""

    def guard(self) -> AbstractContextManager[None]:
        """Stops the recording's own errors from reaching the user's code."""


class Watcher(anthropic.Middleware):
    def __init__(self, listener: Listener) -> None:
        self._listener = listener

    def handle(self, request: anthropic.APIRequest, call_next: Any) -> Any:
        with self._watch(request) as watch:
            return watch(call_next(request))

    async def handle_async(self, request: anthropic.APIRequest, call_next: Any) -> Any:
        with self._watch(request) as watch:
            return watch(await call_next(request))

    @contextmanager
    def _watch(self, request: anthropic.APIRequest) -> Iterator[Callable[[Any], Any]]:
        finish, guard = None, self._listener.guard
        with guard():
            if request.method.lower() == "post":
                path = request.url.partition("?")[0]
                body = _body(request) if path.endswith("/v1/messages") else {}
                finish = self._listener.begin(path, body, request.retries_taken + 1)

        def watch(result: Any) -> Any:
            with guard():
                if finish:
                    _read(getattr(result, "http_response", result), finish, guard)
            return result

        try:
            yield watch
        except BaseException as error:  # also a cancellation, after which the request may still be billed
            with guard():
                if finish:
                    is_known = isinstance(error, anthropic.APIError)
                    known = failure_of(error, renews_token=False) if is_known else None  # type: ignore[arg-type]
                    finish(Response(), known or Failure(type(error).__name__, ""))
            raise


def _body(request: anthropic.APIRequest) -> Json:
    body: Any = request.json or msgspec.json.decode(request.options.content)  # type: ignore[arg-type]
    return dict(body)


def _read(http: httpx2.Response, finish: Finish, guard: Callable[[], AbstractContextManager[None]]) -> None:
    if not http.is_success:
        finish(Response(), Failure("http_error", "", http.status_code, never_served=True))
        return
    headers = http.headers

    def parse(content: bytes) -> None:
        response = Response()
        response.request_id = headers.get("request-id", "")
        is_stream = "event-stream" in headers.get("content-type", "")
        with suppress(msgspec.DecodeError):  # the last event of a cut stream
            for event in _DATA_LINE.findall(content) if is_stream else [content]:
                response.add(msgspec.json.decode(event))
        finish(response, None)

    def decode_and_parse(raw: bytes) -> None:
        with guard():
            if encoding := headers.get("content-encoding"):
                raw = httpx2.Response(200, headers={"content-encoding": encoding}, content=raw).content
            parse(raw)

    if http.is_stream_consumed:
        parse(http.content)
    else:
        http.stream = _CopyingStream(http.stream, decode_and_parse)


class _CopyingStream(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """Hands over a copy of what was read, at the last event or when the reader stops."""

    def __init__(self, stream: Any, on_end: Callable[[bytes], None]) -> None:
        self._stream, self._on_end = stream, on_end
        self._chunks: list[bytes] | None = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __iter__(self) -> Iterator[bytes]:
        try:
            yield from map(self._copy, self._stream)
        finally:
            self._end()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._stream:
                yield self._copy(chunk)
        finally:
            self._end()

    def close(self) -> None:
        self._end()
        self._stream.close()

    async def aclose(self) -> None:
        self._end()
        await self._stream.aclose()

    def _copy(self, chunk: bytes) -> bytes:
        if self._chunks is not None:
            self._chunks.append(chunk)
            if _LAST_EVENT.search(chunk, len(chunk) - 80):  # the reader may go on without closing the stream
                self._end()
        return chunk

    def _end(self) -> None:
        chunks, self._chunks = self._chunks, None
        if chunks is not None:
            self._on_end(b"".join(chunks))
