"""Figures and names as a reader sees them."""

import math
import re
from collections import Counter
from collections.abc import Iterable

from ..ledger import Ledger
from ..units import format_usd
from .style import short

NAME_WIDTH = 80
_ANONYMOUS_MARK = re.compile(r"^(project|person)-[0-9a-f]{8}(?=-\d+$)")
_PATH = re.compile(r"[/\\~]|\.\.?[/\\]|[A-Za-z]:[/\\]")


def percent(share: float) -> str:
    if not math.isfinite(share):
        return ""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def whole(count: float) -> str:
    return f"{count:,.0f}"


def signed(dollars: float) -> str:
    return "" if math.isnan(dollars) else ("+" if dollars > 1e-9 else "") + format_usd(dollars)


def between(low: str, high: str) -> str:
    return f"{low} to {high}" if low != high else ""


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def short_sentences(verdict: str) -> str:
    """A study's verdict is one line of clauses. On a page, each reads better as a sentence."""
    return ". ".join(map(capital, verdict.split("; ")))


def last_folder(path: str) -> str:
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def distinct(names: Iterable[str], unnamed: str) -> list[str]:
    """Names cut to length. Those that then look alike are numbered."""
    seen: Counter[str] = Counter()
    labels = []
    for name in names:
        label = short(_ANONYMOUS_MARK.sub(r"\1", name), NAME_WIDTH) or unnamed
        seen[label] += 1
        labels.append(label if seen[label] == 1 else f"{label} ({seen[label]})")
    return labels


def path_models(ledger: Ledger) -> list[str]:
    """A local server may name its model by the file that holds it."""
    names = ledger.book.requests["model"].unique().tolist()
    return sorted(filter(_PATH.match, names), key=len, reverse=True)
