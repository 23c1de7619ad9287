"""`report`: from anything with a bill to a file."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...errors import LabError
from ...history.load import load
from ...inputs import switch
from ...paths import PathLike, typed_path, unused_path

if TYPE_CHECKING:
    from ...catalog import Prices
    from ...ledger.days import Moment, Zone
    from ...ledger.selection import Choice

DEFAULT_PATH = Path("subagent-lab-report.html")
HTML, MARKDOWN = (".html", ".htm"), (".md", ".markdown")


def report(
    x: Any = None,
    output: PathLike | None = None,
    *,
    anonymize: bool = False,
    labels: bool = False,
    title: str | None = None,
    since: "Moment" = None,
    until: "Moment" = None,
    tz: "Zone" = None,
    prices: "Prices" = None,
    client: "Choice" = None,
    cache: bool = True,
    **filters: "Choice",
) -> Path:
    """Write the report of a history, a run or an experiment, and return its path.

    `x` is a Ledger, a Run, a Comparison, a saved experiment's folder, or anything that `load` takes;
    without it, your own history. `output` ends in .html or .md. `anonymize` replaces project, branch, person
    and agent names by numbers, and `labels` adds your titles, prompts, paths and commands. `since`, `until`
    and the filters of `Ledger.select` choose part of a history. `client` and `cache` are as for `load`.

    Markdown's pictures go in NAME_files/ beside it, and replace only the pictures of the report before. They
    use Matplotlib's own font, which lacks Chinese, Japanese and some other scripts. A table shows its eight
    most expensive rows (16 dates), and the others as one. An experiment lists up to 30 tasks, and draws the
    contexts of up to four arms.
    """
    path, labels = _target(output), switch(labels, "labels")
    if anonymize and labels:
        raise LabError("Choose one of anonymize and labels: labels quote your prompts, paths and commands.")
    is_loaded = hasattr(x, "ledger") or (hasattr(x, "tables") and not client)
    source = x if is_loaded else _read(x, prices, client=client, cache=cache)
    # After the read, which imports pandas while other processes work.
    from .composing import compose
    from .saving import save_html, save_markdown

    chosen = {"since": since, "until": until, **filters}
    document = compose(
        source,
        {name: value for name, value in chosen.items() if value is not None},
        anonymous=anonymize,
        labels=labels,
        title=title,
        tz=tz,
        prices=prices if source is x else None,
    )
    (save_html if path.suffix.lower() in HTML else save_markdown)(document, path)
    return path


def _target(output: PathLike | None) -> Path:
    """Only a file that the user named is ever replaced."""
    if output is None:
        return unused_path(DEFAULT_PATH)
    path = typed_path(output)
    if path.is_dir():
        raise LabError(f"{path} is a folder. Give the name of a file.")
    if path.suffix.lower() not in HTML + MARKDOWN:
        raise LabError(f"A report's name ends in .html or .md, not {path.name!r}. For a PDF, print the HTML.")
    return path


def _read(source: Any, prices: "Prices", **options: Any) -> Any:
    paths = source if isinstance(source, list | tuple) else [source]
    for path in paths:
        # The first test lets a history's files be read while pandas is imported.
        if isinstance(path, str | os.PathLike) and (typed_path(path) / "runs").is_dir():
            from ...experiments import Comparison, is_store

            if is_store(path) and len(paths) > 1:
                raise LabError(f"{path} is a saved experiment, which needs a report of its own.")
            if is_store(path):
                return Comparison.open(path, prices=prices)
    return load(source, prices=prices, **options)
