"""Run a compiled test suite on a program. `isolation.suite` has put calls to `TestRun` into its code."""

import base64
import builtins
import inspect
import marshal
import os
import sys
import traceback
import unittest
from annotationlib import Format
from collections import deque
from collections.abc import Callable, Coroutine
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from .programs import MODULE, execute, find_function, new_module, prepare

_SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes})
# Tests often count on the reference solution to import these. Another right program need not.
_OFTEN_FORGOTTEN = frozenset(
    {"collections", "itertools", "math", "pytest", "random", "re", "sys", "unittest"}
)
_REFLECTION = frozenset({"eval", "exec", "globals"})
_PYTEST_OPTIONS = (
    "-x -c /dev/null --rootdir=. --basetemp=tmp --noconftest --assert=plain --capture=sys --tb=no "
    "-p no:cacheprovider -p no:faulthandler"
).split()


class TestRun:
    """`run` returns only if some check ran and none failed."""

    def __init__(self, job: dict[str, Any], restart_clock: Callable[[], None]) -> None:
        self._job = job
        self._restart_clock = restart_clock
        self._checks = 0
        self._failures: list[str] = []
        self._unittest_results: dict[str, unittest.TestResult] = {}
        self._program: dict[str, Any] = {}

    def run(self) -> None:
        job, run_code = self._job, exec
        code = marshal.loads(base64.b64decode(job["code"]))
        real_builtins = dict(vars(builtins))
        self._restart_clock()
        inherited = self._load_program(real_builtins)
        namespace = vars(new_module("__main__"))
        namespace |= {name: import_module(name) for name in _OFTEN_FORGOTTEN.intersection(job["names"])}
        namespace |= inherited | {"__builtins__": real_builtins, "__run__": self}
        self._watch_runners()
        try:
            run_code(code, namespace)
        except SystemExit as stop:
            if stop.code or _came_from_program(stop):
                raise
        if job["calls_check"]:
            _finish(namespace["check"](find_function(self._program, job["entry_point"])))
        for name in job["uncalled"]:
            _finish(namespace[name]())
        own = {
            name: value
            for name, value in namespace.items()
            if not name.startswith("__") and name not in job["called"] and value is not inherited.get(name)
        }
        (self._run_pytest if "pytest" in job["imports"] else self._run_unittest)(own)
        for result in self._unittest_results.values():
            if not result.wasSuccessful() or (result.skipped and not job["may_skip"]):
                self._failures += [text for _, text in result.failures + result.errors] or ["no result"]
        if self._failures:
            raise AssertionError(self._failures[0].strip().rpartition("\n")[2])
        if not self._checks:
            raise AssertionError("no check ran")

    def checked(self) -> None:
        """The time limit is for each check, so that a long suite needs no other."""
        self._checks += 1
        self._restart_clock()

    def caught(self, around_check: bool) -> None:
        """Tests that catch a failure, only to print or count it, have still seen one."""
        error = sys.exception()
        if error and (around_check or (isinstance(error, AssertionError) and not _came_from_program(error))):
            self._failures.append(repr(error))

    def compared(self, value: Any) -> Any:
        if type(value) not in _SCALARS and _holds_wildcard(value):
            self._failures.append("the result equals everything")
        return value

    def defined(self, cls: type) -> None:
        """The program may build the tests' own classes, such as the nodes of a list."""
        self._program.setdefault(cls.__name__, cls)

    def _load_program(self, real_builtins: dict[str, Any]) -> dict[str, Any]:
        """What the tests see of it. Built-ins and the question's own helpers stay as they were."""
        job = self._job
        program = self._program = prepare(job["setup"])
        before = dict(program)
        execute(job["program"], program)
        names, entry_point = job["names"], job["entry_point"]
        if not _REFLECTION.isdisjoint(names):
            names = [*names, *program]
        seen = {name: program[name] for name in names if name in program and not name.startswith("__")}
        if entry_point and "candidate" in names and "candidate" not in program:
            seen["candidate"] = find_function(program, entry_point)
        written = _written(program, before)
        tried = seen.keys() & {*written, "candidate", *([entry_point] if entry_point in program else [])}
        if not tried and not job["calls_check"] and MODULE not in job["imports"]:
            raise NameError("the tests use nothing that the program defines")
        subjects = {entry_point} if entry_point in program else (tried - real_builtins.keys() or tried)
        seen = {name: it for name, it in seen.items() if name in subjects or name not in real_builtins}
        return seen | {name: before[name] for name in job["given"] if name in seen and name in before}

    def _watch_runners(self) -> None:
        """Tests may start a runner themselves, and then ignore what it found."""
        start_test = unittest.TestResult.startTest

        def record(result: unittest.TestResult, test: unittest.TestCase) -> None:
            self._unittest_results[test.id()] = result
            start_test(result, test)

        unittest.TestResult.startTest = record  # type: ignore[method-assign, assignment]
        if "pytest" in self._job["imports"]:
            import pytest

            self._pytest_main, pytest.main = pytest.main, lambda *_, **__: 0

    def _run_unittest(self, own: dict[str, Any]) -> None:
        loader, waiting = unittest.TestLoader(), unittest.TestSuite()
        for name, value in own.items():
            if isinstance(value, type) and issubclass(value, unittest.TestCase):
                for test in loader.loadTestsFromTestCase(value):
                    if isinstance(test, unittest.TestCase) and test.id() not in self._unittest_results:
                        waiting.addTest(test)
            elif name.startswith("test") and inspect.isfunction(value):
                _finish(value())
        result = self._unittest_results[""] = unittest.TestResult()
        result.failfast = True
        waiting.run(result)

    def _run_pytest(self, own: dict[str, Any]) -> None:
        """pytest imports the file by name, and so finds the module that has already run."""
        path = Path("test_suite.py").absolute()
        path.touch()
        module = sys.modules[path.stem] = ModuleType(path.stem)
        vars(module).update(own, __file__=str(path))
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        plugin = _PytestPlugin(self._failures, may_skip=self._job["may_skip"])
        status = self._pytest_main([*_PYTEST_OPTIONS, str(path)], [plugin])
        if status not in (0, 5):  # 5: nothing to collect, as when the checks stand at the top level.
            self._failures.append(f"pytest ended with status {status}")


