"""A user's own usage rows, one for each request, as a ledger."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from ...catalog import Catalog, Prices
from ...errors import LabError
from ...ledger import Ledger
from ...ledger.columns import COUNT, MAIN, NUMBER, REQUESTS, TEXT, TIME, TOKENS
from ...text.words import count_of
from .columns import FrameColumns
from .csv_file import read_csv
from .tokens import token_columns

# Besides our own name for each column.
_OTHER_NAMES = {
    "model": (
        "model_id model_version model_name gen_ai_response_model gen_ai_request_model llm_model_name "
        "request_model"
    ),
    "time": "timestamp created_at created create_time start_time start_time_unix_nano datetime date",
    "session": "session_id conversation_id thread_id trace_id context_trace_id run_id gen_ai_conversation_id",
    "agent": "agent_id agent_name",
    "message_id": "response_id gen_ai_response_id id",
    "web_searches": "server_tool_use_web_search_requests",
    "geo": "inference_geo",
    "service_tier": "service_tier_type",
}
_USUAL = {
    "service_tier": ["standard", "default", "auto"],
    "speed": ["standard"],
    "geo": ["global", "not_available"],
}
_LATEST_SECONDS = 9e9  # of Unix time, in the year 2255
_LARGEST_NUMBER = 1e9
_LARGEST_PROMPT = 2_100_000


def from_frame(frame: Any, prices: Prices = None) -> Ledger:
    """The columns have our names or a provider's. A token column that is not understood is an error."""
    frame = frame if isinstance(frame, pd.DataFrame) else _as_pandas(frame)
    columns = FrameColumns(frame)
    tokens = token_columns(columns)
    has_usage = tokens["input_tokens"].notna()
    if len(frame) and not has_usage.any():
        has = ", ".join(repr(name[:80]) for name in list(columns.given_names.values())[:5])
        raise LabError(
            f"The frame has no token counts. It needs the columns model, input_tokens and output_tokens, "
            f"and has {has or 'no values'}."
        )
    rows = pd.DataFrame(dict(_other_columns(columns)), index=has_usage.index)
    given = rows.reindex(columns=["model", "time", "cache_unknown"])
    columns.refuse(has_usage & given["model"].isna(), "the model is missing (model)")
    _refuse_sums(columns, tokens, given["model"], Catalog.of(prices))
    tokens["cache_unknown"] |= given["cache_unknown"].isin([True, "True", "true"])
    rows = _with_defaults(rows.assign(**tokens, time=pd.to_datetime(given["time"], utc=True))[has_usage])
    once = _each_once(rows)
    sessions = once.drop_duplicates("session")[["session"]].assign(client=columns.texts("client"))
    agents = once.drop_duplicates(["session", "agent"])[["session", "agent", "kind", "role"]]
    agents = agents.assign(parent=columns.texts("parent").fillna(MAIN).where(agents["agent"] != MAIN))
    notes = [
        note.format(count_of(count, "row"))
        for count, note in (
            (len(frame) - len(rows), "Skipped {} of the frame without usage."),
            (len(rows) - len(once), "Counted once: {} of the frame with the id and prompt of another."),
            (
                int(once["cache_unknown"].sum()),
                "Cache use is unknown for {} of the frame, priced as uncached.",
            ),
            (
                int(once["time"].isna().sum()),
                "No time is given for {} of the frame, priced at today's rates.",
            ),
        )
        if count
    ]
    return Ledger({"requests": once, "agents": agents, "sessions": sessions}, prices=prices, notes=notes)


def from_csv(path: Path, prices: Prices = None) -> Ledger:
    frame = read_csv(path)
    try:
        return from_frame(frame, prices)
    except LabError as error:
        raise LabError(f"{path}: {error}") from None


def _refuse_sums(columns: FrameColumns, tokens: dict[str, Any], models: Any, catalog: Catalog) -> None:
    """A day's total in one row would get the higher price of a long prompt."""
    is_sum = sum(tokens[name] for name in TOKENS[:4]) > _LARGEST_PROMPT
    for name in models[is_sum].astype(str).unique():
        if (model := catalog.find(name)) and model.long_prompt:
            problem = f"the prompt is too large for one request, and {name}'s price depends on its size"
            columns.refuse(is_sum & (models == name), f"{problem}. Give one row for each request")


