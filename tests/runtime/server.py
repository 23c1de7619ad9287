"""A loopback Messages server. It answers with fixed bytes, or by asking an emulator."""

import asyncio
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anthropic


@contextmanager
def serving(answer):
    """`answer(body)` gives a status and the chunks to send. Yields the server's address."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, chunks = answer(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(status)
            self.send_header("content-type", "text/event-stream" if status == 200 else "application/json")
            self.send_header("request-id", "req_loopback")
            self.end_headers()
            for chunk in chunks:
                self.wfile.write(chunk)
                self.wfile.flush()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def client_for(address):
    return anthropic.AsyncAnthropic(api_key="not-a-key", base_url=address)


def emulated(emulator):
    lock = threading.Lock()

    async def chunks(body):
        return [chunk async for chunk in emulator.accept(body, "2026-10-21").chunks()]

    def answer(body):
        with lock:
            return 200, asyncio.run(chunks(body))

    return answer
