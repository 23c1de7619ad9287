"""The SDK clients whose transport is an emulator."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from typing import Any

import anthropic
import httpx2

from ..clock import in_daemon_thread
from .provider import Provider
from .refusal import Refusal, not_served

# With a key and an address given, the SDK looks for no others.
_OPTIONS: dict[str, Any] = {
    "api_key": "emulated",
    "base_url": "http://emulator.invalid",
    "max_retries": 0,
    "open_telemetry": False,
}


def connect(provider: Provider, emulator: object) -> anthropic.AsyncAnthropic:
    """A client that `provider` answers. It and its copies carry `emulator`, which marks them as not live."""
    http: Any = httpx2.AsyncClient(transport=_Transport(provider), trust_env=False)
    http.emulator = emulator
    return _Client(http_client=http, **_OPTIONS)


def connect_sync(provider: Provider, emulator: object) -> anthropic.Anthropic:
    http: Any = httpx2.Client(transport=_SyncTransport(provider), trust_env=False)
    http.emulator = emulator
    return _SyncClient(http_client=http, **_OPTIONS)


class _Emulated:
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.emulator = getattr(options.get("http_client"), "emulator", None)  # a copy may be given another
        # The SDK would look this up on a thread, so that requests sent together arrive apart, and one could
        # read the cache that another is still writing. It has no public setting for that.
        self._platform: Any = "Unknown"


class _Client(_Emulated, anthropic.AsyncAnthropic):
    pass


class _SyncClient(_Emulated, anthropic.Anthropic):
    pass


class _Transport(httpx2.AsyncBaseTransport):
    def __init__(self, provider: Provider) -> None:
        self._provider = provider

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        content, version = await request.aread(), request.headers.get("anthropic-version", "")
        path = request.url.path
        try:
            if path == "/v1/messages/count_tokens":
                return httpx2.Response(200, json={"input_tokens": self._provider.count(content, version)})
            if path != "/v1/messages":
                raise not_served(path)
            exchange = self._provider.accept(content, version)
        except Refusal as refusal:
            return httpx2.Response(refusal.status, json=refusal.body, headers=refusal.headers)
        except ConnectionError as error:
            raise httpx2.ConnectError(str(error), request=request) from None
        kind = "text/event-stream" if exchange.streamed else "application/json"
        return httpx2.Response(200, headers={"content-type": kind}, stream=_Stream(exchange.chunks()))


class _Stream(httpx2.AsyncByteStream):
    def __init__(self, chunks: AsyncGenerator[bytes, None]) -> None:
        self._chunks = chunks

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._chunks:
                yield chunk
        except ConnectionResetError as error:
            raise httpx2.ReadError(str(error)) from None

    async def aclose(self) -> None:
        await self._chunks.aclose()


class _SyncTransport(httpx2.BaseTransport):
    """Requests take turns. Each is played on a thread of its own, since the caller's may have a loop."""

    def __init__(self, provider: Provider) -> None:
        self._provider = provider

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        request.read()
        with self._provider.lock:
            return in_daemon_thread(lambda: asyncio.run(self._play(request))).result()

    async def _play(self, request: httpx2.Request) -> httpx2.Response:
        response: Any = await _Transport(self._provider).handle_async_request(request)
        played = _PlayedStream()
        try:
            async for chunk in response.stream:
                played.chunks.append(chunk)
        except httpx2.ReadError as error:
            played.error = error
        return httpx2.Response(response.status_code, headers=response.headers, stream=played)


class _PlayedStream(httpx2.SyncByteStream):
    def __init__(self) -> None:
        self.chunks: list[bytes] = []
        self.error: Exception | None = None

    def __iter__(self) -> Iterator[bytes]:
        yield from self.chunks
        if self.error:
            raise self.error
