"""Small ledgers written out request by request, and random ones."""

import datetime as dt
import itertools
import random

import pandas as pd

from subagent_lab import Ledger
from subagent_lab.ledger import FRAMES

START = dt.datetime(2026, 12, 24, 23, 0, tzinfo=dt.UTC)
OPUS = "claude-opus-5-6"  # $4 in, $5 and $8 to write, $0.20 to read and $20 out, for a million tokens
_numbers = itertools.count()


def at(seconds):
    return START + dt.timedelta(seconds=seconds)


def request(seconds, read, written, /, agent="main", **more):
    kind = "main" if agent == "main" else "independent"
    return {
        **{"session": "s", "agent": agent, "kind": kind, "role": "main" if agent == "main" else "Explore"},
        **{"purpose": "turn", "time": at(seconds), "model": OPUS, "basis": "measured"},
        **{"cache_read_tokens": read, "cache_write_5m_tokens": written, "message_id": f"m{next(_numbers)}"},
        **more,
    }


def following(row, **columns):
    """A row of another frame that belongs to this request."""
    return {name: row[name] for name in ("session", "agent", "time", "message_id")} | columns


def ledger_of(*requests, prices=None, **frames):
    return Ledger({"requests": list(requests), **frames}, prices=prices)


def random_ledger(seed, prices=None):
    """Every frame filled, with misses of most kinds and a model without a price. Private names say so."""
    chance, facts = random.Random(seed), {name: [] for name in FRAMES if name != "misses"}
    for number in range(chance.randint(1, 4)):
        where = {name: f"private-{name}-{chance.randrange(2)}" for name in ("person", "project", "branch")}
        where["session"] = f"private-session-{number}"
        facts["sessions"].append({**where, "client": "claude-code", "policy": f"private-{number % 2}:fork"})
        start, spawner = chance.uniform(0, 200_000), ""
        for agent in ["main", *(f"private-agent-{n}" for n in range(chance.randrange(4)))]:
            who = {"kind": "main", "role": "main"}
            if agent != "main":
                who = {
                    "kind": chance.choice(["fork", "independent"]),
                    "role": chance.choice(["Explore", "private-role"]),
                }
            link = {
                "parent": "main" if spawner else None,
                "spawned_by": spawner,
                "model_reason": "private.md",
            }
            facts["agents"].append({"session": where["session"], "agent": agent, **who, **link})
            last = _add_thread(chance, facts, start, {**where, **who, "agent": agent})
            spawner = spawner or last["message_id"]
            start = (last["time"] - START).total_seconds() if agent == "main" else start
    chance.shuffle(facts["requests"])
    return Ledger(facts, prices=prices, notes=["Read /home/private"])


def _add_thread(chance, facts, seconds, thread):
    cached, model = 0, OPUS
    for _ in range(chance.randint(1, 9)):
        seconds += chance.choice([3, 20, 20, 400, 40_000])
        if chance.random() < 0.2:
            model = chance.choice([OPUS, "eu.anthropic.claude-haiku-5-5", "private-model"])
        read = chance.choice([cached, cached, cached // 3, 0])
        cached = chance.choice([cached, cached, cached, read]) + chance.randrange(40_000)
        purpose = chance.choice(["turn"] * 6 + ["compaction", "keep_alive", "side"])
        row = request(seconds, read, cached - read, model=model, purpose=purpose, input_tokens=3, **thread)
        name = f"private-{len(facts['requests'])}"
        row |= {
            "message_id": name,
            "request_id": name,
            "output_tokens": 200,
            "web_searches": chance.randrange(2),
        }
        facts["requests"].append(row)
        for _ in range(chance.randrange(3)):
            tool = {
                "name": chance.choice(["Read", "mcp__private"]),
                "path_hash": f"private{chance.randrange(3)}",
            }
            facts["tools"].append(following(row, result_tokens=chance.randrange(20_000), **tool))
        if purpose == "compaction":
            facts["compactions"].append(following(row, trigger="auto", before_tokens=cached))
        if chance.random() < 0.3:
            estimate = following(row, reason="placeholder_output", model=model, output_tokens=900)
            unlinked = {
                "reason": "side_calls",
                "message_id": "",
                "time": at(seconds + 90_000),
                "model": "sonnet",
            }
            facts["unlogged"].append(
                estimate | {"low_factor": 0.5, "high_factor": 2} | chance.choice([{}, unlinked])
            )
            facts["retries"].append(following(row, attempt=1, error="overloaded_error"))
    return row


def assert_same(one, other, frames=FRAMES):
    for name in frames:
        pd.testing.assert_frame_equal(getattr(one, name), getattr(other, name), obj=name)
