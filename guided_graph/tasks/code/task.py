"""The `code` task."""

from functools import partial
from typing import Any, NamedTuple

from guided_graph.errors import InputError
from guided_graph.isolation.sandbox import Sandbox, require_modules
from guided_graph.isolation.suite import read_suite
from guided_graph.isolation.syntax import required_modules
from guided_graph.tasks.code.behaviour import behaviour_key, inputs_wanted
from guided_graph.tasks.code.extraction import extract_code, importable
from guided_graph.tasks.code.pairs import CallPairs, StdinPairs, parse_json, read_pairs
from guided_graph.tasks.code.question import Assignment, assignment_of
from guided_graph.tasks.task import Behaviour, Row, Task


def code_task(sandbox: Sandbox) -> Task:
    def check_gold(row: Row) -> None:
        tests = _tests_of(row)
        if isinstance(tests, _PythonTests) and read_suite(tests.source).only_compares:
            raise InputError(
                "The tests compare values but assert nothing. Put `assert` before each comparison."
            )
        sandbox.require()

    return Task(
        "code",
        extract_code,
        grade=lambda program, row: _tests_of(row).passed_by(program, sandbox),
        gold="test",
        check_gold=check_gold,
        behaviour=Behaviour(inputs_wanted, partial(behaviour_key, sandbox=sandbox)),
        free_form=lambda _: True,
    )


class _PythonTests(NamedTuple):
    source: str
    assignment: Assignment

    def passed_by(self, program: str, sandbox: Sandbox) -> bool:
        assignment = self.assignment
        return sandbox.run_tests(
            importable(program, assignment),
            self.source,
            setup=assignment.setup,
            given=assignment.given,
            entry_point=assignment.entry_point,
        ).passed


def _tests_of(row: Row) -> _PythonTests | StdinPairs | CallPairs:
    """Raises `InputError` for a form that cannot be run."""
    test, assignment = _decoded(row["test"]), assignment_of(row)
    if isinstance(test, list | tuple) and all(isinstance(line, str) for line in test):
        test = "\n".join(test)
    if not isinstance(test, str):
        return read_pairs(test, assignment)
    suite, name = read_suite(test), assignment.entry_point
    if suite.calls_check and not name:
        raise InputError("The test defines check(), but the problem has no entry_point to call it with.")
    if name in suite.defined and not suite.calls_check:
        raise InputError(f"The tests define {name} themselves, so they would never try the program's.")
    require_modules(suite.imports, "The tests")
    if assignment.given:
        require_modules(required_modules(list(assignment.stub)), "The question's code")
    return _PythonTests(test, assignment)


def _decoded(test: Any) -> Any:
    if isinstance(test, str) and test.lstrip().startswith(("{", "[")):
        try:
            return parse_json(test)
        except ValueError, RecursionError:
            pass  # Python may begin so, too.
    return test
