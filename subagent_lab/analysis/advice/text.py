"""One change in words: its title, the evidence for it, and what to know before making it."""

from collections.abc import Iterator

import numpy as np

from ...ledger import MAIN
from ...policy import COMPACT_RESERVE, TTL_SECONDS, Policy
from ...simulation.dtypes import TURN
from ...simulation.from_ledger.inline_subtasks import STRETCH
from ...simulation.studies.models import MODEL_FIELDS
from ...text.words import count_of, format_tokens, join_text
from .candidates import LONG_BREAK, Change, changes_model
from .context import AdviceContext
from .edits import INSTRUCTION, PROVIDER
from .ranking import Trial

ONE_SESSIONS_SHARE = 1 / 3  # of a saving, from which the reader is told
LIFETIMES = {"5m": "five-minute", "1h": "one-hour"}
_COMPACTION_FIELDS = ("compact_window", "subagent_compact_window", LONG_BREAK.field)
_STRATEGY_NAMES = {"inline": "inline", "fork": "as a fork", "independent": "as an independent agent"}


def title(context: AdviceContext, change: Change) -> str:
    field, value, role, model = change
    who = "subagents" if field.startswith("subagent") else "the main agent"
    if role == STRETCH:
        return "Delegate long stretches of reading and searching"
    if field == "strategy":
        way = f"{_STRATEGY_NAMES[value]} on {model}" if model else _STRATEGY_NAMES[value]
        return f"Run the work of {'forks' if role == 'fork' else role} {way}"
    if field in MODEL_FIELDS:
        return f"Run {role or ('every subagent but forks' if field == 'subagent_model' else who)} on {value}"
    if field == "compact_window" and context.client.settings and context.client.settings.compact_at:
        return f"Compact at {format_tokens(value - COMPACT_RESERVE)} tokens"
    if field.endswith("window"):
        whose = "the session's" if field == "compact_window" else "the subagents'"
        return f"Set {whose} compact window to {format_tokens(value)}"
    if field == "keep_alive":
        return "Keep the cache alive during pauses" if value else "Stop the keep-alive pings"
    if field.endswith("cache_ttl"):
        return f"Give {who} the {LIFETIMES[value]} cache"
    if field == LONG_BREAK.field:
        return "Compact a large context before a break of an hour or more"
    return f"Set {change.policy.label}"


def evidence(context: AdviceContext, trial: Trial) -> str:
    sentences = [_observation(context, trial), _spread(context, trial)]
    if unfit := trial.added["unfit_sessions"]:
        sessions = count_of(unfit, "session")
        sentences.append(f"It does not fit {sessions}, which the replay leaves as recorded.")
    return join_text(*sentences)


def caveat(context: AdviceContext, trial: Trial) -> str:
    return join_text(*_caveats(context, trial))


def _caveats(context: AdviceContext, trial: Trial) -> Iterator[str]:
    (field, value, role, model), settings = trial.change, context.client.settings
    if changes_model(context, trial.change):
        if field == "strategy" and not model:
            whose = "its own" if value == "independent" else "its parent's"
            yield f"This also moves the work to {whose} model."
        yield "Quality is untested."
        if (named := context.study.catalog.find(model or value)) and named.needs_retention:
            yield f"{named.id} needs 30-day data retention."
    if field == "subagent_model" and role is None and settings and settings.forces_subagent_model:
        yield "It overrides every agent's own model, a cheaper one too."
    if field == "compact_window" and settings and settings.compact_at:
        window, reserve = format_tokens(value), format_tokens(COMPACT_RESERVE)
        yield f"In sweep and verify this is a window of {window}, since they compact {reserve} below it."
    if field == "subagent_compact_window" and context.client.caps_subagent_window:
        yield "It counts only while the session's window is at least as large."
    if field in _COMPACTION_FIELDS and trial.added["compactions"] > _compactions_before(context, trial):
        yield "A summary loses detail: the saving allows for rereading, but not for worse answers."
    if field == LONG_BREAK.field:
        yield "The saving assumes that you foresee each such break, and come back to the session."
    if trial.edit and trial.edit.kind == INSTRUCTION:
        yield "This is an instruction, not a setting: the saving assumes that it is always followed."
    if field == "strategy" and value != "independent" and role != "fork":
        yield "The work gets its parent's context, prompt and tools, so it loses a fresh view."
    if settings:
        yield settings.caveats.get((field, value)) or settings.caveats.get((field, None), "")
    if trial.edit:
        if f"{PROVIDER}/" in trial.edit.line:
            yield f"In place of {PROVIDER}, write the provider that you use."
        yield trial.edit.caveat


