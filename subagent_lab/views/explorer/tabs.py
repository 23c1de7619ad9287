"""The picture of each tab, and the sentence under it."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...ledger import MAIN
from ...policy import STRATEGIES
from ...simulation import Infeasible, simulate, studies
from ...simulation.studies.result import steps_break_even
from ...simulation.studies.study import Study
from ...text.document import rows_of
from ...text.words import short, short_sentences
from ..plot.contexts import context_lines
from ..plot.curves import window_line
from ..plot.whatifs import STRATEGY_TITLE, model_bars, ranged_bars
from ..plot.winners import TITLE, Empty, winner_map
from ..style import Drawing
from .cards import Pin
from .scenario import COARSE, Scenario, Subject

SHORT_CAPTION = "Simulated."  # the cards have the full one under them
MODEL_NAME_WIDTH = 22
MOST_TALL_ROWS = 6  # beyond this many models, a bar has no room for a second line


class View(NamedTuple):
    """All that decides what the explorer shows."""

    scenario: Scenario
    tab: str
    of_subagents: bool  # whose window or model the tab varies
    pin: Pin | None
    ranges: bool = False


class Tab(NamedTuple):
    title: str
    compute: Callable[[Subject, View], tuple[Drawing, str]]
    margins: tuple[float, ...]  # the arguments of its Canvas
    varies: str = ""  # a field of the policy
    refines: bool = False  # it is drawn again, with ranges or on a finer grid, when the controls rest


def _with_short_caption(found: Any) -> Any:
    return replace(found, caption=SHORT_CAPTION)


def _cost(subject: Subject, view: View) -> tuple[Drawing, str]:
    frame = subject.rows(view.scenario, view.ranges).distinct().frame
    if view.pin and not view.pin.is_other_history(view.scenario):
        frame = pd.concat([frame, view.pin.row.set_axis(["pinned"]).assign(saving_share=np.nan)])
    plot, bill = ranged_bars(STRATEGY_TITLE, frame, SHORT_CAPTION), subject.bill(view.scenario)
    if bill is None or not bill.total_usd > 0:
        return plot, ""
    # A caption with the amount would have to be rendered afresh for each selection.
    return plot._replace(recorded_usd=bill.total_usd), "Dotted: the recorded bill."


def _context(subject: Subject, view: View) -> tuple[Drawing, str]:
    scenario = view.scenario
    work, remark = subject.sample(scenario.work, scenario.is_provisional)
    study = Study(work, **subject.terms(scenario))
    arms = {name: study.under(scenario.policy, name) for name in STRATEGIES}
    if not study.has_subtasks:
        arms = {"": arms["independent"]}
    ledgers, failure = {}, ""
    for name, policy in arms.items():
        try:
            ledgers[name] = simulate(work, policy, **subject.terms(scenario))
        except Infeasible as error:
            failure = f" {error}"
    remark += failure
    if not ledgers:
        return Empty("Context over time", "This session cannot fit the policy."), remark
    if study.has_subtasks and ((work.kinds != MAIN) & ~work.subtasks).any():
        remark = f"Some subagents cannot move, and run as recorded under each strategy. {remark}"
    if subject.is_teaching and dict(scenario.work)["subtasks"] > 1:
        remark = f"Subagents that run at once lie on one line. {remark}"
    return context_lines(ledgers, sessions=1), f"Each request pays for its whole context. {remark}"


def _study_of_field(study: Any, subject: Subject, view: View, **options: Any) -> tuple[Any, Any]:
    """The study, which the field's own value does not change, and that value."""
    scenario, varies = view.scenario, TABS[view.tab].varies
    field = f"subagent_{varies}" if view.of_subagents else varies
    without = scenario._replace(policy=scenario.policy.replace(**{field: None}))
    found = subject.field_study(study, without, field, view.ranges, **options)
    return _with_short_caption(found), getattr(scenario.policy, field)


def _window(subject: Subject, view: View) -> tuple[Drawing, str]:
    curve, chosen = _study_of_field(studies.window_curve, subject, view)
    verdict = short_sentences(curve.verdict)
    if isinstance(chosen, int):
        return window_line(curve)._replace(chosen=chosen), f"{verdict} Dotted: your window."
    return window_line(curve), verdict


def _models(subject: Subject, view: View) -> tuple[Drawing, str]:
    models = tuple(subject.models(view.scenario.work))
    costs, _ = _study_of_field(studies.model_costs, subject, view, models=models)
    if not models:
        return _model_bars(costs), "No other model is known for all of this work."
    lines = []
    for name, row in zip(costs.frame.index, rows_of(costs.frame), strict=True):
        if (pays := steps_break_even(row)) and pays not in costs.verdict:
            lines.append(f"On {name} it {pays}.")
    unfit = costs.frame["unfit_sessions"][costs.frame["feasible"]]
    if counts := [f"{count:,} ({name})" for name, count in unfit.items() if count]:
        lines.append(f"Sessions that cannot fit: {', '.join(counts)}.")
    if not view.ranges:
        lines.append("Ranges and break-evens follow.")
    return _model_bars(costs), f"Of these, {costs.verdict}\n{' '.join(lines)}"


def _model_bars(costs: studies.ModelCosts) -> Drawing:
    """Cut to fit the canvas. The sentences under it have the whole names and every break-even."""
    undated = [re.sub(r"-\d{4}-?\d\d-?\d\d$", "", name) for name in costs.frame.index]
    names = undated if len(set(undated)) == len(undated) else costs.frame.index
    frame = costs.frame.set_axis([short(name, MODEL_NAME_WIDTH) for name in names])
    if len(frame) > MOST_TALL_ROWS:
        frame = frame.drop(columns="break_even_steps", errors="ignore")
    return model_bars(replace(costs, frame=frame))


def _break_even(subject: Subject, view: View) -> tuple[Drawing, str]:
    found = subject.winners(view.scenario, fine=view.ranges)
    if found.frame.empty:
        return Empty(TITLE, found.verdict), "There is nothing to map."
    plot = winner_map(_with_short_caption(found))
    if subject.is_teaching:
        if winner := subject.rows(view.scenario, False).winner:
            plot = plot.with_winner_at_point(winner)
        about = "The star is the sliders' work. Each cell is the same work at another size."
    else:
        about = (
            "The star is this work's typical subtask, and each cell is that subtask at another size. "
            "The cards add up all subtasks, so their winner can differ."
        )
    is_rough = len(found.frame) == math.prod(COARSE)
    verdict = "This map is rough, and a finer one follows." if is_rough else found.verdict
    return plot, f"{about} {verdict}"


TABS = {
    "cost": Tab("Cost by part", _cost, (1.05, 1.75)),
    "context": Tab("Context", _context, (0.75, 0.15)),
    "window": Tab("Window", _window, (0.9, 0.2), "compact_window", refines=True),
    "models": Tab("Models", _models, (1.7, 1.6, 0.72, 0.95), "model", refines=True),
    "break_even": Tab("Break-even", _break_even, (0.65, 0.2), refines=True),
}
