"""Feed a data set's unfinished questions to a graph, and log each as it ends."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast

from guided_graph.errors import SETUP_FAULTS, FaultKind, InputError, NoSandboxError, SamplingError
from guided_graph.evaluation.data.columns import Item
from guided_graph.evaluation.run.grader import Grader
from guided_graph.evaluation.run.grading import problem_in
from guided_graph.evaluation.run.progress import Meter, sample_into
from guided_graph.evaluation.run.runlog import Record, RunLog, RunWriter
from guided_graph.graph.blueprint import Blueprint
from guided_graph.graph.workarounds import Graph
from guided_graph.models.loop import run_sync
from guided_graph.records import Result, Usage, sum_tokens
from guided_graph.tasks.task import Task

MAX_FAILURES_IN_A_ROW = 8
MAX_FIRST_QUESTIONS_CUT_OFF = 4
QUESTIONS_OF_A_TRIAL_RUN = 8


@dataclass
class Runner:
    graph: Graph
    blueprint: Blueprint
    tasks: Mapping[str, Task]
    log: RunWriter
    grader: Grader
    concepts_from: RunLog | None
    _failures_in_a_row: int = field(default=0, init=False)
    _cut_off: list[tuple[str, Item]] = field(default_factory=list, init=False)
    """Questions that ran out of tokens before any sample had shown that max_tokens can suffice."""

    def run(self, questions: Iterable[tuple[str, Item]], at_once: int, meter: Meter) -> None:
        log, habits = self.log, self.blueprint.solver.habits
        habits.has_finished |= bool(log.items)
        ungraded = [key for key in log.items if not log.has("grades", key) or key in log.grader_failed]
        run_sync(self.grader.record_logged(log, ungraded))
        sample_all = partial(
            sample_into, log, sample=self._sample, at_once=at_once, meter=meter, afterwards=self._follow_up
        )
        sample_all(question for question in questions if question[0] not in log.items)
        if self._cut_off and not habits.has_finished:
            raise self._out_of_tokens()
        if self._cut_off:
            sample_all(list(self._cut_off))

    async def _sample(self, question: tuple[str, Item]) -> Record:
        question_id, item = question

        def failure(message: str, kind: FaultKind | None, result: Result | None = None) -> Record:
            if kind == "out_of_tokens":
                self._cut_off.append(question)
            return {"type": "failure", "id": question_id, "message": message, "kind": kind, "result": result}

        try:
            result = await self._solve(question_id, item)
        except NoSandboxError, InputError:
            raise
        except SamplingError as error:
            return failure(str(error), error.kind)
        except Exception as error:  # Whatever one reply sets off, the other questions go on.
            return failure(self.blueprint.solver.scrub(f"{type(error).__name__}: {error}")[:500], None)
        # With samples missing, or its explorer down, a question would not count as what the run says it is.
        for fault in result["errors"]:
            if "kind" in fault and (fault["kind"] != "out_of_tokens" or fault["missing_samples"]):
                return failure(fault["message"], fault["kind"], result)
        if self._puts_max_tokens_in_doubt(result):
            return failure("Every sample was cut off at max_tokens.", "out_of_tokens", result)
        return {"type": "question", "id": question_id, "item": item, "result": result}

    def _puts_max_tokens_in_doubt(self, result: Result) -> bool:
        """A short limit is usual in a trial run, and stopping that would save nothing."""
        habits = self.blueprint.solver.habits
        if habits.has_finished or (self.log.planned <= QUESTIONS_OF_A_TRIAL_RUN and not habits.has_thought):
            return False
        return {candidate["finish_reason"] for candidate in result["candidates"]} == {"length"}

    async def _solve(self, question_id: str, item: Item) -> Result:
        inputs: dict[str, Any] = dict(problem_in(item))
        explored = self.concepts_from[question_id].result if self.concepts_from is not None else None
        context = {"task": self.tasks[item["task"]], "seed": self.log.setup["settings"]["seed"]}
        if explored and explored["concepts"]:
            inputs["found_concepts"] = explored["concepts"]
        elif explored:
            context |= {"max_concepts": 0, "budget": self.blueprint.settings.samples}
        result = cast(Result, await self.graph.ainvoke(inputs, context=context))
        if explored:  # Borrowed concepts were not free.
            exploration = explored["usage"]["exploration"]
            result["usage"] = Usage(**sum_tokens([result["usage"], exploration]), exploration=exploration)
        return result

    async def _follow_up(self, record: Record) -> None:
        if record["type"] == "question":
            self._failures_in_a_row = 0
            self._log_what_is_sent()
            await self.grader.record(self.log, record)
        elif record["kind"] == "out_of_tokens":
            if (
                len(self._cut_off) >= MAX_FIRST_QUESTIONS_CUT_OFF
                and not self.blueprint.solver.habits.has_finished
            ):
                raise self._out_of_tokens()
        else:
            self._failures_in_a_row += record["kind"] != "too_long"  # That one is the question's own fault.
            if record["kind"] in SETUP_FAULTS or self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
                raise SamplingError(
                    f"The run stopped. {record['message']} {len(self.log)} finished questions are saved; "
                    "the same command goes on.",
                    record["kind"] or "rejected",
                )

    def _log_what_is_sent(self) -> None:
        """A sampler stops sending the neutral options that its server does not know."""
        scout, setup = self.blueprint.scout, self.log.setup
        sent = {"model_options": self.blueprint.solver.options, "explorer_options": scout and scout.options}
        if list(sent.values()) != [setup["model_options"], setup["explorer_options"]]:
            self.log.append({"type": "sent", **sent})

    def _out_of_tokens(self) -> SamplingError:
        return SamplingError(
            f"The run stopped: every sample of its first {len(self._cut_off)} questions was cut off at "
            f"max_tokens={self.log.setup['settings']['max_tokens']}. Raise max_tokens (--max-tokens), or "
            "turn a reasoning model's thinking off (--no-thinking).",
            "out_of_tokens",
        )
