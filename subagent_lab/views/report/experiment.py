"""The report of an experiment: its full Document, with the pictures and the closing lines of every report."""

import datetime as dt

from ...experiments import Comparison, sections
from ...experiments.document import extent
from ...text.document import Picture, Points, section
from ...text.words import capital
from ..plot.comparisons import paired_differences, success_points
from ..plot.contexts import context_lines
from .bill import Bill
from .layout import Report
from .method import BASES, UNCHECKED, colophon, safe_notes
from .spending import by_part

MAX_PANELS = 4


def experiment_document(result: Comparison, zone: dt.tzinfo, anonymous: bool) -> Report:
    bill = Bill(result.ledger, zone)
    basis = f"{capital(result.basis)}, {bill.prices}."
    costs, outcomes = list(sections.costs(result, basis, by_part)), list(sections.outcomes(result))
    if (pairs := paired_differences(result)).usd.count().max() > 1:
        costs.append(Picture(f"Difference in cost, by {pairs.unit}", pairs, pairs.caption))
    if len((points := success_points(result)).labels) > 1:
        outcomes.insert(1, Picture("Cost against success", points, points.caption))
    if outcomes and len(result.policies) <= MAX_PANELS and bill.requests:
        lines = context_lines(result, sessions=1)
        outcomes.append(Picture("Context over time", lines, lines.caption))
    unchecked = UNCHECKED if result.basis == "emulated" else ""
    method = [BASES[result.basis], *sections.method(result), unchecked, *safe_notes(result.notes)]
    return Report(
        "Experiment report" if result.name == "experiment" else f"Experiment report: {result.name}",
        " · ".join(filter(None, [bill.period, *extent(result)])),
        result.verdict,
        sections.key_figures(result),
        sections.key_points(result),
        [
            section("Cost of a run", costs),
            section("Success, time and context", outcomes),
            section("By task", sections.by_task(result, basis)),
            section("Against the simulator", sections.predictions(result)),
            section("Method", [Points(list(filter(None, method))), colophon(anonymous)]),
        ],
    )
