"""Package exports that load on first use, so that `--help` and grading do not pay for LangGraph."""

from collections.abc import Callable
from importlib import import_module


def lazy_exports(package: str, modules: dict[str, list[str]]) -> tuple[list[str], Callable[[str], object]]:
    """Return `__all__` and `__getattr__` for a package, given the names that each submodule holds."""
    homes = {name: module for module, names in modules.items() for name in names}

    def load(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{homes[name]}"), name)

    return sorted(homes), load
