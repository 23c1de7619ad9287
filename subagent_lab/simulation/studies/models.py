"""The work on each model, with the other steps that it may take."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...catalog import Catalog, Day, Model, Prices
from ...catalog.names import is_claude
from ...errors import unknown
from ...policy import FIELDS, Policy
from ..assumptions import Assumed
from ..workload_tables import WorkloadTables
from .result import StudyResult, cheapest, sentence, steps_break_even, unpriced_note
from .rivals import rank_across_range
from .study import UNCHANGED, Chosen, Study

MODEL_FIELDS = tuple(name for name, field in FIELDS.items() if field.names_model)
MAX_OTHER_MODELS = 4  # of other makers than Anthropic


@dataclass(frozen=True, eq=False, repr=False)
class ModelCosts(StudyResult):
    """`frame` is indexed by model. Its savings are against the first row, which changes no model."""

    of: str

    shown = (*StudyResult.shown, "assumed_steps", "break_even_steps")


def model_costs(
    source: Any,
    policy: Chosen = None,
    *,
    models: Iterable[str] | None = None,
    of: str = "model",
    ranges: bool = True,
    assumptions: Assumed = None,
    prices: Prices = None,
    prices_on: Day = None,
) -> ModelCosts:
    """`policy` on each main model or, with `of="subagent_model"`, on each model for independent agents.

    The default `models` are Claude's current ones for work on Claude, and else those that the work uses.
    """
    study = Study(source, assumptions, prices, prices_on)
    if of not in MODEL_FIELDS:
        raise unknown("model field", of, MODEL_FIELDS)
    if models is None:
        models = models_to_try(models_by_client(study.workload).values(), study.catalog, study.day)
    reference = Policy.of(policy).replace(**{of: None})
    names = [models] if isinstance(models, str) else models
    policies = {UNCHANGED: reference, **{name: reference.replace(**{of: name}) for name in names}}
    frame = study.sweep(list(policies.values()), ranges=ranges, baseline=reference).set_axis(list(policies))
    clauses = rank_across_range(study, policies, frame).clauses
    verdict = sentence([*clauses, *_break_even(frame), "whether it does the work as well is untested"])
    return ModelCosts(frame, verdict, study.caption + unpriced_note(frame), of)


def _break_even(frame: pd.DataFrame) -> list[str]:
    """What the cheapest model's saving rests on."""
    best = cheapest(frame)
    clause = "" if best is None else steps_break_even(frame.loc[best])
    return [f"{best} {clause}"] if clause else []


def models_by_client(workload: WorkloadTables) -> dict[str, list[str]]:
    """The models on which each client worked, the most used first."""
    lengths, clients = workload.agents["end"] - workload.agents["first"], workload.clients
    client, names = np.repeat(clients.codes, lengths), workload.recorded_models
    model = np.array([names.index(slot.model) for slot in workload.slots])[workload.steps["slot"]]
    counts = np.bincount(client * len(names) + model, minlength=len(clients.names) * len(names))
    return {
        name: [names[n] for n in np.argsort(-row, kind="stable") if row[n]]
        for name, row in zip(clients.names, counts.reshape(-1, len(names)), strict=True)
    }


def models_to_try(used: Iterable[list[str]], catalog: Catalog, day: Day) -> list[str]:
    """The models that each of these clients is seen to reach, the most expensive first.

    The catalog lists only Claude's current models. Other makers' are known from the work alone.
    """
    reached = []
    for names in used:
        others = [name for name in names if not is_claude(name) and catalog.find(name, day)]
        others = sorted(others[:MAX_OTHER_MODELS], key=lambda name: -catalog.require(name, day).input)
        claude = current_models(catalog, day) if any(map(is_claude, names)) else []
        reached.append(claude + others)
    return [name for name in reached[0] if all(name in others for others in reached)]


def current_models(catalog: Catalog, day: Day) -> list[str]:
    """The aliases of the models that are not retired, the most expensive first."""
    models = {alias: catalog.find(alias, day) for alias in catalog.aliases}
    prices = {
        alias: model.input
        for alias, model in models.items()
        if model and not model.is_retired(catalog.day(day))
    }
    return sorted(prices, key=prices.__getitem__, reverse=True)


def ladder_from(study: Study, model: str) -> list[Model]:
    """The current model of that one's family, then of each cheaper family. Empty if its family has none."""
    catalog = study.catalog
    current = [catalog.require(alias, study.day) for alias in current_models(catalog, study.today)]
    distinct = {one.id: one for one in current}.values()
    family = getattr(catalog.find(model, study.day), "family", None)
    return list(itertools.dropwhile(lambda one: one.family != family, distinct))
