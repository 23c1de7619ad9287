"""The SDK client whose transport is an emulator."""

from collections.abc import AsyncGenerator, AsyncIterator
from typing import TYPE_CHECKING, Any

import anthropic
import httpx2

from .refusal import Refusal

if TYPE_CHECKING:
    from .emulator import Emulator


def connect(emulator: "Emulator") -> anthropic.AsyncAnthropic:
    # With a key and an address given, the SDK looks for no others.
    return _Client(
        api_key="emulated",
        base_url="http://emulator.invalid",
        http_client=_Http(emulator),
        max_retries=0,
        open_telemetry=False,
    )


class _Client(anthropic.AsyncAnthropic):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.emulator = getattr(options.get("http_client"), "emulator", None)  # a copy may be given another
        # The SDK has no public setting for either of these.
        self._custom_headers = options.get("default_headers") or {}  # without ANTHROPIC_CUSTOM_HEADERS
        self._platform = "Unknown"  # else looked up on a thread, which reorders requests sent together


class _Http(httpx2.AsyncClient):
    def __init__(self, emulator: "Emulator") -> None:
        super().__init__(transport=_Transport(emulator), trust_env=False)
        self.emulator = emulator


class _Transport(httpx2.AsyncBaseTransport):
    def __init__(self, emulator: "Emulator") -> None:
        self._emulator = emulator

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        content, version = await request.aread(), request.headers.get("anthropic-version", "")
        path = request.url.path
        try:
            if path == "/v1/messages/count_tokens":
                return httpx2.Response(200, json={"input_tokens": self._emulator.count(content, version)})
            if path != "/v1/messages":
                raise Refusal(f"The emulator serves messages and count_tokens, not {path}.", 404)
            exchange = self._emulator.accept(content, version)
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
