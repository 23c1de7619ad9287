"""The `subagent-lab` command: parse, call a public name, print."""

import atexit
import gc
import io
import os
import sys
import warnings
from importlib import import_module

import click

from .. import __doc__ as about
from .. import __version__
from ..errors import LabError
from . import commands


class _Commands(click.Group):
    """Each module in `commands` is one command. Only the wanted one is imported, to start quickly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        files = os.listdir(commands.__path__[0])  # noqa: PTH208 (--version needs no pathlib)
        return sorted(
            name.removesuffix(".py") for name in files if name.endswith(".py") and name[0] not in "._"
        )

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{commands.__name__}.{cmd_name}").command
        return command


app = click.version_option(__version__)(_Commands(help=(about or "").partition("\n")[0]))


def main() -> None:
    # A command makes little garbage, and looking for it slows imports and the exit by a tenth or more.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a terminal that lacks a name's letters
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app(prog_name="subagent-lab", max_content_width=100)
    except (LabError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