def _as_pandas(frame: Any) -> pd.DataFrame:
    if not hasattr(frame, "to_pandas"):
        raise LabError(f"Give a pandas frame, not a {type(frame).__name__}.")
    return pd.DataFrame(frame.to_pandas())


def _other_columns(columns: FrameColumns) -> Iterator[tuple[str, "pd.Series[Any]"]]:
    """A column that shares one of our names can hold something else, as `prompt` and `refusal` often do."""
    for name, dtype, _, is_derived in REQUESTS:
        names = f"{name} {_OTHER_NAMES.get(name, '')}"
        if is_derived or not any(columns.each(names)):
            continue
        if name == "web_searches":  # it is billed
            values = columns.counts(names)
        elif dtype in (COUNT, NUMBER):
            values = pd.to_numeric(columns.first(names), errors="coerce")
            values = values.where(values.between(0, _LARGEST_NUMBER))
        elif dtype == TIME:
            values = _times(columns, columns.first(names))
        elif dtype == TEXT:
            values = columns.texts(names)
        else:
            values = columns.first(names)
        if name == "refusal":
            values = values.where(values.astype(str).str.fullmatch("[a-z_]+"))
        yield name, values


def _times(columns: FrameColumns, given: "pd.Series[Any]") -> "pd.Series[Any]":
    """Dates, ISO 8601 text, or Unix time in seconds or a thousandth, millionth or billionth of one."""
    if given.dtype.kind == "M":
        return pd.to_datetime(given, utc=True)
    seconds = pd.to_numeric(given, errors="coerce").astype(float)
    for _ in range(3):
        seconds = seconds.where(seconds < _LATEST_SECONDS, seconds / 1000)
    times = pd.to_datetime(
        (seconds.where(seconds.between(1e9, _LATEST_SECONDS)) * 1e6).round(), unit="us", utc=True
    )
    written = pd.to_datetime(
        given.where(seconds.isna()).astype(object), utc=True, format="ISO8601", errors="coerce"
    )
    times = times.dt.as_unit("us").fillna(written.dt.as_unit("us"))
    columns.refuse(
        given.notna() & times.isna(), "the time is not like 2027-01-31 14:00 or a Unix time", given
    )
    return times


def _with_defaults(rows: pd.DataFrame) -> pd.DataFrame:
    def fill(name: str, default: Any) -> "pd.Series[Any]":
        values = rows[name] if name in rows else pd.Series(None, rows.index, object)
        return values.astype(object).where(values.notna(), default).astype(str)

    # Without a session, the name tells this frame's rows from another's that is loaded with it.
    checksum = int(pd.util.hash_pandas_object(rows[["time", *TOKENS]]).sum()) % 16**8
    agent = fill("agent", MAIN)
    kind = fill("kind", "")
    kind = kind.where(kind.isin([MAIN, "fork", "workflow"]), agent.where(agent == MAIN, "independent"))
    purpose = fill("purpose", "")
    return rows.assign(
        session=fill("session", f"frame-{checksum:08x}"),
        agent=agent,
        kind=kind,
        role=fill("role", agent).replace("assistant", None).fillna(agent),
        purpose=purpose.where(purpose.isin(["compaction", "keep_alive", "side"]), "turn"),
        basis=fill("basis", rows["cache_unknown"].map({True: "estimated", False: "measured"})),
        message_id=fill("message_id", pd.Series(rows.index, rows.index).map(f"{checksum:08x}-{{}}".format)),
        **{name: fill(name, "").str.lower().replace(usual, "") for name, usual in _USUAL.items()},
    )


def _each_once(rows: pd.DataFrame) -> pd.DataFrame:
    """A streamed response can have several rows, of which the one with most output is final."""
    fullest = rows.sort_values("output_tokens", kind="stable")
    once = fullest.drop_duplicates(["session", "agent", "message_id", *TOKENS[:4]], keep="last")
    return once.sort_index().sort_values("time", kind="stable")
