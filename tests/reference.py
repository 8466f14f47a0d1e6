"""Write docs/reference.md from the public names' signatures and docstrings."""

import inspect
from importlib import import_module
from typing import is_typeddict

from pydantic import BaseModel

from tests.support import ROOT

PAGE = ROOT / "docs" / "reference.md"
PACKAGES = ["guided_graph", "guided_graph.evaluation", "guided_graph.training"]


def page():
    parts = [
        "# Reference",
        "The public names. `python -m tests.reference` writes this page from their docstrings.",
    ]
    for package in map(import_module, PACKAGES):
        parts.append(f"## `{package.__name__}`")
        for name in sorted(package.__all__, key=str.lower):
            thing = getattr(package, name)
            assert thing.__doc__, f"{name} has no docstring"
            parts += [f"### `{name}`", _outline(name, thing), inspect.cleandoc(thing.__doc__)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _outline(name, thing):
    if is_typeddict(thing):
        return "Keys: " + ", ".join(f"`{key}`" for key in thing.__annotations__) + "."
    if isinstance(thing, type) and issubclass(thing, BaseException):
        return "Derives from " + " and ".join(f"`{base.__name__}`" for base in thing.__bases__) + "."
    if isinstance(thing, type) and issubclass(thing, BaseModel) and "__init__" not in vars(thing):
        return "\n".join(f"- `{key}`: {field.description}" for key, field in thing.model_fields.items())
    signature = inspect.signature(thing.__init__ if isinstance(thing, type) else thing)
    parameters = [
        it.replace(
            annotation=it.empty,
            default=_Shown(it.default) if callable(it.default) and it.default is not it.empty else it.default,
        )
        for it in signature.parameters.values()
        if it.name != "self" and not it.name.startswith("_")
    ]
    return f"`{name}{inspect.Signature(parameters)}`"


class _Shown:
    """A default that is a function, without its address."""

    def __init__(self, function):
        self._name = function.__name__

    def __repr__(self):
        return self._name if self._name.isidentifier() else "..."


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
