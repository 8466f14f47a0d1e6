"""Load a program as a module."""

import contextlib
import random
import sys
from collections.abc import Iterable
from types import ModuleType
from typing import Any

MODULE = "solution"
"""The name under which tests may import the program, and its file name in tracebacks."""


def new_module(name: str) -> ModuleType:
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = f"{name}.py"
    return module


def prepare(setup: Iterable[str]) -> dict[str, Any]:
    """The program's namespace. A question may quote code that does not run, so `setup` may fail in part."""
    namespace = vars(new_module(MODULE))
    for statement in ("from typing import *", *setup):
        with contextlib.suppress(Exception):
            exec(compile(statement, "question", "exec"), namespace)
    return namespace


def execute(program: str, namespace: dict[str, Any]) -> None:
    random.seed(0)
    exec(compile(program, MODULE, "exec"), namespace)


def find_function(namespace: dict[str, Any], name: str) -> Any:
    """The program's own function of that name, or else that method of a new instance of its class."""
    if name in namespace and getattr(namespace[name], "__module__", None) != "typing":
        return namespace[name]
    owners = [it for it in namespace.values() if isinstance(it, type) and it.__module__ == MODULE]
    for owner in reversed(owners):
        if hasattr(owner, name):
            return getattr(owner(), name)
    raise NameError(f"the program does not define {name}")
