"""The messages in Claude Code's transcripts, in the form that `Run.transcript` gives."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..ledger import MAIN, Ledger

Message = dict[str, Any]


def read_messages(folder: Path, ledger: Ledger) -> dict[str, list[Message]]:
    """By agent. A reply that the ledger gives to another agent, as a fork's inherited one, is left out."""
    purposes: dict[str, dict[str, str]] = defaultdict(dict)
    for agent, message_id, purpose in ledger.requests[["agent", "message_id", "purpose"]].to_numpy():
        purposes[agent][message_id] = purpose
    records: dict[str, list[Message]] = {agent: [] for agent in ledger.agents["agent"]}
    for path in sorted(folder.rglob("*.jsonl")):
        for record in _records(path):
            records.setdefault(record.get("agentId") or MAIN, []).append(record)
    return {agent: _conversation(own, purposes[agent]) for agent, own in records.items()}


def _records(path: Path) -> Iterator[Message]:
    with path.open(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            with suppress(ValueError):  # a client that is stopped can leave half a line
                yield json.loads(line)


def _conversation(records: list[Message], purposes: dict[str, str]) -> list[Message]:
    """The client logs each block of a reply by itself, and can log a tool's result between two of them."""
    messages: list[Message] = []
    replies: dict[str, list[Message]] = {}
    unsent: list[Message] = []
    system: list[str] = next(
        filter(None, ((one.get("attachment") or {}).get("systemPrompt") for one in records)), []
    )
    for record in records:
        message = record.get("message") or {}
        if record.get("type") == "user":
            unsent += _blocks(message.get("content"))
        elif record.get("type") == "assistant" and (message_id := message.get("id")) in purposes:
            if message_id not in replies:
                request = {"message_id": message_id, "purpose": purposes[message_id]}
                new = {"system": [] if replies else _blocks("\n".join(system)), "user": unsent}
                messages += [{"role": role, "content": new[role], **request} for role in new if new[role]]
                replies[message_id], unsent = [], []
                messages.append({"role": "assistant", "content": replies[message_id], **request})
            replies[message_id] += _blocks(message.get("content"))
    if unsent:
        messages.append({"role": "user", "content": unsent, "message_id": "", "purpose": ""})
    return messages


def _blocks(content: Any) -> list[Message]:
    return [{"type": "text", "text": content}] if content and isinstance(content, str) else content or []
