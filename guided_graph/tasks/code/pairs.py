"""Tests that are inputs with their outputs. The outputs never enter the sandbox."""

import json
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from guided_graph.errors import InputError
from guided_graph.isolation.inside.values import Opaque
from guided_graph.isolation.sandbox import Call, LoadError, Sandbox
from guided_graph.tasks.code.extraction import importable
from guided_graph.tasks.code.outputs import same_output, same_value
from guided_graph.tasks.code.question import Assignment

CPU_SECONDS = 4
"""For each pair, as in APPS."""


class StdinPairs(NamedTuple):
    pairs: list[tuple[str, str]]

    def passed_by(self, program: str, sandbox: Sandbox) -> bool:
        for stdin, expected in self.pairs:
            printed = sandbox.run_script(program, stdin, seconds=CPU_SECONDS)
            if printed is None or not same_output(printed, expected):
                return False
        return True


class CallPairs(NamedTuple):
    assignment: Assignment
    function: str
    calls: list[Call]
    outputs: list[Any]

    def passed_by(self, program: str, sandbox: Sandbox) -> bool:
        # APPS wraps each output of some problems in a list, and does not say which problems those are.
        readings = [self.outputs]
        if all(isinstance(output, list) and len(output) == 1 for output in self.outputs):
            readings.append([output[0] for output in self.outputs])
        program, setup = importable(program, self.assignment), self.assignment.setup
        results = sandbox.run_calls(program, self.function, self.calls, setup=setup, seconds=CPU_SECONDS)
        try:
            for index, result in enumerate(results):
                readings = [it for it in readings if result and _same_json(result.value, it[index])]
                if not readings:
                    return False
        except LoadError:
            return False
        return True


def parse_json(text: str) -> Any:
    """APPS has integers with more digits than `int` will read."""
    return json.loads(text, parse_int=lambda digits: int(digits if len(digits) < 600 else Decimal(digits)))


def read_pairs(test: Any, assignment: Assignment) -> StdinPairs | CallPairs:
    """From APPS's `{"inputs", "outputs", "fn_name"}`, or from a list of `{"input", "output"}`."""
    inputs, outputs = _columns(test)
    function = test.get("fn_name") if isinstance(test, Mapping) else None
    if function:
        return _call_pairs(inputs, outputs, str(function), assignment)
    may_be_calls = assignment.entry_point and not all(isinstance(given, str) for given in inputs)
    if assignment.form != "function" and not may_be_calls:
        return StdinPairs(
            [(_text(given), _text(wanted)) for given, wanted in zip(inputs, outputs, strict=True)]
        )
    if not assignment.entry_point or any(isinstance(given, str) for given in inputs):
        raise InputError(
            "The question asks for a function, but its tests do not say how to call one. Set entry_point "
            "and give each input as a list of arguments, or say in the question that it reads standard input."
        )
    return _call_pairs(inputs, outputs, assignment.entry_point, assignment)


def _columns(test: Any) -> tuple[Sequence[Any], Sequence[Any]]:
    try:
        if isinstance(test, Mapping) and "input" not in test:
            inputs, outputs = test["inputs"], test["outputs"]
        else:
            pairs = [test] if isinstance(test, Mapping) else test
            inputs, outputs = [it["input"] for it in pairs], [it["output"] for it in pairs]
    except KeyError, TypeError:
        raise InputError(
            'A test is Python code, a list of assert statements, a list of {"input", "output"} pairs, '
            f'or {{"inputs": [...], "outputs": [...]}}. This {type(test).__name__} is none of them.'
        ) from None
    if not isinstance(inputs, list | tuple) or not isinstance(outputs, list | tuple):
        raise InputError("The test's inputs and outputs must be lists.")
    if not inputs or len(inputs) != len(outputs):
        raise InputError(
            f"The test has {len(inputs)} inputs and {len(outputs)} outputs, so it cannot be run."
        )
    return inputs, outputs


def _text(value: Any) -> str:
    """A list holds lines."""
    lines = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(line, str | int | float) for line in lines):
        raise InputError("The test's pairs are not text for standard input. For a function, set entry_point.")
    return "\n".join(map(str, lines)).replace("\r\n", "\n")


def _call_pairs(
    inputs: Sequence[Any], outputs: Sequence[Any], name: str, assignment: Assignment
) -> CallPairs:
    arguments = [given if isinstance(given, list | tuple) else [given] for given in inputs]
    if name == assignment.entry_point and not any(assignment.takes(len(it), set()) for it in arguments):
        raise InputError(
            f"The test's inputs do not fit the parameters of {name}. Each is a list of arguments."
        )
    calls = [Call([_with_integer_keys(it) for it in args], {}) for args in arguments]
    return CallPairs(assignment, name, calls, list(outputs))


def _with_integer_keys(argument: Any) -> Any:
    """JSON turned them into text. APPS's own grader turns them back, too."""
    if isinstance(argument, dict) and all(re.fullmatch(r"0|-?[1-9]\d{0,18}", str(key)) for key in argument):
        return {int(key): value for key, value in argument.items()}
    return argument


def _same_json(value: Any, expected: Any) -> bool:
    try:
        return same_value(_as_json(value), _as_json(expected))
    except RecursionError:
        return False


def _as_json(value: Any) -> Any:
    """JSON has no tuples, and only text as keys."""
    if isinstance(value, list | tuple) and not isinstance(value, Opaque):
        return [_as_json(item) for item in value]
    if isinstance(value, dict):
        return {str(Decimal(key)) if type(key) is int else key: _as_json(it) for key, it in value.items()}
    return value
