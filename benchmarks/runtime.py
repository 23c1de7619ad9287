"""CPU per request in a tool loop against a loopback server, beside pydantic-ai, and with 20 children."""

import asyncio
import json
import multiprocessing
import statistics
import tempfile
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import anthropic
from common import isolate
from pydantic_ai import Agent, UsageLimits
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

import subagent_lab as sl

MODEL = "claude-sonnet-5-6"
NOTES = "A line of the file that each turn reads.\n" * 50


def events(turn, last):
    usage = {"input_tokens": 3, "cache_read_input_tokens": 600 * turn, "cache_creation_input_tokens": 600}
    message = {"id": f"msg_{time.time_ns()}", "type": "message", "role": "assistant", "model": MODEL}
    yield {
        "type": "message_start",
        "message": message | {"content": [], "usage": usage | {"output_tokens": 1}},
    }
    yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    for word in ("Let me ", "look at ", "the notes ", "again."):
        yield {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": word}}
    yield {"type": "content_block_stop", "index": 0}
    if not last:
        call = {"type": "tool_use", "id": f"toolu_{turn}", "name": "Read", "input": {}}
        yield {"type": "content_block_start", "index": 1, "content_block": call}
        for piece in ('{"file_path": ', '"notes.txt"}'):
            delta = {"type": "input_json_delta", "partial_json": piece}
            yield {"type": "content_block_delta", "index": 1, "delta": delta}
        yield {"type": "content_block_stop", "index": 1}
    stop = {"stop_reason": "end_turn" if last else "tool_use"}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 40}}
    yield {"type": "message_stop"}


def whole(stream):
    text, *calls = (event["content_block"] for event in stream if "content_block" in event)
    content = [
        text | {"text": "Let me look."},
        *(call | {"input": {"file_path": "notes.txt"}} for call in calls),
    ]
    return stream[0]["message"] | stream[-2]["delta"] | {"content": content}


class Handler(BaseHTTPRequestHandler):
    """Calls Read until the conversation has as many turns as the address says."""

    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self):
        request = self.rfile.read(int(self.headers["content-length"]))
        turn = request.count(b'"tool_result"') + 1
        stream = list(events(turn, last=turn >= int(self.path.split("/")[1])))
        streamed = b'"stream":true' in request
        lines = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in stream)
        body = ("".join(lines) if streamed else json.dumps(whole(stream))).encode()
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if streamed else "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


def cpu_ms_per_request(jobs, repeats=7):
    """Each job returns how many requests it made. The first round warms up."""
    times = {name: [] for name in jobs}
    for _ in range(repeats + 1):
        for name, job in jobs.items():
            began = time.process_time()
            requests = job()
            times[name].append(1000 * (time.process_time() - began) / requests)
    return {name: statistics.median(values[1:]) for name, values in times.items()}


def main():
    isolate()
    server = Server(("127.0.0.1", 0), Handler)
    multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True).start()
    folder = Path(tempfile.mkdtemp())
    (folder / "notes.txt").write_text(NOTES)
    task = sl.Task("Read the notes.", workspace=folder)

    def client(turns):
        return anthropic.AsyncAnthropic(
            api_key="none", base_url=f"http://127.0.0.1:{server.server_port}/{turns}"
        )

    short, long, loop = client(40), client(100), asyncio.new_event_loop()
    peer = Agent(AnthropicModel(MODEL, provider=AnthropicProvider(anthropic_client=client(40))))

    @peer.tool_plain(name="Read")
    def read(file_path: str) -> str:
        return (folder / file_path).read_text()

    async def drain(_, stream):
        async for _ in stream:
            pass

    def pydantic_ai(handler):
        running = peer.run(
            task.prompt, event_stream_handler=handler, usage_limits=UsageLimits(request_limit=None)
        )
        messages = loop.run_until_complete(running).all_messages()
        return sum(message.kind == "response" for message in messages)

    def children(count):
        with sl.workflow(task, client=long, budget_usd=1000) as run:
            run.launch_all(["Read the notes."] * count)
        assert len(run.ledger.requests) == 100 * count
        return 100 * count

    ms = cpu_ms_per_request(
        {
            "ours": lambda: len(sl.run(task, client=short).ledger.requests),
            "streamed": lambda: pydantic_ai(drain),
            "unstreamed": lambda: pydantic_ai(None),
        }
    )
    print(f"40-turn loop, streamed: {ms['ours']:.2f} ms of CPU a request")
    for mode in ("streamed", "unstreamed"):
        print(f"  pydantic-ai, {mode}: {ms[mode]:.2f} ms; ratio {ms['ours'] / ms[mode]:.2f} (goal 0.5)")
    # One child alone is over too soon to meet the same noise as twenty.
    jobs = {1: lambda: sum(children(1) for _ in range(10)), 20: lambda: children(20)}
    ms = cpu_ms_per_request(jobs, repeats=5)
    print(f"100 turns: 1 child {ms[1]:.2f} ms a request; 20 children {ms[20]:.2f} ms", end="")
    print(f"; ratio {ms[20] / ms[1]:.2f} (goal 1.5)")


if __name__ == "__main__":
    main()
