"""Figures and names as a reader sees them."""

import math
import re
from collections import Counter
from collections.abc import Iterable

NAME_WIDTH = 80
# Any comma but one that separates thousands, as in 150,000.
LIST_COMMA = re.compile(r"(?<!\d),|(?<=\d{4}),|,(?!\d{3}(?!\d))")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_ANONYMOUS_MARK = re.compile(r"^(project|person)-[0-9a-f]{8}(?=-\d+$)")


def percent(share: float) -> str:
    if not math.isfinite(share):
        return ""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def whole(count: float) -> str:
    return f"{count:,.0f}"


def format_signed(dollars: float) -> str:
    return "" if math.isnan(dollars) else ("+" if dollars > 1e-9 else "") + format_usd(dollars)


def between(low: str, high: str) -> str:
    return f"{low} to {high}" if low != high else ""


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def join_text(*sentences: str) -> str:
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


def format_tokens(count: float) -> str:
    if abs(count) >= 999_500:
        return f"{count / 1e6:,.2f}".rstrip("0").rstrip(".") + "M"
    return f"{count / 1e3:.3g}k" if abs(count) >= 1_000 else f"{count:.0f}"


def format_usd(dollars: float) -> str:
    """Cents from a dollar up, and enough digits below it that a cost never reads as zero."""
    if math.isnan(dollars):
        return "unpriced"
    size = abs(dollars)
    digits = 2 if size >= 1 or size < 1e-9 else max(4, 1 - math.floor(math.log10(size)))
    return f"{'-' if dollars < -1e-9 else ''}${size:,.{digits}f}"


def format_usd_column(amounts: Iterable[float], *, cents: bool = False) -> list[str]:
    """With one number of decimals, so that they line up: cents, unless all are small."""
    amounts = list(amounts)
    sizes = [abs(dollars) for dollars in amounts if 1e-9 < abs(dollars) < math.inf] or [1]
    cents = cents or max(sizes) >= 10 or min(sizes) >= 1
    digits = 2 if cents else max(4, 1 - math.floor(math.log10(max(sizes))))

    def cell(dollars: float) -> str:
        if math.isnan(dollars):
            return "unpriced"
        sign = "-" if dollars < -1e-9 else ""
        if abs(dollars) > 1e-9 and not round(dollars, digits):
            return f"{'>-' if sign else '<'}${10**-digits:.{digits}f}"
        return f"{sign}${abs(dollars):,.{digits}f}"

    return [cell(dollars) for dollars in amounts]


def format_usd_ranges(lows: Iterable[float], highs: Iterable[float], *, cents: bool = False) -> list[str]:
    cells = format_usd_column([*lows, *highs], cents=cents)
    return list(map(between, cells[: len(cells) // 2], cells[len(cells) // 2 :]))


def short(name: object, width: int = 36) -> str:
    """A name on one line. A long one loses its middle, since names often differ only at the end."""
    line = " ".join("".join(c if c.isprintable() else " " for c in str(name)).split())
    return line if len(line) <= width else f"{line[: width // 2]}…{line[width // 2 - width + 1 :]}"


def without_controls(text: str) -> str:
    """A user's or a model's words must not drive the terminal."""
    return _CONTROL.sub(" ", text)


def short_id(session: str) -> str:
    """The start of a long id, which `select` accepts. Some begin with a time, so it takes two groups."""
    return session[:13] if re.match(r"[0-9a-f]{8}-", session) else short(session)


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def list_of(names: Iterable[object], word: str = "and", most: int | None = None) -> str:
    """As in "a, b and c". Past `most` names, the last ones are only counted."""
    shown = [quoted_name(name) for name in names]
    if most and len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1} more"]
    return f" {word} ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def quoted_name(label: object) -> str:
    """A comma of its own, unless within a number, would read as the end of the name."""
    return f'"{label}"' if LIST_COMMA.search(str(label)) else str(label)
