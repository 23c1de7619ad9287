"""The Python environment that a setup installs into, and the light copy of it that each run gets."""

import os
import site
import sys
import venv
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

NAME = ".setup-venv"  # it lies beside the folder that it serves
PROGRAMS = "Scripts" if os.name == "nt" else "bin"
MAX_SCRIPT_BYTES = 1_000_000

_SCRIPT = """#!/usr/bin/env python
import pkgutil, sys
sys.exit(pkgutil.resolve_name({!r})())
"""
# Otherwise the lab's own copy of a package would be found before one that is installed for editing.
_EDITABLE_FIRST = 'import sys; sys.meta_path.sort(key=lambda finder: "editable" not in repr(finder).lower())'


def create(folder: Path) -> None:
    """An environment that can use the lab's packages, such as pytest, and cannot change them."""
    venv.create(folder, symlinks=os.name != "nt", with_pip=find_spec("pip") is None)
    known = [*site.getsitepackages(), site.getusersitepackages()]
    lines = [f"import site; site.addsitedir({path!a})" for path in known if path in sys.path]
    (_packages(folder) / "zzz-lab.pth").write_text("\n".join([_EDITABLE_FIRST, *lines, ""]), encoding="ascii")
    # The lab's own `pip` and `pytest` would run in the lab's environment.
    scripts = {point.name: f"{point.module}:{point.attr}" for point in entry_points(group="console_scripts")}
    if "pip" in scripts:
        scripts |= dict.fromkeys(("pip3", f"pip3.{sys.version_info.minor}"), scripts["pip"])
    taken = {path.name.removesuffix(".exe") for path in (folder / PROGRAMS).iterdir()}
    for name in scripts.keys() - taken:
        (folder / PROGRAMS / name).write_text(_SCRIPT.format(scripts[name]), encoding="utf-8", newline="\n")
        (folder / PROGRAMS / name).chmod(0o755)


def relocate(name: str, old_top: Path, new_top: Path) -> None:
    """Make the environment `name` under `new_top`, sharing the packages of the one under `old_top`.

    What was installed for editing is then imported from under `new_top`, and what is added stays there.
    """
    old, new = old_top / name, new_top / name
    packages = _packages(old)
    for folder in (packages, old / PROGRAMS):
        (new / folder.relative_to(old)).mkdir(parents=True)
    (new / packages.relative_to(old) / "000-setup.pth").write_bytes(os.fsencode(f"{packages}\n"))
    pointers = [*packages.glob("*.pth"), *packages.glob("*.egg-link"), *packages.glob("*editable*.py")]
    for path in [*old.iterdir(), *(old / PROGRAMS).iterdir(), *pointers]:
        target = new / path.relative_to(old)
        if path.is_symlink():
            target.symlink_to(path.readlink())
        elif path.is_file() and path.stat().st_size > MAX_SCRIPT_BYTES:
            link = target.hardlink_to if os.name == "nt" else target.symlink_to
            link(path)
        elif path.is_file():
            content = path.read_bytes()
            if b"\0" not in content or path.suffix == ".exe":  # a Windows launcher holds its Python's path
                for spell in (str, lambda top: repr(str(top))[1:-1]):
                    content = content.replace(os.fsencode(spell(old_top)), os.fsencode(spell(new_top)))
            target.write_bytes(content)
            target.chmod(path.stat().st_mode)


def _packages(folder: Path) -> Path:
    return next(folder.glob("lib/*/site-packages"), folder / "Lib" / "site-packages")
