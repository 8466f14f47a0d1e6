"""Grade a run's questions into its log, on threads, so that sampling goes on meanwhile."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

from guided_graph.errors import GuidedGraphError, NoSandboxError
from guided_graph.evaluation.data.columns import Item
from guided_graph.evaluation.run.grading import answer_in, blaming, row_of
from guided_graph.evaluation.run.progress import work_through
from guided_graph.evaluation.run.runlog import Folder, Record, RunLog, RunWriter
from guided_graph.evaluation.run.tasks import tasks_for_grading
from guided_graph.isolation.sandbox import Sandbox
from guided_graph.isolation.workers import CORES
from guided_graph.models.loop import run_sync
from guided_graph.records import Candidate
from guided_graph.tasks.task import Task


@dataclass(frozen=True)
class _Failure:
    message: str


class Grader:
    def __init__(self, tasks: Mapping[str, Task]) -> None:
        self._tasks = tasks
        self._threads = ThreadPoolExecutor(2 * CORES, "guided-graph-grader")
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._closed = True
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def answers(
        self, item: Item, candidates: Sequence[Candidate], *, reread: bool = False
    ) -> list[str | _Failure | None]:
        """A reply with no answer is always read again: if `extract` raises on it, it is not wrong."""
        task = self._tasks[item["task"]]
        unread = {
            place: it["text"]
            for place, it in enumerate(candidates)
            if it["finish_reason"] == "stop" and (reread or it["answer"] is None)
        }
        read = await self._each(task, lambda text: answer_in(text, task, item), list(unread.values()))
        return [
            read[unread[place]] if place in unread else it["answer"] for place, it in enumerate(candidates)
        ]

    async def grades(self, item: Item, candidates: Sequence[Candidate], *, reread: bool = False) -> Record:
        """Each distinct answer is graded once. `reread` takes the answers from the texts afresh."""
        task, row = self._tasks[item["task"]], row_of(item)
        answers = await self.answers(item, candidates, reread=reread)
        found = [answer for answer in answers if isinstance(answer, str)]
        verdicts = await self._each(task, lambda answer: task.is_right(answer, row), found)
        outcomes = [verdicts[it] if isinstance(it, str) else it or False for it in answers]
        return {
            "correct": [None if isinstance(it, _Failure) else it for it in outcomes],
            "errors": sorted({it.message for it in outcomes if isinstance(it, _Failure)}),
        }

    async def record(self, log: RunWriter, question: Record, *, reread: bool = False) -> None:
        item = question["item"]
        if self._tasks[item["task"]].has_gold(row_of(item)):
            grades = await self.grades(item, question["result"]["candidates"], reread=reread)
            log.append({"type": "grades", "id": question["id"], **grades})

    async def record_logged(self, log: RunWriter, question_ids: Sequence[str]) -> None:
        async def one(question_id: str) -> None:
            await self.record(log, log.record("question", question_id), reread=True)

        await work_through(question_ids, one, 2 * CORES)

    async def _each[T](
        self, task: Task, function: Callable[[str], T], texts: list[str]
    ) -> dict[str, T | _Failure]:
        """A job for each core, not for each text: most are done faster than a job is handed over."""
        distinct = list(dict.fromkeys(texts))
        outcomes: dict[str, T | _Failure] = {}

        def work(share: list[str]) -> None:
            for text in share:
                if self._closed:
                    return
                try:
                    with blaming(task):
                        outcomes[text] = function(text)
                except NoSandboxError:
                    raise
                except GuidedGraphError as error:
                    outcomes[text] = _Failure(str(error))

        loop = asyncio.get_running_loop()
        shares = [distinct[first::CORES] for first in range(min(CORES, len(distinct)))]
        await asyncio.gather(*(loop.run_in_executor(self._threads, work, share) for share in shares))
        return outcomes


def regrade(folder: Folder, *, task: Task | None = None, unsafe_no_sandbox: bool = False) -> RunLog:
    """Read every candidate's text again with today's extractors and graders. No model is needed.

    A run of your own `Task` needs it as `task`.
    """
    with RunWriter(folder) as log, Grader(tasks_for_grading(log, task, Sandbox(unsafe_no_sandbox))) as grader:
        run_sync(grader.record_logged(log, list(log.items)))
    return log
