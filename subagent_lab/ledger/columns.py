"""Every column of every frame, declared once.

A run, a reader or a simulation records most columns. Those marked `derived` are worked out from the recorded
ones, and are never saved. The manual's column reference is generated from this file.
"""

from typing import NamedTuple

MAIN = "main"  # the `agent` and `role` of a main agent

TEXT, COUNT, NUMBER, FLAG, TIME = "str", "int64", "float64", "bool", "datetime64[us, UTC]"


class Column(NamedTuple):
    name: str
    dtype: str
    meaning: str
    derived: bool = False


def _derived_column(name: str, dtype: str, meaning: str) -> Column:
    return Column(name, dtype, meaning, derived=True)


_SESSION = Column("session", TEXT, "Id of the session or run")
_AGENT = (_SESSION, Column("agent", TEXT, "Id of the agent within its session; `main` for the main agent"))
_WHO = (
    Column("kind", TEXT, "`main`, `fork`, `independent` or `workflow`"),
    Column("role", TEXT, "Name of the agent definition, such as `Explore`"),
)
_WHERE = (
    Column("person", TEXT, "Whose history it is"),
    Column("project", TEXT, "Working folder; in a run, the task's name"),
    Column("branch", TEXT, "Git branch"),
)
_PROMPT = Column("prompt", COUNT, "Which of the session's user prompts it serves, from 1; 0 if none is known")
_PATH = Column("path_hash", TEXT, "Hash of the file's path, where there is one")
_TOKENS = (
    Column("input_tokens", COUNT, "Prompt tokens that were neither read from the cache nor written to it"),
    Column("cache_write_5m_tokens", COUNT, "Prompt tokens written to the five-minute cache"),
    Column("cache_write_1h_tokens", COUNT, "Prompt tokens written to the one-hour cache"),
    Column("cache_read_tokens", COUNT, "Prompt tokens read from the cache, as the response reported"),
    Column("output_tokens", COUNT, "Output tokens, thinking included"),
)
_PRICING = (
    Column("speed", TEXT, "`fast` in fast mode"),
    Column("geo", TEXT, "`us` or `regional` if the request was kept to a region, which costs more"),
    Column("service_tier", TEXT, "Service tier, where it is not the standard one; `batch` halves the price"),
    Column("prices_on", TIME, "Date of the prices used; empty for the request's own date"),
)
_TOTALS = (
    _derived_column("requests", COUNT, "Number of billed requests"),
    _derived_column("unpriced_requests", COUNT, "Number of requests to a model that has no price"),
    _derived_column("peak_context_tokens", COUNT, "Size of the largest prompt"),
    _derived_column("cost_usd", NUMBER, "Cost of the priced requests; empty if none has a price"),
)

REQUESTS = (
    *_AGENT,
    *_WHO,
    _PROMPT,
    Column("purpose", TEXT, "`turn` (the work), `compaction`, `keep_alive` or `side` (a background call)"),
    Column("time", TIME, "When it was sent; in a history, when its response was first logged"),
    Column("model", TEXT, "Model that answered, under its catalog id"),
    *_TOKENS,
    _derived_column("context_tokens", COUNT, "The whole prompt: input, writes and reads"),
    _derived_column("cost_usd", NUMBER, "Whole cost of the request; empty for a model without a price"),
    _derived_column("input_usd", NUMBER, "Cost of uncached input"),
    _derived_column("cache_write_usd", NUMBER, "Cost of cache writes"),
    _derived_column("cache_read_usd", NUMBER, "Cost of cache reads"),
    _derived_column("output_usd", NUMBER, "Cost of output"),
    _derived_column("web_search_usd", NUMBER, "Cost of web searches"),
    Column(
        "basis", TEXT, "`measured`, `emulated` or `simulated`; `estimated` if part of the usage is unknown"
    ),
    Column("message_id", TEXT, "Id of the response, or a made-up id if it has none"),
    Column("request_id", TEXT, "The API's request id"),
    Column("seconds", NUMBER, "From sending to the end of the response, where known"),
    Column("stop_reason", TEXT, "Why the response ended"),
    Column("placeholder", FLAG, "True if the log has only an early output count, not the final one"),
    Column("thinking_tokens", NUMBER, "The part of the output that is thinking, where the response says"),
    Column("text_tokens", COUNT, "Estimated part of the output that is text"),
    Column("call_tokens", COUNT, "Estimated part of the output that is tool calls"),
    Column("estimated_output_tokens", COUNT, "Estimate of the final output, where `placeholder` is true"),
    Column("cache_unknown", FLAG, "True if the log does not say what was cached, so all is priced as input"),
    Column("web_searches", COUNT, "Web searches run by the API"),
    Column("refusal", TEXT, "Category of a refusal before any output; most of these are not billed"),
    Column("miss_diagnosis", TEXT, "The API's own reason for a cache miss"),
    *_PRICING,
    *_WHERE,
    _derived_column("client", TEXT, "Program that sent it, such as `claude-code`"),
    Column("system_tokens", NUMBER, "Estimated tokens of system prompt in the context (runs only)"),
    Column("tools_tokens", NUMBER, "Estimated tokens of tool definitions (runs only)"),
    Column("history_tokens", NUMBER, "Estimated tokens of prompts and replies (runs only)"),
    Column("tool_result_tokens", NUMBER, "Estimated tokens of tool results (runs only)"),
    Column("summary_tokens", NUMBER, "Estimated tokens of a compaction's summary (runs only)"),
    Column("subtask_role", TEXT, "Role of the subtask, if it was done inline or by a fork (runs only)"),
    Column("subtask_model", TEXT, "Model of that subtask as an independent agent; empty for the main model"),
)