class _PytestPlugin:
    def __init__(self, failures: list[str], *, may_skip: bool) -> None:
        self._failures = failures
        self._may_skip = may_skip

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed or (report.skipped and not self._may_skip):
            self._failures.append(f"{report.nodeid} {report.outcome}")

    def pytest_pyfunc_call(self, pyfuncitem: Any) -> bool | None:
        if not inspect.iscoroutinefunction(test := pyfuncitem.obj):
            return None
        wanted = inspect.signature(test, annotation_format=Format.STRING).parameters
        _finish(test(**{name: value for name, value in pyfuncitem.funcargs.items() if name in wanted}))
        return True


def _written(program: dict[str, Any], before: dict[str, Any]) -> set[str]:
    """The program's own functions and classes; if it has none, its values."""

    def is_imported(name: str, value: Any) -> bool:
        home = sys.modules.get(getattr(value, "__module__", None) or "")
        return inspect.ismodule(value) or (
            getattr(home, name, None) is value and home is not sys.modules[MODULE]
        )

    own = {name for name, it in program.items() if it is not before.get(name) and not is_imported(name, it)}
    return {name for name in own if callable(program[name])} or own


def _finish(outcome: object) -> None:
    if isinstance(outcome, Coroutine):
        import asyncio

        outcome = asyncio.run(outcome)
    if outcome is False:
        raise AssertionError("a test returned False")


def _came_from_program(error: BaseException) -> bool:
    return any(frame.f_code.co_filename == MODULE for frame, _ in traceback.walk_tb(error.__traceback__))


def _holds_wildcard(value: Any) -> bool:
    """Whether it is, or holds at any depth, something that claims to equal an object it has never met."""
    waiting, met = [value], set()
    while waiting:
        item = waiting.pop()
        if id(item) in met:
            continue
        met.add(id(item))
        if _equals_a_stranger(item):
            return True
        if isinstance(item, list | tuple | set | frozenset | deque | dict):
            parts = [*item, *item.values()] if isinstance(item, dict) else item
            if not _SCALARS.issuperset(map(type, parts)):
                waiting += parts
    return False


def _equals_a_stranger(item: Any) -> bool:
    if type(item).__module__ == "numpy":  # It would compare each element, slowly.
        return False
    try:
        return bool(item == object())
    except Exception:
        return False
