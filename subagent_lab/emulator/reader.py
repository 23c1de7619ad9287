"""`script="reader"`: a stand-in model for any task, which reads what each subtask names."""

import json
import re
from collections.abc import Iterator
from itertools import chain, zip_longest

from .. import tags
from .reply import Answer, Call
from .request import Request, Result
from .routine import Routine, listed, unless_known

MAX_FILES = 20  # for one subtask
MAX_LINES = 500  # of one file
FILES_AT_A_TIME = 4
REMEMBERED_TOP_NAMES = 200

_ROOT = "."
_NAME = re.compile(r"""`([^`\n]+)`|"([^"\n]+)"|([\w./*@+-]+)""")
_PATH_LIKE = re.compile(r"/|\.[A-Za-z]\w*$")


class Reader(Routine):
    assumes = (
        "The script has each agent list the folder and read the README, then look up and read the files and "
        f"folders that its subtask names ({MAX_FILES} files of {MAX_LINES} lines at most, {FILES_AT_A_TIME} "
        "a turn), skipping what is already in its context; it changes nothing, so a check of the work will "
        "fail."
    )

    def steps(self, request: Request) -> Iterator[Answer]:
        kind, text = request.assignment
        if kind == tags.CONCLUDE:
            notes = self.notes(request)
            read = [name for name, note in notes.items() if note.startswith("read ")]
            yield f"Nothing was changed. Among the files read:\n{listed(notes, read[:MAX_FILES]) or 'none'}"
        yield from unless_known(request, [Call("LS", path=_ROOT)])
        top = self._found(request, _ROOT)
        yield from self._read(request, [name for name in top if is_readme(name)][:1])
        if kind == tags.BEARINGS:
            yield "I have the layout of the folder."

        patterns = _patterns(text, top)
        yield from unless_known(request, [Call("Glob", pattern=pattern) for pattern in patterns])
        # In turns, so that one large folder does not crowd out the other names.
        in_turns = chain.from_iterable(zip_longest(*(self._found(request, pattern) for pattern in patterns)))
        paths = [path for path in dict.fromkeys(in_turns) if path][:MAX_FILES]
        yield from self._read(request, paths)
        if not paths:
            yield "This names no file or folder that I could find, so I read none."
        found = listed(self.notes(request), paths)
        yield f"I opened {len(paths)} file(s), and changed and verified nothing.\n{found}"

    def note(self, result: Result) -> str:
        if result.name not in ("LS", "Glob"):
            return super().note(result)
        lines = [] if result.is_error else result.text.splitlines()
        names = [line for line in lines if not re.fullmatch(r"No files match\.|[(\[].*\.[)\]]", line)]
        if result.name == "Glob":
            return json.dumps(names[:MAX_FILES])
        names.sort(key=lambda name: (not is_readme(name), not name.endswith("/")))
        return json.dumps(names[:REMEMBERED_TOP_NAMES])

    def _found(self, request: Request, subject: str) -> list[str]:
        note = self.notes(request).get(subject, "")
        return list(json.loads(note)) if note.startswith("[") else []

    def _read(self, request: Request, paths: list[str]) -> Iterator[Answer]:
        calls = [Call("Read", file_path=path, limit=MAX_LINES) for path in paths]
        return unless_known(request, calls, at_a_time=FILES_AT_A_TIME)


def is_readme(name: str) -> bool:
    return "/" not in name and name.lower().partition(".")[0] == "readme"


def _patterns(text: str, top: list[str]) -> list[str]:
    """A Glob pattern for each word that looks like a path or names something at the top of the folder."""
    patterns = []
    for match in _NAME.finditer(text.replace("\\", "/")):
        word = re.sub(r":\d.*", "", match[match.lastindex or 0]).rstrip(".")
        name = word.removeprefix("./").strip("/")
        if re.search(r"\w", name) and (_PATH_LIKE.search(word) or name in top or f"{name}/" in top):
            name = re.sub(r"[\[\]{},]", "?", name)
            at_top = name.partition("/")[0] in [entry.rstrip("/") for entry in top]
            patterns.append(f"{'' if at_top else '**/'}{{{name},{name}/**}}")
    return list(dict.fromkeys(patterns))[:MAX_FILES]
