"""The lab's own record of what the user has enabled and disabled. Neither tool's files are touched."""

from pathlib import Path

import msgspec

from ..errors import LabError
from ..files import atomic_write, read_text

EVERYWHERE = "*"

# Project folder or "*", then "agent" or "profile", then lower-case name.
_Switches = dict[str, dict[str, dict[str, bool]]]


def switches_file() -> Path:
    return Path.home() / ".subagent-lab" / "switches.json"


def _read() -> _Switches:
    path = switches_file()
    try:
        return msgspec.json.decode(read_text(path), type=_Switches) if path.exists() else {}
    except msgspec.DecodeError as error:
        raise LabError(f"{path} is damaged ({error}). Mend or delete it.") from None


def switches_for(root: Path | None) -> dict[tuple[str, str], bool]:
    """Whether each (kind, name) was switched on or off. The project's own entry wins."""
    switches = _read()
    return {
        (kind, name): is_on
        for place in (EVERYWHERE, str(root))
        for kind, names in switches.get(place, {}).items()
        for name, is_on in names.items()
    }


def set_switches(kind: str, name: str, by_place: dict[str, bool | None]) -> None:
    """None removes an entry."""
    from filelock import FileLock  # slow to import, and only writers need it

    path = switches_file()
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        switches = _read()
        for place, is_on in by_place.items():
            if is_on is None:
                switches.get(place, {}).get(kind, {}).pop(name.lower(), None)
            else:
                switches.setdefault(place, {}).setdefault(kind, {})[name.lower()] = is_on
        with atomic_write(path) as scratch:
            scratch.write_bytes(msgspec.json.format(msgspec.json.encode(switches)))
