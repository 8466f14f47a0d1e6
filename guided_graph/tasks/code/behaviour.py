"""Group programs by what they do, on the question's examples and on inputs that the model wrote.

A crash is evidence of nothing. Programs agree only through the outputs that they did give: the same ones, on
the same inputs. So one invalid input, on which every right program raises, costs the vote nothing. But:

- A program that fails an example, does not load, or gives no output at all is out.
- One that crashes on most of the further inputs agrees with no other program, only with copies of itself.
"""

import hashlib
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from guided_graph.isolation.sandbox import LoadError, Returned, Sandbox
from guided_graph.isolation.syntax import Function
from guided_graph.records import Problem
from guided_graph.tasks.code.examples import call_examples, stdin_examples, written_stdin
from guided_graph.tasks.code.extraction import importable
from guided_graph.tasks.code.outputs import canonical_output, canonical_value, same_output, same_value
from guided_graph.tasks.code.question import Assignment, assignment_of
from guided_graph.tasks.replies import visible_text

MAX_FURTHER_INPUTS = 12
CPU_SECONDS = 1
"""For each input. They are small, and a program that loops pays this for every one."""


class _Trial(NamedTuple):
    """What the two forms of question differ in."""

    expected: Sequence[tuple[Any, ...]]
    """For each input, the results that are right. Empty for a further input."""
    run: Callable[[str], Iterable[Any]]
    """A program's result on each input, or None."""
    matches: Callable[[Any, Any], bool]
    canonical: Callable[[Any], str]


def inputs_wanted(problem: Problem) -> str | None:
    """The name of the prompt that asks the model for further inputs; None if none could be used."""
    assignment = assignment_of(problem)
    if assignment.form == "stdin":
        return "test_stdin"
    return "test_calls" if _function_name(assignment) else None


def behaviour_key(problem: Problem, written: str, sandbox: Sandbox) -> Callable[[str], Hashable | None]:
    """A function from a program to the key that it votes with, or to None if it is out.

    `written` is the model's reply to the prompt that `inputs_wanted` names. With nothing to run a program on,
    its key stands for its syntax tree.
    """
    assignment = assignment_of(problem)
    question, written = problem["question"].replace("\r\n", "\n"), visible_text(written)
    if assignment.form == "stdin":
        trial = _stdin_trial(question, written, sandbox)
    else:
        trial = _call_trial(question, written, assignment, sandbox)
    return lambda program: _key(program, trial)


def _key(program: str, trial: _Trial) -> str | None:
    outputs: list[str | None] = []
    try:
        for result, expected in zip(trial.run(program), trial.expected, strict=True):
            if expected and (result is None or not any(trial.matches(result, it) for it in expected)):
                return None
            outputs.append(None if result is None else trial.canonical(result))
    except LoadError, RecursionError:
        return None
    if outputs and not any(outputs):
        return None
    further = [output for output, expected in zip(outputs, trial.expected, strict=True) if not expected]
    if not outputs or 2 * further.count(None) > len(further):
        return _digest("text", program)
    return _digest("outputs", further)  # Those of the examples are right, and so alike.


def _digest(kind: str, content: object) -> str:
    return f"{kind}:{hashlib.sha256(ascii(content).encode()).hexdigest()[:24]}"


def _function_name(assignment: Assignment) -> str | None:
    """Calling a class would show nothing of what its methods do."""
    return assignment.entry_point if isinstance(assignment.begun, Function | None) else None


def _call_trial(question: str, written: str, assignment: Assignment, sandbox: Sandbox) -> _Trial:
    name = _function_name(assignment)
    stated, offered = (
        [it for it in call_examples(text, name) if assignment.takes(len(it.call.args), set(it.call.kwargs))]
        if name
        else []
        for text in (question, written)
    )
    examples = [it for it in stated if it.results]
    # What the model says that a call returns is only its opinion.
    further = _new([it.call for it in (*offered, *stated)], [it.call for it in examples])
    calls = [*(it.call for it in examples), *further]

    def run(program: str) -> Iterable[Returned | None]:
        program = importable(program, assignment)
        return sandbox.run_calls(program, name, calls, setup=assignment.setup, seconds=CPU_SECONDS)

    return _Trial([*(it.results for it in examples), *[()] * len(further)], run, _shows, canonical_value)


def _shows(result: Returned, expected: Any) -> bool:
    """An example of a function that returns nothing shows what it prints, or what becomes of an argument."""
    if same_value(result.value, expected):
        return True
    if result.effects is None:
        return False
    arguments, _, printed = result.effects
    changed = (it for it in arguments if isinstance(it, list | dict | set))
    return any(same_value(it, expected) for it in changed) or (
        bool(printed) and printed.strip() == str(expected)
    )


def _stdin_trial(question: str, written: str, sandbox: Sandbox) -> _Trial:
    examples = stdin_examples(question)
    inputs = [it.stdin for it in examples]
    further = _new(written_stdin(written), inputs)

    def run(program: str) -> Iterable[str | None]:
        for stdin in (*inputs, *further):
            printed = sandbox.run_script(program, stdin, seconds=CPU_SECONDS)
            yield printed if printed and printed.strip() else None

    return _Trial(
        [*(it.results for it in examples), *[()] * len(further)], run, same_output, canonical_output
    )


def _new(inputs: list[Any], known: list[Any]) -> list[Any]:
    distinct = {canonical_value(it): it for it in inputs}
    met = set(map(canonical_value, known))
    return [it for key, it in distinct.items() if key not in met][:MAX_FURTHER_INPUTS]
