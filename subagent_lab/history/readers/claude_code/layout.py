"""What a file's name and place say about it.

<project>/<session>.jsonl
<project>/agent-<id>.jsonl                                    clients 2.0
<project>/<session>/subagents/agent-<id>.jsonl, .meta.json
<project>/<session>/subagents/workflows/<run>/agent-<id>.jsonl
<project>/<session>/subagents/model-calls/calls.jsonl.record
"""

import os
from codecs import BOM_UTF8
from typing import NamedTuple

SUFFIXES = (".jsonl", ".jsonl.record")
_MAX_META_BYTES = 1_000_000


class Place(NamedTuple):
    path: str
    name: str  # the same wherever the history is copied to
    stem: str
    folder: str  # the session whose folder it is in, if any
    agent: str  # empty unless it is a subagent's own file
    workflow: str
    holds_calls: bool
    is_fork: bool = False

    def meta(self) -> bytes:
        try:
            with open(meta_path(self.path), "rb") as file:  # noqa: PTH123
                return file.read(_MAX_META_BYTES).removeprefix(BOM_UTF8)
        except OSError:
            return b""


def meta_path(path: str) -> str:
    return path.removesuffix(".jsonl") + ".meta.json"


def place_of(path: str) -> Place:
    parts = path.split(os.sep)[-6:]  # noqa: PTH206
    stem = parts[-1].partition(".jsonl")[0]
    agent = stem.removeprefix("agent-") if stem.startswith("agent-") else ""
    if "subagents" in parts[1:-1] and (agent or stem in ("calls", "journal")):
        parts = parts[parts.index("subagents", 1) - 1 :]
        folder = parts[0]
    else:
        parts, folder = parts[-2:], ""
    workflow = parts[3] if parts[2:3] == ["workflows"] and len(parts) > 4 else ""
    return Place(path, "/".join(parts), stem, folder, agent, workflow, path.endswith(".record"))
