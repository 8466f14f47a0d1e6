"""HumanEval+ and MBPP+ (Liu et al., EvalPlus) ship inputs and a reference solution in place of tests."""

import ast
import json
from typing import Any

from guided_graph.errors import InputError
from guided_graph.evaluation.data.cells import Cells, as_structure
from guided_graph.evaluation.data.programs import parse

COLUMNS = ("base_input", "plus_input")
# The MBPP+ functions whose results EvalPlus compares as sets.
_UNORDERED = (
    "similar_elements find_char_long common_in_nested_lists extract_singly larg_nnum intersection_array "
    "find_dissimilar Diff"
).split()

# Run logs hold this text, so a run cannot resume across a change to it.
_TEST = """\
def agrees_with_reference(candidate, name, reference, inputs, example, atol, unordered):
    import json, math, re
    from builtins import abs, all, isinstance, len, list, max, min, set, sum, tuple, type, zip

    def restored(value, like):
        if isinstance(value, str) and isinstance(like, (int, float, complex)):
            try:
                return complex(value) if "j" in value else float(value)
            except ValueError:
                return value
        if isinstance(value, dict) and isinstance(like, dict) and like:
            return {key: restored(part, next(iter(like.values()))) for key, part in value.items()}
        if not isinstance(value, list) or not isinstance(like, (list, tuple, set, dict)):
            return value
        nested = [part for part in like if isinstance(part, (list, tuple, set, dict))]
        inner = nested[0] if nested else like if isinstance(like, tuple) else None
        parts = [restored(part, inner) if isinstance(part, (list, dict)) else part for part in value]
        return (set(parts) if parts else {}) if isinstance(like, (set, dict)) else type(like)(parts)

    def close(got, wanted):
        if isinstance(wanted, (list, tuple)):
            return type(got) is type(wanted) and len(got) == len(wanted) and all(map(close, got, wanted))
        if isinstance(wanted, (float, complex)) and isinstance(got, (int, float, complex)):
            return got == wanted or abs(got - wanted) <= (atol or 1e-6) + 1e-7 * abs(wanted)
        return got == wanted

    def arguments(text):
        values = json.loads(text)
        return [restored(*pair) for pair in zip(values, example)] + values[len(example):]

    scope = {"__name__": "reference"}
    exec(reference, scope)
    compared = 0
    for text in inputs:
        try:
            wanted = scope[name](*arguments(text))
        except Exception:
            continue
        got = candidate(*arguments(text))
        if name == "find_zero":
            residue = sum(factor * math.pow(got, power) for power, factor in enumerate(arguments(text)[0]))
            assert got == wanted or abs(residue) <= atol, text[:200]
        elif isinstance(wanted, re.Match) or (wanted is None and "re." in reference):
            assert bool(got) == bool(wanted), text[:200]
        elif unordered:
            assert set(got) == set(wanted), text[:200]
        else:
            assert got == wanted or close(got, wanted), text[:200]
        compared += 1
    assert compared, "the reference solution ran on no input"

"""


def differential_test(cells: Cells, question: str, entry_point: str | None) -> str:
    """Python that holds the solution to the reference's results, on the base and the plus inputs."""
    solution = cells.get("canonical_solution")
    if not isinstance(solution, str) or not entry_point or not entry_point.isidentifier():
        raise InputError("base_input and plus_input need a canonical_solution and an entry_point")
    reference = next((it for it in (question + solution, solution) if parse(it)), None)
    if reference is None:
        raise InputError("the canonical_solution is not Python")
    inputs = [it for column in COLUMNS for it in as_structure(cells.get(column)) or []]
    if not inputs or not all(isinstance(it, list) for it in inputs):
        raise InputError("base_input and plus_input must be lists of argument lists")
    atol = as_structure(f"[{cells.get('atol') or 0}]")[0]
    if not isinstance(atol, int | float):
        raise InputError("atol must be a number")
    example = _example_arguments(cells.get("assertion") or question, entry_point)
    values = (entry_point, reference, list(map(json.dumps, inputs)))
    return (
        f"{_TEST}agrees_with_reference({entry_point}, {', '.join(map(repr, values))}, "
        f"{example}, {atol!r}, {entry_point in _UNORDERED})\n"
    )


def _example_arguments(assertions: Any, entry_point: str) -> str:
    """JSON has lost MBPP+'s tuples, sets and complex numbers. A call in its asserts shows where they were."""
    lines = [line for line in str(assertions).splitlines() if line.startswith("assert")]
    for tree in filter(None, map(parse, lines)):
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == entry_point:
                return f"[{', '.join(map(_literal, node.args))}]"
    return "[]"


def _literal(node: ast.expr) -> str:
    try:
        ast.literal_eval(node)
    except ValueError, TypeError:
        return "None"
    return ast.unparse(node)