AGENTS = (
    *_AGENT,
    Column("parent", TEXT, "Agent that started it; missing for a main agent"),
    *_WHO,
    _PROMPT,
    Column("model_asked", TEXT, "Model that its parent asked for"),
    _derived_column("model", TEXT, "Model of its last request of work"),
    Column("model_reason", TEXT, "Why it got that model"),
    Column(
        "status", TEXT, "How it ended, such as `completed`, `failed`, `stopped`, `max_turns` or `cut_off`"
    ),
    Column("started", TIME, "When it started"),
    Column("ended", TIME, "When it ended"),
    _derived_column("seconds", NUMBER, "Time from its start to its end"),
    *_TOTALS,
    _derived_column("unlogged_usd", NUMBER, "Estimated cost that the logs lack, on top of `cost_usd`"),
    Column("transcript_missing", FLAG, "True if only its parent's log shows it, so `cost_usd` is empty"),
    _derived_column("first_cached_share", NUMBER, "Share of its first prompt that was read from the cache"),
    Column("brief_tokens", NUMBER, "Estimated size of what it was told to do"),
    Column("report_tokens", NUMBER, "Estimated size of its report"),
    Column("background", FLAG, "True if its parent kept working while it ran"),
    Column("spawned_by", TEXT, "`message_id` of the parent's last request before it started"),
    Column("reported", TIME, "When its report reached its parent"),
    Column("compact_window", NUMBER, "Context size, in tokens, at which it compacts, where known"),
)

SESSIONS = (
    _SESSION,
    *_WHERE,
    Column("client", TEXT, "Program that ran the agents, such as `claude-code` or `lab`"),
    Column("client_version", TEXT, "Version of that client"),
    Column("policy", TEXT, "Label of the policy of a run or simulation"),
    _derived_column("started", TIME, "When its first agent started"),
    _derived_column("ended", TIME, "When its last agent ended"),
    _derived_column("seconds", NUMBER, "Elapsed time"),
    _derived_column("agent_minutes", NUMBER, "Sum of the time that each agent ran"),
    _derived_column("subagents", COUNT, "Number of subagent runs"),
    *_TOTALS,
)

COMPACTIONS = (
    *_AGENT,
    Column("time", TIME, "When the conversation was replaced by a summary"),
    Column("trigger", TEXT, "`auto`, `manual` or `too_long`"),
    Column("before_tokens", COUNT, "Size of the context before it"),
    Column("after_tokens", NUMBER, "Size of the next prompt, if there was one"),
    Column("summary_tokens", NUMBER, "Size of the summary"),
    Column("message_id", TEXT, "Id of the summarising request, where it was logged"),
    _derived_column("cost_usd", NUMBER, "Cost of the summarising request; empty where it was not logged"),
)

TOOLS = (
    *_AGENT,
    Column("time", TIME, "When the result came"),
    Column("message_id", TEXT, "Id of the request whose response called the tool"),
    Column("name", TEXT, "Name of the tool"),
    Column("result_tokens", COUNT, "Estimated size of the result"),
    Column("call_tokens", COUNT, "Estimated size of the call's arguments"),
    _PATH,
    Column("command_hash", TEXT, "Hash of the command, search pattern or address, where there is one"),
    Column("is_error", FLAG, "True if the tool failed or was refused"),
    _derived_column("carried_requests", COUNT, "Number of later requests whose prompt held the result"),
    _derived_column("cost_usd", NUMBER, "Estimated cost of the result in all those prompts"),
)

