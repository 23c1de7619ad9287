"""The `subagent-lab` command: parse, call a public name, print."""

import io
import pkgutil
import sys
import warnings
from importlib import import_module

import typer

from .. import __doc__ as about
from ..errors import LabError
from . import commands


def build_app(wanted: str | None = None) -> typer.Typer:
    """Each module in `commands` is one command. Only the wanted one is imported, to start quickly."""
    app = typer.Typer(
        no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    app.callback(help=(about or "").splitlines()[0])(lambda: None)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [wanted] if wanted in names else names:
        app.command(name)(import_module(f"{commands.__name__}.{name}").command)
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a terminal that lacks a name's letters
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        build_app(sys.argv[1] if len(sys.argv) > 1 else None)(prog_name="subagent-lab")
    except (LabError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
