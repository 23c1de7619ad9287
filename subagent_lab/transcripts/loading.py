"""`load`: from paths to one ledger."""

from importlib import import_module
from typing import TYPE_CHECKING

from .reading import read
from .sources import Source, Sources

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from ..catalog import Prices
    from ..ledger import Ledger


def load(
    source: Source = None,
    *,
    prices: "Prices" = None,
    executor: "Executor | None" = None,
    progress: bool = True,
) -> "Ledger":
    """Claude Code history as a ledger. Nothing is written to it, and no request is counted twice.

    `source` is a config folder, a projects folder, a project, a session file, an archive or a saved ledger;
    a list of these; or a map from person to any of them. Without it, your own history is read.
    With an `executor`, its workers read the files, which they must see under the same paths.
    """
    sources = Sources(source)
    if not (sources.transcripts or sources.archives or sources.ledgers):
        raise sources.nothing_found()
    # Importing pandas takes as long as reading a gigabyte, so the helpers start first.
    scanned = read(
        sources.transcripts,
        executor=executor,
        progress=progress,
        meanwhile=lambda: import_module(".history", __package__),
    )
    from ..catalog import Catalog
    from .facts import Facts
    from .history import ledger_of

    return ledger_of(Facts(scanned), Catalog.of(prices), sources.skipped)
