"""The tags round the lab's own messages to a model. The runtime writes them and scripts read them."""

ORIENTATION = "bearings"  # the subtasks come later: look round, and stop
SUBTASK = "subtask"  # what this agent is to do now
CONCLUDE = "conclude"  # the subtasks are done: give the final answer
REPORT = "report"  # a child's closing message
REMINDER = "reminder"  # a child ended without a report
SUMMARIZE = "summarize"  # the compaction call
SUMMARY = "summary"  # what stands in for the history afterwards


def wrap_in_tag(tag: str, text: str) -> str:
    return f"<{tag}>\n{text}\n</{tag}>"


def text_in_tag(tag: str, block: str) -> str | None:
    """The text inside a block that `wrap_in_tag` made, or None for any other block."""
    opening, closing = f"<{tag}>\n", f"\n</{tag}>"
    return (
        block[len(opening) : -len(closing)] if block.startswith(opening) and block.endswith(closing) else None
    )