PROMPTS = (
    *_AGENT,
    Column("prompt", COUNT, "Its number in the session, from 1"),
    Column("time", TIME, "When the user sent it"),
    Column("tokens", COUNT, "Estimated size of its text"),
    Column("prompt_id", TEXT, "Its id in the log, by which its text can be found again"),
    _derived_column("requests", COUNT, "Number of requests that served it, those of subagents included"),
    _derived_column("cost_usd", NUMBER, "Cost of those requests"),
)

INPUTS = (
    *_AGENT,
    Column("time", TIME, "When it entered the context"),
    Column("source", TEXT, "`instructions`, `injected` (by the client), `summary`, or `event` (no text)"),
    Column("what", TEXT, "What it is, such as `skill listing` or `effort change`"),
    Column("tokens", COUNT, "Estimated size"),
    _PATH,
)

RETRIES = (
    *_AGENT,
    Column("time", TIME, "When the attempt failed"),
    Column("attempt", COUNT, "Which attempt it was, from 1"),
    Column("error", TEXT, "Kind of failure, such as `overloaded_error`"),
    Column("http_status", COUNT, "Status of the response; 0 without one"),
    Column("delay_seconds", NUMBER, "Wait before the next attempt; empty if there was none"),
)

MISSES = (
    *_AGENT,
    Column("time", TIME, "Time of the request that missed"),
    Column("message_id", TEXT, "Id of that request"),
    Column("model", TEXT, "Model of that request"),
    Column("cause", TEXT, "Why the cache was missed, such as `expired`"),
    Column("trigger", TEXT, "What came just before it, such as `client upgrade`; blank if nothing shows"),
    Column("diagnosis", TEXT, "The API's own reason, where it was logged"),
    Column("idle_seconds", NUMBER, "Time since the request that last used these cached tokens"),
    Column("tokens", COUNT, "Tokens that were paid for again instead of being read"),
    _derived_column("lost_usd", NUMBER, "Their cost, less what reading them would have cost"),
)

UNLOGGED = (
    *_AGENT,
    Column("time", TIME, "When it was spent"),
    Column("message_id", TEXT, "Id of the logged request that it belongs to or follows"),
    Column("reason", TEXT, "What the log lacks, such as `compaction` or `missing_transcript`"),
    Column("model", TEXT, "Model at whose prices it is estimated"),
    *_TOKENS,
    *_PRICING,
    Column("low_factor", NUMBER, "The low estimate as a multiple of `cost_usd`"),
    Column("high_factor", NUMBER, "The high estimate as a multiple of `cost_usd`"),
    _derived_column("tokens", COUNT, "Sum of its tokens"),
    _derived_column("cost_usd", NUMBER, "Estimated cost"),
    _derived_column("low_usd", NUMBER, "Low end of the estimate"),
    _derived_column("high_usd", NUMBER, "High end of the estimate"),
)

# In the order in which they lie in a prompt. The last two are no part of it.
CONTEXT_PARTS = (
    "system and tools",
    "instructions",
    "summary",
    "injected text",
    "user text",
    "thinking",
    "replies",
    "tool calls",
    "tool results",
    "other",
    "cache miss",
    "side calls",
)
PROFILE = (
    _SESSION,
    Column("prompt", COUNT, "The user prompt during which it entered the context, from 1; 0 if unknown"),
    Column("agent", TEXT, "Agent whose requests paid for it"),
    Column("part", TEXT, "What it is, such as `system and tools`, `tool results` or `cache miss`"),
    Column("tool", TEXT, "Name of the tool, for its calls and results"),
    Column("target", TEXT, "`file:` or `command:` and a hash, or fixed words such as `skill listing`"),
    Column("tokens", COUNT, "Estimated tokens that it added to the context"),
    Column("carried_usd", NUMBER, "The part of `cost_usd` that later requests paid for holding it"),
    Column("cost_usd", NUMBER, "Estimated cost of generating it, sending it and carrying it"),
)

FRAMES: dict[str, tuple[Column, ...]] = {
    "requests": REQUESTS,
    "agents": AGENTS,
    "sessions": SESSIONS,
    "compactions": COMPACTIONS,
    "tools": TOOLS,
    "prompts": PROMPTS,
    "inputs": INPUTS,
    "retries": RETRIES,
    "misses": MISSES,
    "unlogged": UNLOGGED,
}
RECORDED = tuple(name for name in FRAMES if name != "misses")  # misses are found from the requests
TOKENS = tuple(column.name for column in _TOKENS)
PARTS = ("input_usd", "cache_write_usd", "cache_read_usd", "output_usd", "web_search_usd")
AGENT_KEY = ["session", "agent"]
