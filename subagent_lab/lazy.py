"""Names that load their module on first use."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def on_first_use(package: str, names_by_module: Mapping[str, str]) -> tuple[Callable[[str], Any], list[str]]:
    """A package's `__getattr__` and its names. A module that is listed without names is a name itself."""
    homes = {name: module for module, names in names_by_module.items() for name in names.split()}
    modules = {module.rpartition(".")[2]: module for module, names in names_by_module.items() if not names}

    def find(name: str) -> Any:
        if name in modules:
            return import_module(f".{modules[name]}", package)
        if name in homes:
            return getattr(import_module(f".{homes[name]}", package), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find, sorted([*homes, *modules])
