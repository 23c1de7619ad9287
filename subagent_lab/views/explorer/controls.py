"""The explorer's controls: the work, the policy and the assumptions."""

from collections.abc import Callable, Mapping
from typing import Any

import ipywidgets as w

from ...inputs import known_fields
from ...ledger import MAIN
from ...policy import FIELDS, Policy
from ...simulation import Assumptions, Range
from ...simulation.assumptions import MEANINGS
from ...simulation.studies.models import MODEL_FIELDS
from ...text.markup import remarks
from ...text.words import format_tokens
from ..widget import column, html, with_titles
from .choice import Choice, thousands
from .history import Work
from .scenario import Scenario, Subject
from .work import work_controls

ASSUMED = {
    "steps": ("Model's requests", (0.5, 0.75, 1, 1.2, 1.5, 2, 2.5, 3, 4, 5)),
    "rereading": ("Rereading", (0, 0.25, 0.5, 1, 1.5, 2, 3, 5, 10)),
    "fork_brief": ("Fork's brief", (0.1, 0.3, 0.5, 0.75, 1)),
    "opening": ("System prompt", (0.25, 0.5, 0.75, 1, 1.25, 1.5, 2)),
    "tokenizer": ("Tokenizer gap", (0, 0.5, 0.75, 1, 1.2, 1.5)),
    "summary_tokens": ("Summary", thousands(1, 2, 3, 4, 6, 8, 12, 20)),
    "kept_tokens": ("Kept in context", thousands(0, 2, 5, 10, 15, 20, 25, 40)),
    "rework_tokens": ("Rework", thousands(0, 2, 4, 8, 16, 30, 60)),
    "unlogged": ("Unlogged spend", (0, 0.5, 1, 1.5, 2)),
    "forks_renew_parent": ("Forks renew cache", (0, 1)),
    "warm_opening": ("Warm opening", (0, 0.25, 0.5, 0.75, 1)),
    "unknown_cache": ("Unlogged cache", (0, 0.25, 0.5, 0.75, 1)),
}
_TTLS = ("cache_ttl", "subagent_cache_ttl")
_SHARES = ("forks_renew_parent", "warm_opening", "unknown_cache")