def _compactions_before(context: AdviceContext, trial: Trial) -> int:
    return int(context.study.bills([trial.on_top_of], context.study.assumptions.central)["compactions"][0])


def _observation(context: AdviceContext, trial: Trial) -> str:
    """What the record shows that makes the change matter."""
    field, role, row = trial.change.field, trial.change.role, trial.added
    if field in MODEL_FIELDS:
        return _moved_requests(context, trial)
    if field in _COMPACTION_FIELDS:
        return f"Compactions go from {_compactions_before(context, trial):,} to {row['compactions']:,}."
    if field == "strategy":
        runs = context.movable(role)
        one, several = ("stretch", "stretches") if role == STRETCH else ("run", "runs")
        noun = several if len(runs) > 1 else one
        median = count_of(round(runs["steps"].median()), "request")
        return f"It covers {len(runs):,} {noun}, with a median of {median}."
    return _pauses(context, field) if field.endswith(("cache_ttl", "keep_alive")) else ""


def _moved_requests(context: AdviceContext, trial: Trial) -> str:
    """Subagents that follow the main agent's model move with it, and are part of the saving."""
    study = context.study
    before, after = study.assignment.rows([trial.on_top_of, trial.change.on(trial.on_top_of)])
    slots = study.workload.steps["slot"]
    moved = slots[(before != after)[slots]]
    own = int(study.assignment.main_slots[moved].sum())
    said = f"It moves {count_of(len(moved), 'request')}"
    if 0 < own < len(moved):
        said += f": {own:,} of the main agent, and {len(moved) - own:,} of subagents that follow its model"
    if not (default_usd := trial.added.get("default_usd")):
        return f"{said}."
    amount = context.coverage.period.amount(default_usd)
    return f"{said}. The saving leaves out {amount} that the family's newest model, the default, would save."


def _pauses(context: AdviceContext, field: str) -> str:
    rows = context.study.play(Policy()).rows
    chosen = (rows["purpose"] == TURN) & rows["logged"]
    if field != "keep_alive":
        chosen &= (context.study.workload.kinds == MAIN)[rows["agent"]] == (field == "cache_ttl")
    requests = count_of(int(chosen.sum()), "request")
    cached = (rows["read"] + rows["write_5m"] + rows["write_1h"])[chosen]
    if 2 * (uncached := int((cached == 0).sum())) > len(cached):
        return f"{uncached:,} of {requests} did not use the cache at all."
    gaps = np.diff(rows["time"][chosen])[np.diff(rows["agent"][chosen]) == 0]
    paused = int(((TTL_SECONDS["5m"] <= gaps) & (gaps <= TTL_SECONDS["1h"])).sum())
    return f"{paused:,} of {requests} came 5 to 60 minutes after the one before."


def _spread(context: AdviceContext, trial: Trial) -> str:
    """Whether the saving rests on one session."""
    if context.coverage.sessions == 1:
        return ""
    saved = context.saved_by_session(trial.on_top_of, trial.change.on(trial.on_top_of)).round(6)
    cheaper, costlier = int((saved > 0).sum()), int((saved < 0).sum())
    said = f"Of {context.coverage.sessions:,} sessions, {cheaper:,} would cost less and {costlier or 'none'} "
    said += "would cost more."
    if cheaper > 1 and saved.sum() > 0 and (most := np.max(saved) / saved.sum()) >= ONE_SESSIONS_SHARE:
        said += f" One session alone gives {f'{most:.0%}' if most < 1 else 'all'} of the saving."
    return said
