import json
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anthropic
import pytest

NO_CREDIT = (400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API.")
NO_MODEL = (404, "not_found_error", "model: claude-haiku-5-5")


class Provider(ThreadingHTTPServer):
    """A loopback server, and so a live one. Each run takes `turns` requests, and each costs `request_usd`."""

    key = "sk-test-0123456789abcdef"
    request_usd = (1000 * 2 + 100 * 10) / 1e6

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.turns, self.delay, self.refuses = 2, 0.0, False
        self.bodies = []
        self.error_for = lambda body: None  # or the status, type and message of an error
        url = f"http://127.0.0.1:{self.server_port}"
        self.client = partial(anthropic.AsyncAnthropic, api_key=self.key, base_url=url)
        self.environment = os.environ | {"ANTHROPIC_API_KEY": self.key, "ANTHROPIC_BASE_URL": url}

    def wait_for(self, requests, process):
        while len(self.bodies) < requests:
            assert process.poll() is None, process.communicate()
            time.sleep(0.002)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        with suppress(ConnectionError, ValueError):  # the client may be killed at any moment
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            self.server.bodies.append(body)
            wrong_key = (401, "authentication_error", f"invalid key {self.server.key}")
            if error := wrong_key if self.server.refuses else self.server.error_for(body):
                self.begin(error[0], "application/json")
                details = {"type": error[1], "message": error[2]}
                self.wfile.write(json.dumps({"type": "error", "error": details}).encode())
            else:
                self.reply(body, len(self.server.bodies))

    def begin(self, status, kind):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.end_headers()

    def reply(self, body, number):
        is_last = sum(message["role"] == "assistant" for message in body["messages"]) + 1 >= self.server.turns
        call = {"type": "tool_use", "id": f"toolu_{number}", "name": "LS", "input": {}}
        message = {"id": f"msg_{number}", "model": body["model"], "role": "assistant", "content": []}
        self.begin(200, "text/event-stream")
        self.event("message_start", message=message | {"usage": {"input_tokens": 1000, "output_tokens": 1}})
        time.sleep(self.server.delay)
        self.event(
            "content_block_start", index=0, content_block={"type": "text", "text": ""} if is_last else call
        )
        text, arguments = (
            {"type": "text_delta", "text": "done"},
            {"type": "input_json_delta", "partial_json": "{}"},
        )
        self.event("content_block_delta", index=0, delta=text if is_last else arguments)
        self.event("content_block_stop", index=0)
        ending = {"stop_reason": "end_turn" if is_last else "tool_use"}
        self.event("message_delta", delta=ending, usage={"output_tokens": 100})
        self.event("message_stop")

    def event(self, kind, **fields):
        self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def provider(home):
    with Provider() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def start_command(provider, tmp_path):
    (tmp_path / "task.yaml").write_text("prompt: Look round\nscript: reader\n")

    @contextmanager
    def start(*arguments):
        options = ["--live", "--store", "results", *arguments]
        command = [sys.executable, "-m", "subagent_lab", "compare", "task.yaml", *options]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            command, cwd=tmp_path, env=provider.environment, start_new_session=True, **pipes
        ) as process:
            try:
                yield process
            finally:
                process.kill()  # otherwise a failed test waits for a command that never ends

    return start