class Controls:
    def __init__(self, subject: Subject, policy: Policy, assumptions: Assumptions) -> None:
        self._subject, self._base = subject, policy
        self.work = work_controls(subject)
        self.policy = _policy_choices(subject)
        self.assumed = {
            name: Choice(
                title, values, _assumed_label(name), unset="range", slider=True, tooltip=MEANINGS[name]
            )
            for name, (title, values) in ASSUMED.items()
        }
        self.set(assumptions=assumptions, **policy.to_dict())
        hint = html(remarks("What logs cannot tell. Fix one, and the ranges narrow."))
        assumed = column([hint, *(choice.box for choice in self.assumed.values())])
        self.box = column(
            [
                *self.work.parts,
                html("Policy", "sl-heading"),
                *(choice.box for choice in self.policy.values()),
                with_titles(w.Accordion([assumed]), "Assumptions"),
            ],
            "sl-controls",
        )

    @property
    def widgets(self) -> dict[str, Any]:
        assumed = {f"assumed_{name}": choice for name, choice in self.assumed.items()}
        return self.work.widgets | {name: choice.widget for name, choice in (self.policy | assumed).items()}

    def set(self, **changes: Any) -> None:
        """All is checked before any control moves."""
        given = known_fields(changes, [*self.work.widgets, *FIELDS, "assumptions"], "The explorer")
        assumptions = Assumptions.of(given.get("assumptions"))
        typed = {name: given[name] for name in FIELDS if name in given}
        cleaned = Policy(**typed)
        self.work.set({name: given[name] for name in self.work.widgets if name in given})
        self._base = self._base.replace(**{name: typed[name] for name in typed.keys() - self.policy.keys()})
        for name in typed.keys() & self.policy.keys():
            self.policy[name].set(getattr(cleaned, name))
        for name, choice in self.assumed.items() if "assumptions" in given else ():
            span = getattr(assumptions, name)
            choice.set(span.central if isinstance(span, Range) and span.low == span.high else span)

    def scenario(self) -> Scenario:
        """What the controls say, once those that do not apply are disabled."""
        work = self.work.read()
        is_provisional = self._subject.is_provisional(work)
        self._offer_models(work)
        self._disable_idle(work, is_provisional)
        policy = self._base.replace(**{name: choice.value for name, choice in self.policy.items()})
        assumptions = Assumptions(**{name: one.value for name, one in self.assumed.items()})
        return Scenario(work, policy, assumptions, is_provisional)

    def _offer_models(self, work: Work) -> None:
        """A model that is chosen stays, since Python can name any."""
        models = self._subject.models(work)
        for choice in (self.policy[name] for name in MODEL_FIELDS):
            choice.offer(models if choice.chosen in (None, *models) else [*models, choice.chosen])

    def _disable_idle(self, work: Work, is_provisional: bool) -> None:
        choices, workload = self.policy, self._subject.workload(work, is_provisional)
        choices["strategy"].disable(
            "" if workload.subtasks.any() else "This work has no subtask that could move."
        )
        strategy = choices["strategy"].value
        no_subagents = "Inline work has no subagents." if strategy == "inline" else ""
        if not ((workload.kinds != MAIN) & workload.counted_agents).any():
            no_subagents = "This work has no subagents."
        others = [name for name in choices if name != "strategy"]
        reasons = {name: no_subagents if FIELDS[name].subagents_only else "" for name in others}
        if strategy == "fork":
            reasons["subagent_model"] = "A fork runs on its parent's model."
        for name, reason in self._beyond_client(work).items():
            reasons[name] = reasons[name] or reason
        ttl, of_subagents = (None if reasons[name] else choices[name].chosen for name in _TTLS)
        if ttl == "off" and of_subagents in (None, "off"):
            reasons["keep_alive"] = "There is no cache to keep alive."
        for place, (name, reason) in enumerate(reasons.items()):
            choices[name].disable(reason, say=reason not in list(reasons.values())[:place])

    def _beyond_client(self, work: Work) -> dict[str, str]:
        """Why some controls mean nothing for this work's clients and models."""
        subject, reasons = self._subject, {}
        clients = subject.clients(work)
        named = {name: self.policy[name].chosen for name in MODEL_FIELDS}
        if not subject.models(work):
            why = "These clients share no model. Choose a client." if clients[1:] else "No model has a price."
            reasons = {name: why for name, model in named.items() if model is None}
        models = [model for model in named.values() if isinstance(model, str)]
        models += [model for client in clients for model in subject.used_models[client.name]]
        found = (subject.catalog.find(model, subject.day) for model in models)
        if all(model is None or model.cache.automatic for model in found):
            reasons |= dict.fromkeys(_TTLS, "The provider sets the cache's lifetime.")
        return reasons


def _policy_choices(subject: Subject) -> dict[str, Choice]:
    unset = "as recorded" if subject.ledger else "default"
    briefly = unset.removeprefix("as ")  # a slider's readout holds one word
    controls = {}
    for name, field in FIELDS.items():
        if field.choices or field.names_model:
            slider = any(type(value) is int for value in field.choices)
            controls[name] = Choice(
                field.title, field.choices, _label, unset=briefly if slider else unset, slider=slider
            )
    return controls


def _label(value: Any) -> str:
    if isinstance(value, Mapping):
        return "by role"
    if isinstance(value, bool):
        return "on" if value else "off"
    return format_tokens(value) if isinstance(value, int) else str(value)


def _assumed_label(name: str) -> Callable[[Any], str]:
    unit = "" if name in _SHARES else "x"

    def number(value: float) -> str:
        return format_tokens(value) if name.endswith("_tokens") else f"{value:g}{unit}"

    def label(one: Any) -> str:
        if isinstance(one, Mapping):
            return "by model"
        return f"{number(one.low)} to {number(one.high)}" if isinstance(one, Range) else number(one)

    return label
