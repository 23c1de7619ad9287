"""The emulator as an HTTP server for Claude Code."""

import asyncio
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from typing import Any

import msgspec

from ..emulator import Emulator
from ..emulator.blocks import Json, as_blocks, text_in
from ..emulator.exchange import Exchange
from ..emulator.refusal import Refusal, not_served

LAUNCH_TOOL = "Agent"
FORK_RULES = "<fork-boilerplate>"


class _Timeline:
    """When each request arrives on the virtual clock, in whatever order the client's agents really send.

    So subagents that start together overlap in time, and none reads what another is still writing.
    """

    def __init__(self, now: float) -> None:
        self.latest = self._launched = now
        self._ends: dict[str, float] = {}  # of replies, by the ids of their tool calls

    def arrival(self, messages: list[Json]) -> float:
        replies = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
        if not replies:  # a new independent agent
            return self._launched
        calls = _calls(messages[replies[-1]])
        is_new_fork = any(FORK_RULES in text_in(later["content"]) for later in messages[replies[-1] :])
        if not calls or (_launches(calls) and not is_new_fork):  # it has waited for its subagents
            return self.latest
        return self._ends.get(calls[0]["id"], self.latest)

    def add(self, reply: Json, end: float) -> None:
        calls = _calls(reply)
        self._ends |= {call["id"]: end for call in calls}
        self._launched = end if _launches(calls) else self._launched
        self.latest = max(self.latest, end)


def _calls(message: Json) -> list[Json]:
    return [block for block in as_blocks(message["content"]) if block["type"] == "tool_use"]


def _launches(calls: list[Json]) -> bool:
    return any(call["name"] == LAUNCH_TOOL for call in calls)


async def _whole_body(exchange: Exchange) -> bytes:
    chunks = []
    with suppress(ConnectionResetError):  # the client then gets a stream that ends early
        async for chunk in exchange.chunks():
            chunks.append(chunk)
    return b"".join(chunks)


def _handler(emulator: Emulator) -> type[BaseHTTPRequestHandler]:
    clock, lock = emulator.clock, threading.Lock()
    timeline = _Timeline(clock.elapsed)

    def answer(path: str, body: bytes, version: str) -> tuple[bytes, str]:
        if path == "/v1/messages/count_tokens":
            return msgspec.json.encode({"input_tokens": emulator.count(body, version)}), "application/json"
        if path != "/v1/messages":
            raise not_served(path)
        clock.elapsed = timeline.arrival(msgspec.json.decode(body)["messages"])
        try:
            exchange = emulator.accept(body, version)
            content = asyncio.run(_whole_body(exchange))
            timeline.add(exchange.message, clock.elapsed)
        finally:
            clock.elapsed = timeline.latest
        return content, "text/event-stream" if exchange.streamed else "application/json"

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["content-length"]))
            status, headers = 200, {}
            try:
                with lock:
                    content, kind = answer(self.path.split("?")[0], body, self.headers["anthropic-version"])
            except Refusal as refusal:
                status, headers = refusal.status, refusal.headers
                content, kind = msgspec.json.encode(refusal.body), "application/json"
            self.send_response(status)
            for name, value in {**headers, "content-type": kind, "content-length": len(content)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

        def handle(self) -> None:
            with suppress(ConnectionError):  # a fault that was asked for, or a client that was stopped
                super().handle()

        def log_message(self, *_: Any) -> None:
            pass

    return Handler


@contextmanager
def serve(emulator: Emulator, socket_file: str | None = None) -> Iterator[str]:
    """Serve on a Unix socket, or else on a free loopback port, and give the path or the URL."""
    server: socketserver.ThreadingTCPServer | socketserver.ThreadingUnixStreamServer
    if socket_file:
        server = socketserver.ThreadingUnixStreamServer(socket_file, _handler(emulator))
    else:
        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), _handler(emulator))
    with server:
        server.daemon_threads = True
        server.socket.listen(128)  # dozens of subagents can start at once
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield socket_file or f"http://127.0.0.1:{server.socket.getsockname()[1]}"
        finally:
            server.shutdown()
