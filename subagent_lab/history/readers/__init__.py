"""One reader for each log format.

Finding the logs must be quick, so a `reader.py` imports the code that decodes them only when it reads one.
"""

from ..reader import Reader
from .claude_code.reader import ClaudeCodeReader
from .codex.reader import CodexReader
from .gemini.reader import GeminiReader
from .opencode.reader import OpenCodeReader
from .otel.reader import OpenTelemetryReader
from .pi.reader import PiReader

# A file goes to the first that recognises it. Claude Code's transcripts have no header, so it comes last.
READERS: list[type[Reader]] = [
    CodexReader,
    OpenCodeReader,
    PiReader,
    GeminiReader,
    OpenTelemetryReader,
    ClaudeCodeReader,
]
