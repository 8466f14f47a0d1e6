"""A task: how its answers are found and compared. The graph and the graders use the same objects."""

from collections.abc import Callable
from dataclasses import dataclass

from guided_graph.answers import symbolic
from guided_graph.answers.choice_extraction import extract_choice
from guided_graph.answers.code_extraction import extract_code
from guided_graph.answers.general_extraction import extract_general, plain_words
from guided_graph.answers.math_equality import cheaply_equal, math_equal, needs_algebra, rough_key
from guided_graph.answers.math_extraction import extract_math
from guided_graph.errors import InputError
from guided_graph.records import Candidate, Problem


@dataclass(frozen=True)
class Task:
    extract: Callable[[str, Problem], str | None]
    key: Callable[[str], str] = str
    """Answers with different keys differ."""
    confirm: Callable[[str, str], bool] = lambda first, second: True
    """Whether two answers with the same key are equal."""
    free_form: bool = False
    """Right answers rarely have the same text, so a vote says little."""
    needs_algebra: Callable[[str], bool] = lambda answer: False

    def candidate(self, problem: Problem, concept: str | None, text: str, finish_reason: str) -> Candidate:
        answer = self.extract(text, problem) if finish_reason == "stop" else None
        if answer is not None and self.needs_algebra(answer):
            symbolic.warm_up()  # It takes a second to start, which can pass while sampling goes on.
        return Candidate(text=text, concept=concept, answer=answer, finish_reason=finish_reason)


TASKS: dict[str, Task] = {
    "math": Task(
        lambda reply, _: extract_math(reply),
        key=rough_key,
        confirm=lambda a, b: cheaply_equal(b, a) or math_equal(a, b),
        needs_algebra=needs_algebra,
    ),
    "choice": Task(lambda reply, problem: extract_choice(reply, problem.get("options"))),
    "code": Task(
        lambda reply, problem: extract_code(reply, problem["question"], problem.get("entry_point")),
        free_form=True,
    ),
    "general": Task(lambda reply, _: extract_general(reply), key=plain_words, free_form=True),
}


def task_named(name: str) -> Task:
    if name not in TASKS:
        raise InputError(f"There is no task named {name!r}. The tasks are: {', '.join(TASKS)}.")
    return TASKS[name]
