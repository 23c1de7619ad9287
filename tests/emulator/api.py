"""Talking to an emulator through the real SDK, from plain test functions."""

import asyncio

import subagent_lab as sl
from subagent_lab.emulator import text_of

MODEL = "claude-sonnet-5-6"
TOOL = {"name": "Read", "description": "Read a file", "input_schema": {"type": "object"}}


def marker(ttl="5m"):
    return {"type": "ephemeral", "ttl": ttl}


def text(tokens, start="", ttl=None):
    block = {"type": "text", "text": text_of(tokens, MODEL, start=start)}
    return block | {"cache_control": marker(ttl)} if ttl else block


def user(*blocks):
    return {
        "role": "user",
        "content": [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks],
    }


def assistant(*blocks):
    return user(*blocks) | {"role": "assistant"}


def call(call_id):
    return {"type": "tool_use", "id": call_id, "name": "Read", "input": {"file_path": call_id}}


def result(call_id, content="1\tline"):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content}


def sent_back(message):
    return assistant(*(block.to_dict() for block in message.content))


class Api:
    def __init__(self, script=None, **options):
        self.emulator = sl.Emulator(script, **options)
        self.client = self.emulator.client()

    def create(self, *messages, model=MODEL, max_tokens=1000, **fields):
        return self.client.messages.create(
            model=model, max_tokens=max_tokens, messages=list(messages), extra_body=fields
        )

    def send(self, *messages, **fields):
        return asyncio.run(self.create(*messages, **fields))

    def split(self, *messages, **fields):
        """Tokens read, written for an hour and written for five minutes."""
        usage = self.send(*messages, **fields).usage
        written = usage.cache_creation
        return (
            usage.cache_read_input_tokens,
            written.ephemeral_1h_input_tokens,
            written.ephemeral_5m_input_tokens,
        )

    def open_stream(self, *messages, model=MODEL, max_tokens=1000, **fields):
        return self.client.beta.messages.stream(
            model=model, max_tokens=max_tokens, messages=list(messages), extra_body=fields
        )

    def stream(self, *messages, **fields):
        async def read():
            async with self.open_stream(*messages, **fields) as stream:
                return await stream.get_final_message()

        return asyncio.run(read())

    def wait(self, seconds):
        self.emulator.clock.advance(seconds)
