"""`script="reader"`: a stand-in model for any task, which reads what each subtask names."""

import json
import re
from collections.abc import Generator, Iterator
from itertools import chain, zip_longest

from ... import prompt_tags
from ..reply import Answer, Call
from ..request import Request, Result
from .routine import Routine, format_notes, unless_known

MAX_FILES = 20  # for one subtask
MAX_LINES = 500  # of one file
FILES_AT_A_TIME = 4
MAX_NAMES = 200  # kept of a listing, and taken from a subtask

_NAME = re.compile(r"""`([^`\n]+)`|"([^"\n]+)"|([\w./*@+-]+)""")
_PATH_LIKE = re.compile(r"/|\.[A-Za-z]\w*$")
_REMARK = re.compile(r"No files match\.|[(\[].*\.[)\]]")  # a tool's own words among the names


class Reader(Routine):
    assumes = (
        "The script has each agent list the folder and read the README, then the files and folders that its "
        f"prompt or subtask names ({MAX_FILES} files of {MAX_LINES} lines at most, {FILES_AT_A_TIME} a "
        "turn), skipping what is already in its context; it changes nothing, so a check passes only if "
        "it would without the work."
    )

    def steps(self, request: Request) -> Iterator[Answer]:
        kind, text = request.assignment
        if kind == prompt_tags.CONCLUDE:
            notes = self.notes(request)
            read = [name for name, note in notes.items() if note.startswith("read ")]
            files = format_notes(notes, read[:MAX_FILES]) or "none"
            yield f"Nothing was changed. Among the files read:\n{files}"

        # An agent's file may withhold LS, Glob or both, and the agent then makes do with what it has.
        listing = yield from self._search(request, [Call("LS", path=".")])
        top = listing or (yield from self._search(request, [Call("Glob", pattern="./*")])) or ["README.md"]
        yield from self._read(request, [name for name in top if is_readme(name)][:1])
        top = [name.rstrip("/") for name in top]
        # In the orientation phase, the main agent reads what the task itself names.
        words = _words(request.messages[0]["content"][0]["text"] if kind == prompt_tags.ORIENTATION else text)
        names = [word.strip("/") for word in words if _PATH_LIKE.search(word) or word in top][:MAX_FILES]
        patterns = [_pattern(name, top) for name in names]
        if listing is None:  # so any plain word may be a folder
            plain = [word for word in words if re.fullmatch(r"[\w-]+", word)]
            patterns.append("{" + ",".join(plain) + "}/**/*")
        found = yield from self._search(request, [Call("Glob", pattern=pattern) for pattern in patterns])
        paths = (names if found is None else found)[:MAX_FILES]
        yield from self._read(request, paths)
        if kind == prompt_tags.ORIENTATION:
            yield "I have the layout of the folder."
        if not paths:
            yield "This names no file or folder that I could find, so I read none."
        notes_on_them = format_notes(self.notes(request), paths)
        yield f"I opened {len(paths)} file(s), and changed and verified nothing.\n{notes_on_them}"

    def reply(self, request: Request, message: str) -> Answer:
        """A message is one more prompt, so it reads what the message names."""
        return next(self.steps(request))

    def note(self, result: Result) -> str:
        if result.name not in ("LS", "Glob") or result.is_error:
            return super().note(result)
        names = [line for line in result.text.splitlines() if not _REMARK.fullmatch(line)]
        names.sort(key=lambda name: (not is_readme(name), not name.endswith("/")))
        return f"found {json.dumps(names[: MAX_NAMES if result.name == 'LS' else MAX_FILES])}"

    def _search(self, request: Request, calls: list[Call]) -> Generator[Answer, None, list[str] | None]:
        """The names that the calls find, or None if the agent may not make them."""
        yield from unless_known(request, [call for call in calls if call.name in request.tools])
        notes = self.notes(request)
        outcomes = [notes.get(call.target, "").partition(" ") for call in calls]
        finds = [json.loads(names) for verb, _, names in outcomes if verb == "found"]
        # In turns, so that one large folder does not crowd out the other names.
        in_turns = dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*finds))))
        return list(in_turns) if finds else None

    def _read(self, request: Request, paths: list[str]) -> Iterator[Answer]:
        calls = [Call("Read", file_path=path, limit=MAX_LINES) for path in paths if "Read" in request.tools]
        return unless_known(request, calls, at_a_time=FILES_AT_A_TIME)


def is_readme(name: str) -> bool:
    return "/" not in name and name.lower().partition(".")[0] == "readme"


def _words(text: str) -> list[str]:
    """Words and quoted phrases, without line numbers and full stops. Those like paths come first."""
    typed = (match[match.lastindex or 0] for match in _NAME.finditer(text.replace("\\", "/")))
    words = dict.fromkeys(re.sub(r":\d.*", "", word).rstrip(".").removeprefix("./") for word in typed)
    named = [word for word in words if re.search(r"\w", word)]
    return sorted(named, key=lambda word: not _PATH_LIKE.search(word))[:MAX_NAMES]


def _pattern(name: str, top: list[str]) -> str:
    """Matches the file, or all under the folder: at the top if it is known to be there, else at any depth."""
    literal = re.sub(r"[\[\]{},]", "?", name)
    return f"{'' if name.partition('/')[0] in top else '**/'}{{{literal},{literal}/**/*}}"
