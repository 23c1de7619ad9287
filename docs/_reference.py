"""Write reference.md from the code: `python docs/_reference.py`."""

import inspect
import re
import textwrap
from collections import Counter
from functools import cached_property
from pathlib import Path

import click

import subagent_lab as sl
from subagent_lab.cli import app
from subagent_lab.emulator.request import Request
from subagent_lab.ledger import FRAMES
from subagent_lab.policy import FIELDS

PAGE = Path(__file__).with_name("reference.md")
TYPES = {"str": "text", "int64": "count", "float64": "number", "bool": "flag"}
# The classes whose methods are listed. Those of the others are mostly for the lab's own use.
WITH_MEMBERS = (
    sl.Advice,
    sl.BeforeAfter,
    sl.Comparison,
    sl.Delegation,
    sl.Experiment,
    sl.Ledger,
    sl.Recording,
    sl.Run,
    sl.Workload,
    Request,
)

INTRODUCTION = """\
# Reference

Look up a [command](#commands), a [Python name](#python), a [policy field](#policy-fields) or a
[column](#columns). This page is generated from the code by `python docs/_reference.py`.

## Commands

Only `--live` can spend money. With `--json` or `--csv`, standard output holds every column of the table,
and the text round it goes to standard error. Bad input gets one line and the exit code 2."""


def table(head, rows):
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def summary(text):
    return " ".join(inspect.cleandoc(text or "").partition("\n\n")[0].split())


def all_commands(group, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        arguments = [one.make_metavar(context) for one in command.params if isinstance(one, click.Argument)]
        records = (one.get_help_record(context) for one in command.params if isinstance(one, click.Option))
        options = [(f"`{flags}`", meaning) for flags, meaning in filter(None, records)]
        yield " ".join([prefix + name, *arguments]), command, options
        if isinstance(command, click.Group):
            yield from all_commands(command, f"{name} ")


def commands():
    """An option that three or more commands have is described once."""
    found = list(all_commands(app))
    uses = Counter(option for _, _, options in found for option in options)
    for heading, command, options in found:
        yield f"### `{heading}`"
        yield f"{summary(command.help)} {summary(command.epilog)}".strip()
        if own := [option for option in options if uses[option] < 3]:
            yield table(["Option", "Meaning"], own)
        if shared := [f"`{re.search('--[a-z-]+', option[0])[0]}`" for option in options if uses[option] >= 3]:
            yield f"[Shared options](#shared-options): {', '.join(shared)}."
    yield "### Shared options"
    yield table(["Option", "Meaning"], [option for option, count in uses.items() if count >= 3])


def frames():
    for name, columns in FRAMES.items():
        yield f"### `ledger.{name}`"
        rows = [
            [f"`{one.name}`" + "*" * one.derived, TYPES.get(one.dtype, "time"), one.meaning]
            for one in columns
        ]
        yield table(["Column", "Type", "Meaning"], rows)


def usage(name, thing):
    """How to call it, without types. Anything but a function is only named."""
    if not inspect.isfunction(thing):
        return name
    signature = inspect.signature(thing)
    parameters = [one.replace(annotation=one.empty) for one in signature.parameters.values()]
    return name + str(inspect.Signature([one for one in parameters if one.name != "self"]))


def members(owner):
    """The public functions and properties of a module or class that have a docstring."""
    if inspect.ismodule(owner):
        names = owner.__all__
    else:
        own = [kind for kind in owner.__mro__ if kind.__module__.startswith("subagent_lab")]
        if owner is sl.Workload:  # its base class is the simulator's own
            own = [owner]
        names = dict.fromkeys(name for kind in own for name in vars(kind) if not name.startswith("_"))
    for name in names:
        member = getattr(owner, name)
        is_code = callable(member) or isinstance(member, property | cached_property)
        if is_code and member.__doc__:
            text = textwrap.indent(inspect.cleandoc(member.__doc__), "  ").lstrip()
            yield f"- `{usage(name, member)}`: {text}"


def python_names():
    public = {f"sl.{name}": getattr(sl, name) for name in sorted(sl.__all__, key=str.lower)}
    for name, thing in (public | {"Request": Request}).items():
        yield f"### class `{name}`" if inspect.isclass(thing) else f"### `{name}`"
        if inspect.isfunction(thing):
            yield f"`{usage(name, thing)}`"
        yield inspect.cleandoc(thing.__doc__)
        if inspect.ismodule(thing) or thing in WITH_MEMBERS:
            yield "\n".join(members(thing))


def page():
    parts = [
        INTRODUCTION,
        *commands(),
        "## Python",
        "These are the names in `import subagent_lab as sl`. `help(sl.NAME)` adds the types.",
        *python_names(),
        "## Policy fields",
        table(["Field", "Values"], [[f"`{name}`", field.help] for name, field in FIELDS.items()]),
        "## Columns",
        "A column with a star is worked out from the others, and is never saved. Times are UTC.",
        *frames(),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
