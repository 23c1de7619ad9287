"""Tasks and policies, as people give them in Python, in a file or on the command line."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import pandas as pd

from ..datasets.tasks import tasks_named
from ..errors import LabError, unknown
from ..files import read_yaml
from ..inputs import known_fields, plain_name, several
from ..ledger import Ledger
from ..paths import PathLike, typed_path
from ..policy import FIELDS, STRATEGIES, Policy
from ..workspace.table import is_table
from ..workspace.task import Task

T = TypeVar("T")

_KEYS = (
    *("tasks", "policies", "repeats", "seed", "baseline", "name", "store", "share_cache", "runner"),
    *("budget_usd", "budget_tokens", "run_budget_usd", "prices", "prices_on", "max_tokens", "conventions"),
    *("max_retries", "timeout_seconds", "evidence"),
)
_FIELDS = set(map(plain_name, FIELDS))
_SINGULARS = {"task": "tasks", "policy": "policies"}


def is_experiment_file(path: PathLike) -> bool:
    """Whether a YAML file is an experiment, as opposed to a task."""
    content = read_yaml(path) if typed_path(path).is_file() and not is_table(path) else None
    keys = set(map(plain_name, content)) if isinstance(content, Mapping) else set()
    return "prompt" not in keys and bool(keys & {*_SINGULARS, *_SINGULARS.values(), "repeats"})


def read_experiment(path: PathLike) -> dict[str, Any]:
    """The arguments of `Experiment`. Paths in the file are relative to it. It can name no client."""
    file, content = typed_path(path), read_yaml(path)
    if isinstance(content, Mapping) and {"live", "client", "apikey"} & set(map(plain_name, content)):
        raise LabError(f"{path}: a file cannot go live. Take that key out, and pass --live or live=True.")
    typed = known_fields(content, [*_KEYS, *_SINGULARS], str(path))
    for singular, name in _SINGULARS.items():
        if singular in typed and name in typed:
            raise LabError(f"{path}: give {singular} or {name}, not both.")
    fields = {_SINGULARS.get(key, key): value for key, value in typed.items() if value is not None}
    for key in ("store", "prices"):
        if key in fields and not (key == "prices" and isinstance(fields[key], Mapping)):
            fields[key] = file.parent / typed_path(str(fields[key]).replace("\\", "/"))
    try:
        tasks = [task for one in several(fields.get("tasks")) for task in tasks_named(one, file.parent)]
        policies = policies_by_label(fields.get("policies"))
    except LabError as error:
        raise LabError(f"{path}: {error}") from None
    return {"name": file.stem, **fields, "tasks": tasks, "policies": policies}


def _tasks(given: object) -> list[Task]:
    if isinstance(given, Ledger | pd.DataFrame) or hasattr(given, "ledger"):
        raise LabError(
            f"compare runs a task, and a {type(given).__name__} only records what was spent. To see what "
            "recorded work would cost under other policies, use sl.sweep(ledger, strategy=[...]) or "
            "sl.advise(ledger). To run a comparison, pass a Task, a task file or a folder."
        )
    return tasks_named(given)


def tasks_by_name(given: Any) -> dict[str, Task]:
    """Each run works on a copy, whatever the task says: otherwise one arm would do the next one's work."""
    tasks = [task for one in _some(given, "task") for task in _tasks(one)]
    named = _number_repeats((task.name, task) for task in tasks)
    return {name: dataclasses.replace(task, name=name, copy=True) for name, task in named.items()}


def policies_by_label(given: Any) -> dict[str, Policy]:
    """From policies, or a mapping from labels to them. By default, the three strategies."""
    if isinstance(given, Mapping) and given and not _is_one_policy(given):
        return _number_repeats((str(label), Policy.of(policy)) for label, policy in given.items())
    policies = map(Policy.of, _some(STRATEGIES if given is None else given, "policy"))
    return _number_repeats((policy.label, policy) for policy in policies)


def _is_one_policy(given: object) -> bool:
    """An arm may be named after a field, such as "keep alive". Its value is then a policy, not a setting."""
    if isinstance(given, Mapping):
        return any(plain_name(key) in _FIELDS and not _is_one_policy(value) for key, value in given.items())
    return isinstance(given, Policy)


def label_among(given: object, policies: dict[str, Policy]) -> str:
    for label, policy in policies.items():
        if given is None or given == policy or str(given).strip() == label:
            return label
    for label in policies:
        if plain_name(given) == plain_name(label):
            return label
    raise unknown("baseline", given, policies)


def _some(given: Any, what: str) -> list[Any]:
    if not (items := [given] if isinstance(given, pd.DataFrame) else several(given)):
        raise LabError(f"An experiment needs at least one {what}.")
    return items


def _number_repeats(pairs: Iterable[tuple[str, T]]) -> dict[str, T]:
    """Two of one name stay apart, as when an arm is compared with itself to see the noise."""
    named: dict[str, T] = {}
    numbers: dict[str, int] = {}
    for name, item in pairs:
        unique = name
        while unique in named:
            numbers[name] = numbers.get(name, 1) + 1
            unique = f"{name} ({numbers[name]})"
        named[unique] = item
    return named
