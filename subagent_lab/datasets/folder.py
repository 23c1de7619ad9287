"""Where the files that ship with the lab are."""

from pathlib import Path


def bundled_folder(name: str) -> Path:
    """A top-level folder of the project. It is inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "bundled" / name if (package / "bundled").is_dir() else package.parent / name


DATASETS = bundled_folder("datasets")


def task_files(name: str) -> dict[str, str]:
    """The text of each file of a bundled task, by its path. An installer may have added bytecode."""
    folder = DATASETS / "tasks" / name
    paths = (path for path in folder.rglob("*") if path.suffix in (".py", ".md", ".log"))
    return dict(sorted((path.relative_to(folder).as_posix(), path.read_text("utf-8")) for path in paths))
