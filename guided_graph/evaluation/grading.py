"""Is a reply right? The extractors and comparisons are the ones that voting uses."""

import re
from collections.abc import Mapping
from string import ascii_uppercase
from typing import Any

from guided_graph.answers.code_extraction import find_entry_point, stub_of
from guided_graph.answers.general_extraction import plain_words
from guided_graph.answers.math_equality import math_equal
from guided_graph.errors import InputError
from guided_graph.isolation.sandbox import run_tests
from guided_graph.method.tasks import task_named
from guided_graph.records import Problem

Row = Mapping[str, Any]


def grade(task: str, response: str, problem: Row, *, unsafe_no_sandbox: bool = False) -> bool:
    """Whether `response` answers `problem`, a mapping with a data set row's fields.

    Raises `GradingError` if the grader itself fails, and `InputError` if there is nothing to grade against.
    """
    shown = Problem(
        question=problem.get("question") or "",
        options=problem.get("options"),
        entry_point=problem.get("entry_point"),
    )
    return grade_answer(
        task, task_named(task).extract(response, shown), problem, unsafe_no_sandbox=unsafe_no_sandbox
    )


def grade_answer(task: str, answer: str | None, problem: Row, *, unsafe_no_sandbox: bool = False) -> bool:
    """Like `grade`, for an answer that is already extracted."""
    if not has_gold(task, problem):
        raise InputError(f"The problem has no {'test' if task == 'code' else 'answer'} to grade against.")
    if answer is None:
        return False
    if task == "code":
        return _passes(answer, problem, unsafe_no_sandbox)
    if task == "choice":
        return answer == gold_letter(_gold(problem), problem.get("options"))
    if task == "math":
        tolerance = tolerances(problem.get("tolerance", problem.get("error")))
        return math_equal(answer, gold_text(_gold(problem)), unit=problem.get("unit"), tolerance=tolerance)
    return plain_words(answer) == plain_words(gold_text(_gold(problem)))


def has_gold(task: str, problem: Row) -> bool:
    return (_test(problem) if task == "code" else _gold(problem)) not in (None, "", [])


def gold_text(gold: object) -> str:
    """A list holds the parts of one answer. GSM8K's gold follows "####" or "A:"."""
    parts = gold if isinstance(gold, list | tuple) else [gold]
    return ", ".join(re.split(r"####|\nA: ", str(part))[-1].strip() for part in parts)


def gold_letter(gold: object, options: list[str] | None) -> str:
    """The gold option's letter, from a letter, the option's text, or an index from 0."""
    letters = ascii_uppercase[: len(options or ascii_uppercase)]
    text = str(gold).strip()
    if (letter := text.strip("().").upper()) in list(letters):
        return letter
    matches = [
        letters[i] for i, option in enumerate(options or []) if option.strip().casefold() == text.casefold()
    ]
    if isinstance(gold, int) and 0 <= gold < len(letters):
        return letters[gold]
    if not matches:
        raise InputError(f"The answer {text!r} is neither an option's letter nor its text.")
    return matches[0]


def tolerances(value: object) -> list[float]:
    """One number, a list, or OlympiadBench's "1e-1,,5": an empty place means exact."""
    if value is None or value == "":
        return []
    try:
        numbers = [
            float(part or 0) for part in (value if isinstance(value, list | tuple) else str(value).split(","))
        ]
    except ValueError:
        numbers = [-1]
    if not all(0 <= number < float("inf") for number in numbers):
        raise InputError(f"The tolerance {value!r} is not a number from 0 up.")
    return numbers


def _gold(problem: Row) -> Any:
    return problem.get("answer", problem.get("final_answer"))


def _test(problem: Row) -> Any:
    return problem.get("test") or problem.get("test_case")


def _passes(program: str, problem: Row, unsafe_no_sandbox: bool) -> bool:
    question = problem.get("question") or ""
    entry_point = problem.get("entry_point") or find_entry_point(question)
    tests = _test(problem)
    if re.search(r"^def check\(", tests, re.M) and not re.search(r"^check\(", tests, re.M):
        if not entry_point:
            raise InputError("The test defines check(), but the problem has no entry_point to call it with.")
        tests += f"\n\ncheck({entry_point})\n"
    # Tests written for pytest only define functions, and would pass without running.
    for name in re.findall(r"^def (test\w*)\(\)", tests, re.M):
        tests += f"\n{name}()\n"
    return run_tests(
        program, tests, setup=stub_of(question), entry_point=entry_point, unsafe_no_sandbox=unsafe_no_sandbox
    ).passed
