"""What a user line or an attachment is: a typed prompt, instructions, injected text, or an event."""

import re

from ...log_file import LogFile
from ...rows import Input, LoggedAgent
from .records import Attachment, Record

_SHORTEST_UUID = 16
_COMMAND = re.compile(r"<command-name>/?([^<]*)</command-name>")
_TAG = re.compile(r"\s*(?:<([\w-]+)|\[Request interrupted|Caveat: The messages below)")
_CLIENTS_WORD = re.compile(r"[a-z_]{1,40}")

# Commands that the client carries out itself. Any other name may be private, so it is not kept.
_LOCAL_COMMANDS = (
    "add-dir agents clear compact config context cost effort exit fast help hooks login logout mcp memory "
    "model output-style permissions plugin reload-plugins rename resume rewind status usage"
)
_INJECTED_TAGS = {
    "task-notification": "task notification",
    "agent-notification": "task notification",
    "teammate-message": "teammate message",
    "bash-input": "shell command",
    "bash-stdout": "shell command",
    "bash-stderr": "shell command",
    "local-command-stdout": "command output",
    "local-command-stderr": "command output",
    "local-command-caveat": "reminder",
    "user-prompt-submit-hook": "hook output",
}
_INSTRUCTIONS = {
    "instructions": "instruction files",
    "nested_memory": "instruction files",
    "relevant_memories": "memories",
    "skill_listing": "skill listing",
    "invoked_skills": "skill or command",
    "agent_listing_delta": "agent listing",
    "deferred_tools_delta": "tool listing",
    "mcp_instructions_delta": "MCP instructions",
    "output_style": "output style",
}
_EVENTS = {"date_change": "date change", "plan_mode": "plan mode", "plan_mode_exit": "plan mode"}


class InputScan:
    """Makes the `Input` rows of one file."""

    def __init__(self, log: LogFile) -> None:
        self._rows: list[Input] = log.rows[Input]
        self._settings: dict[tuple[int, str], object] = {}
        self._prompt_parents: set[str | None] = set()
        self._command: Input | None = None  # the latest, which may yet prove to be a local one

    def add(
        self, record: Record, owner: LoggedAgent, time: str, kind: str, name: str, size: int = 0
    ) -> Input:
        line = record.uuid or ""
        if len(line) < _SHORTEST_UUID:
            line = f"{line or owner.session}/{time}"
        row = Input(owner.agent_key, f"{line}/{name}" if kind == "event" else line, time, kind, name, size)
        self._rows.append(row)
        return row

    def setting(self, record: Record, owner: LoggedAgent, time: str, event: str, value: object) -> None:
        """An event if the value differs from the agent's last."""
        if value and self._settings.setdefault((owner.agent_key, event), value) != value:
            self._settings[owner.agent_key, event] = value
            self.add(record, owner, time, "event", event)

    def message(self, record: Record, owner: LoggedAgent, time: str, text: str, size: int) -> None:
        """A user line that is no tool result, summary or brief."""
        tag = _TAG.match(text)
        name = (tag[1] or "") if tag else None  # "" for the client's own words that have no tag
        command = _COMMAND.search(text) if name and name.startswith("command-") else None
        latest, self._command = self._command, None
        if name in ("local-command-stdout", "local-command-stderr") and latest:
            latest.kind, latest.name, latest.size, latest.text = "event", "slash command", 0, ""
        if command and command[1] in _LOCAL_COMMANDS.split():
            self.add(record, owner, time, "event", f"/{command[1]}")
        elif name == "" and text.startswith("[Request interrupted"):
            self.add(record, owner, time, "event", "interruption")
        elif name in _INJECTED_TAGS:
            self.add(record, owner, time, "injected", _INJECTED_TAGS[name], size)
        elif record.isMeta and name is None and (latest or record.sourceToolUseID):
            self.add(record, owner, time, "instructions", "skill or command", size)
        elif (
            record.isMeta
            or name == ""
            or (name == "system-reminder" and text.rstrip().endswith("</system-reminder>"))
        ):
            self.add(record, owner, time, "injected", "reminder", size)
        elif owner.depth or (record.origin and record.origin.kind not in (None, "human")):
            self.add(record, owner, time, "injected", "message from another agent", size)
        else:
            row = self._prompt(record, owner, time, size)
            row.text, self._command = _as_typed(text, command), row if command else None

    def _prompt(self, record: Record, owner: LoggedAgent, time: str, size: int) -> Input:
        self.setting(record, owner, time, "permission mode change", record.permissionMode)
        if (
            record.parentUuid
            and record.parentUuid in self._prompt_parents
            and record.uuid not in self._prompt_parents
        ):
            self.add(record, owner, time, "event", "rewind")
        self._prompt_parents |= {record.parentUuid, record.uuid}
        self.setting(record, owner, time, "client upgrade", record.version)
        return self.add(record, owner, time, "prompt", "", size)

    def attachment(self, record: Record, attached: Attachment, owner: LoggedAgent, time: str) -> None:
        """Newer clients log the text as it was sent. In older logs, its fields show about as much."""
        kind = attached.type or ""
        if kind in _EVENTS:
            self.add(record, owner, time, "event", _EVENTS[kind])
        fields = (
            attached.content,
            attached.text,
            attached.snippet,
            attached.addedLines,
            attached.addedBlocks,
        )
        size = len(record.rendered) or sum(map(len, fields))
        if size <= len('""') or (kind == "hook_success" and not record.rendered):
            return
        if kind in _INSTRUCTIONS:
            row = self.add(record, owner, time, "instructions", _INSTRUCTIONS[kind], size)
        else:
            name = kind.replace("_", " ") if _CLIENTS_WORD.fullmatch(kind) else "reminder"
            row = self.add(record, owner, time, "injected", name, size)
        row.path = attached.path or attached.filename or ""


def _as_typed(text: str, command: re.Match[str] | None) -> str:
    if command:
        return f"/{command[1]} {text.partition('<command-args>')[2].partition('</command-args>')[0]}".strip()
    while (tag := _TAG.match(text)) and (tag[1] or "").startswith(("ide_", "system-reminder")):
        if not (rest := text.partition(f"</{tag[1]}>")[2]):
            break
        text = rest
    return text
