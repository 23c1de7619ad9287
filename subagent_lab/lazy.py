"""Names that load their module on first use."""

import ast
from collections.abc import Callable
from importlib import import_module
from typing import Any


def on_first_use(package: str, file: str) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """A package's `__getattr__`, `__dir__` and `__all__`, from the `__init__.pyi` that editors also read."""
    with open(f"{file}i", "rb") as stub:  # noqa: PTH123 (workers start sooner without pathlib)
        imports = [node for node in ast.parse(stub.read()).body if isinstance(node, ast.ImportFrom)]
    homes = {alias.name: node.module or "" for node in imports for alias in node.names}

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        if not homes[name]:
            return import_module(f"{package}.{name}")
        return getattr(__import__(f"{package}.{homes[name]}", fromlist=[name]), name)

    return find, lambda: sorted(homes), sorted(homes)
