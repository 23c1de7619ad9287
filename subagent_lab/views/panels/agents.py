"""The agents and profiles of a project, each with a switch."""

import re
from collections.abc import Sequence
from functools import partial
from textwrap import shorten
from typing import Any

import pandas as pd

from ...agents import disable, enable, list_agents
from ...paths import PathLike, typed_path
from ...text.markup import grid_row, remarks, static, stylesheet, table, tag, text
from ...text.words import count_of, format_tokens, short
from ..widget import KeyedColumn, Panel, html, row

MAX_ROWS = 200
OPEN_ROWS = 10  # of a snapshot, which cannot scroll where its styles are stripped, as on GitHub
_BREAKS = re.compile(r"[/\\]|__")
HEADINGS = ("Agent", "Model, window and tools", "State")
REACH = (
    "An agent of this project is turned off in this project alone. "
    "Any other, such as a built-in one, is turned off in every project."
)


def agents_panel(folder: PathLike = ".") -> "AgentsPanel":
    """`list_agents` with a button for `enable` and `disable`. No agent file is changed."""
    return AgentsPanel(folder)


class AgentsPanel(Panel):
    def __init__(self, folder: PathLike) -> None:
        super().__init__()
        self.folder = typed_path(folder).absolute()
        self._rows, self._problems = KeyedColumn("sl-definitions"), html("", "sl-problems")
        reload = self.button("Reload", self.refresh, "Read the files again")
        headings = row([html(grid_row(HEADINGS, "sl-definition sl-faint"), "sl-grow"), reload], "sl-row")
        self.arrange(html(_style() + remarks(REACH)), self._problems, self.error, headings, self._rows)
        self.refresh()

    def refresh(self) -> None:
        self._list(list_agents(self.folder))

    def snapshot(self) -> dict[str, Any]:
        cells = [*map(_cells, self._shown_rows())]
        rows = table(HEADINGS, cells[:OPEN_ROWS])
        if rest := cells[OPEN_ROWS:]:
            rows += tag("details", "", tag("summary", "", f"{len(rest)} more"), table(HEADINGS, rest))
        page = static(_style(), self._problems.value, tag("div", "sl-definitions", rows))
        return {"text/html": page, "text/plain": repr(self)}

    def __repr__(self) -> str:
        return f"<AgentsPanel: {(self.frame['state'] == 'enabled').sum()} of {len(self.frame)} enabled>"

    def _list(self, frame: pd.DataFrame) -> None:
        """Rows are filled in place, so that the list stays where the user has scrolled it."""
        self.frame = frame
        self._agents = {(one["type"], one["name"], one["source"]): one for one in self._shown_rows()}
        self._rows.keep({key: key for key in self._agents}, self._row)
        for key, agent in self._agents.items():
            _fill(self._rows.made[key], agent)
        others = len(frame) - MAX_ROWS
        more = f"And {others:,} more: see list_agents, enable and disable." if others > 0 else ""
        self._problems.value = remarks(more) + _expandable(frame.attrs["problems"], "problem")
        self.update_snapshot()

    def _shown_rows(self) -> list[dict[Any, Any]]:
        return self.frame.head(MAX_ROWS).to_dict("records")

    def _row(self, key: tuple[str, str, str]) -> Any:
        return row([html("", "sl-grow"), self.button("", partial(self._switch, key))], "sl-row")

    def _switch(self, key: tuple[str, str, str]) -> None:
        agent = self._agents[key]
        action = disable if _is_on(agent) else enable
        self._list(action(agent["name"], self.folder, profile=agent["type"] == "profile"))


def _is_on(agent: dict[Any, Any]) -> bool:
    return agent["state"] in ("enabled", "unusable")


def _fill(line: Any, agent: dict[Any, Any]) -> None:
    facts, button = line.children
    is_on = _is_on(agent)
    facts.value = grid_row(_cells(agent), "sl-definition" if is_on else "sl-definition sl-off")
    button.description = "Turn off" if is_on else "Turn on"
    where = "in this project" if agent["scope"] == "project" else "in every project"
    button.tooltip = agent["state_reason"] or f"{button.description} {short(agent['name'])} {where}"
    button.disabled = not is_on and agent["state"] != "disabled"


def _cells(agent: dict[Any, Any]) -> list[str]:
    name = tag("b", "", text(agent["name"], 80), title=agent["source"])
    scope = agent["scope"] + ("" if agent["type"] == "agent" else " profile")
    model = tag("span", "", text(agent["model"].removeprefix("claude-")), title=agent["model_reason"])
    state, reason = agent["state"], agent["state_reason"]
    size = agent["compact_window"]
    window = f"{format_tokens(size)} window" if pd.notna(size) else "no compaction" if agent["tools"] else ""
    return [
        f"{name} {tag('span', 'sl-faint', text(scope))}"
        + _remarks(
            shorten(agent["description"], 140, placeholder="…"), reason and f"{state.capitalize()}: {reason}"
        )
        + _expandable(agent["warnings"].splitlines(), "warning"),
        f"{model} {tag('span', 'sl-faint sl-figure', window)}{_remarks(agent['tools'])}",
        tag("span", f"sl-state sl-{state}", state),
    ]


def _expandable(lines: Sequence[str], noun: str) -> str:
    if not lines:
        return ""
    summary = tag("summary", "", count_of(len(lines), noun))
    return tag("details", "", summary, tag("div", "", _remarks(*lines)))


def _remarks(*lines: str) -> str:
    """A long path or tool name may break after a slash or a double underscore, so that no word has to."""
    return "".join(
        tag("div", "sl-faint", _BREAKS.sub(r"\g<0><wbr>", text(one, 1_000))) for one in lines if one
    )


def _style() -> str:
    return stylesheet("panels/agents.css")
