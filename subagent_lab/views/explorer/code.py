"""A scenario as the Python that gives its figures, and as an agent file's frontmatter."""

import datetime as dt
import os
import secrets
from functools import reduce
from typing import Any
from weakref import WeakKeyDictionary

import yaml
from IPython.core.getipython import get_ipython

from ...clients import ClientProfile
from ...errors import LabError
from ...policy import FIELDS, Policy
from ...simulation import Assumptions, Range
from ...simulation.workload import TEACHING
from .scenario import Scenario, Subject

# Random, so that code from an earlier kernel cannot reach another explorer's work.
_KEYS: "WeakKeyDictionary[Subject, str]" = WeakKeyDictionary()


def explored(key: str) -> Subject:
    """What an open explorer was given. Copied code calls this for an argument that has no variable."""
    for subject, known in list(_KEYS.items()):
        if known == key:
            return subject
    raise LabError("That explorer is gone. Put your own work here, such as sl.load(path).")


def python(subject: Subject, scenario: Scenario) -> str:
    given = {name: str(value) if isinstance(value, dt.date) else value for name, value in scenario.work}
    if subject.is_teaching:
        work = f"sl.Workload.teaching({_arguments({k: v for k, v in given.items() if v != TEACHING[k]})})"
    else:
        work = _reference(subject, "source")
        if given and subject.source is not subject.ledger:
            work += ".ledger"
        if given:
            work += f".select({_arguments(given)})"
    options: dict[str, Any] = {}
    if scenario.assumptions != Assumptions():
        options["assumptions"] = _plain(vars(scenario.assumptions))
    if subject.prices is not None:
        is_file = isinstance(subject.prices, str | os.PathLike)
        options["prices"] = str(subject.prices) if is_file else _Name(_reference(subject, "prices"))
    if subject.day != subject.catalog.date:
        options["prices_on"] = str(subject.day)
    call = ", ".join(filter(None, ["work, policy", _arguments(options)]))
    imports = ["import subagent_lab as sl", "from subagent_lab.text.words import format_usd"]
    if "explored('" in work + call:
        imports.append("from subagent_lab.views.explorer import explored")
    lines = [
        *imports,
        "",
        f"work = {work}",
        f"policy = sl.{scenario.policy!r}",
        f"simulated = sl.simulate({call})",
        'print("Simulated:", format_usd(simulated.bill.total_usd))',
        "simulated",
    ]
    return "\n".join(lines)


def _reference(subject: Subject, argument: str) -> str:
    """The notebook's variable that holds it, but not one that the code itself assigns."""
    shell, wanted = get_ipython(), getattr(subject, argument)
    for name, value in list(shell.user_ns.items()) if shell else ():
        if value is wanted and not name.startswith("_") and name not in ("work", "policy", "simulated"):
            return str(name)
    return f"explored({_KEYS.setdefault(subject, secrets.token_hex(3))!r}).{argument}"


def _plain(given: Any) -> Any:
    if isinstance(given, Range):
        return given.central if given.low == given.high else given[:3]
    return {name: _plain(value) for name, value in given.items() if value is not None}


def frontmatter(policy: Policy, clients: list[ClientProfile]) -> str:
    """Only an independent agent has a file. A choice by role is no one file's, and is left out."""
    if policy.strategy in ("inline", "fork"):
        return f"# No agent file: the strategy {policy.strategy} keeps the main agent's prompt and model."
    client, *others = dict.fromkeys(one.agent_files_of or one for one in clients)
    if others:
        return "# No agent file: choose one client."
    if client.settings is None or not client.settings.agent_keys:
        return f"# No agent file: we do not know its keys for {client.title}."
    header: dict[str, Any] = {"name": "helper", "description": "Say here when to use this agent"}
    remarks, smallest = [], min(client.windows)
    for field, key in client.settings.agent_keys.items():
        value = getattr(policy, field)
        if value == "off" or (isinstance(value, int) and value < smallest):
            remarks.append(f"# {client.title} does not take {value} as the {FIELDS[field].title.lower()}.\n")
        elif isinstance(value, str | int):
            header[key] = value
    if policy.subagent_cache_ttl in ("5m", "1h") and (path := client.settings.agent_cache_key):
        nested: Any = policy.subagent_cache_ttl
        header |= reduce(lambda inner, key: {key: inner}, reversed(path), nested)
    return f"---\n{yaml.safe_dump(header, sort_keys=False)}{''.join(remarks)}---"


class _Name(str):
    """Written as a variable, not as a string."""

    __repr__ = str.__str__


def _arguments(given: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in given.items())
