"""The user's prompts and the other text that entered a context, and which prompt each request serves."""

from functools import cached_property

import numpy as np

from ..ledger.agent_index import latest_marked
from ..ledger.arrays import Array, Columns, pair_key, take_or_blank, text
from ..ledger.columns import MAIN
from . import estimates
from .requests import Requests
from .row_tables import as_columns, best_of_each, group_numbers
from .rows import Input


class Inputs:
    def __init__(self, requests: Requests) -> None:
        self._requests, self._agents = requests, requests.agents
        seen = self._agents.rows.pop_table(Input)
        seen_by = self._agents.owners(seen)
        kept = best_of_each(*group_numbers(seen["id"]), -seen_by)  # a copy belongs to the ancestor
        kept = kept[np.lexsort((seen["time"].to_numpy()[kept], seen_by[kept]))]
        self._rows = as_columns(seen.take(kept)).assign(owner=seen_by[kept])
        self._is_main = np.array([agent.agent == MAIN for agent in self._agents.all], bool)
        self._is_prompt = np.asarray(self._rows["kind"] == "prompt") & self._is_main[self._rows["owner"]]
        self._owner, self._time = (self._rows[name][self._is_prompt] for name in ("owner", "time"))
        opens = np.diff(self._owner, prepend=-1) != 0
        self._number = np.arange(len(opens)) - latest_marked(opens) + 1

    def prompt_rows(self) -> Columns:
        rows = self._with_agent_names(self._is_prompt)
        return rows.assign(prompt=self._number, prompt_id=rows["id"])

    def input_rows(self) -> Columns:
        """A subagent's prompt is its brief, which `agents` has."""
        rows = self._with_agent_names(np.asarray(self._rows["kind"] != "prompt"))
        return rows.assign(source=rows["kind"], what=rows["name"], path_hash=rows["path"])

    def of_requests(self) -> Array:
        owner, time = self._requests["owner"], self._requests["time"]
        prompts, of_main = self.of_agents[owner], self._is_main[owner]
        prompts[of_main] = self._latest(owner[of_main], time[of_main])
        return prompts

    @cached_property
    def of_agents(self) -> Array:
        """A subagent serves the prompt during which it, or its oldest ancestor, was started."""
        agents, numbers = self._agents.all, self._agents.numbers
        mains = np.array([numbers.get((agent.session, MAIN), -1) for agent in agents], int)
        times = np.array([agent.call.time if agent.call else agent.started for agent in agents], float)
        for number, agent in enumerate(agents):
            if agent.purpose != "turn" and (own := self._requests.of(number)):
                times[number] = self._requests["time"][own[0]]  # its first lines can be far older copies
            elif agent.parent not in (MAIN, ""):  # ancestors come first
                times[number] = times[numbers.get((agent.session, agent.parent), number)]
        return np.where(self._is_main, 0, self._latest(mains, times))

    def _latest(self, mains: Array, times: Array) -> Array:
        found = np.searchsorted(_key(self._owner, self._time), _key(mains, times), "right") - 1
        return np.where(take_or_blank(self._owner, found, -1) == mains, take_or_blank(self._number, found), 0)

    def _with_agent_names(self, wanted: Array) -> Columns:
        rows = self._rows.take(wanted)
        tokenizers = np.ones(len(self._agents.all))
        tokenizers[self._requests["owner"]] = self._requests["tokenizer"]
        return rows.assign(
            **{name: text(self._agents.column(name).take(rows["owner"])) for name in ("session", "agent")},
            tokens=estimates.prose_tokens(rows["size"], tokenizers[rows["owner"]]),
        )


def _key(owners: Array, times: Array) -> Array:
    return pair_key(owners, np.nan_to_num(times, nan=2.0**53))
