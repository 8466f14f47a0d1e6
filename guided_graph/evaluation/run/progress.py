"""Work through many questions, a bounded number at a time, with a progress bar."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from guided_graph.evaluation.run.runlog import Record, RunWriter
from guided_graph.models.loop import run_sync

# Questions that start together explore in step, and the endpoint idles until the last has. Turns of the event
# loop space them out when the client is busy, and cost nothing when it is not.
TURNS_BETWEEN_STARTS = 20


async def work_through[T](jobs: Iterable[T], work: Callable[[T], Awaitable[None]], at_once: int) -> None:
    """The first error cancels the rest, and is raised as it is."""
    queue = iter(jobs)

    async def worker() -> None:
        for job in queue:
            await work(job)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(at_once):
                group.create_task(worker())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


def sample_into[T](
    log: RunWriter,
    jobs: Iterable[T],
    sample: Callable[[T], Awaitable[Record]],
    *,
    at_once: int,
    meter: Meter,
    afterwards: Callable[[Record], Awaitable[None]] | None = None,
) -> None:
    """Append each job's record as it comes. `afterwards` runs while the next job is being sampled."""
    places, door = asyncio.Semaphore(at_once), asyncio.Lock()

    async def one(job: T) -> None:
        async with places:
            async with door:
                for _ in range(TURNS_BETWEEN_STARTS):
                    await asyncio.sleep(0)
            record = await sample(job)
        log.append(record)
        usage = (record.get("result") or record).get("usage", {})
        meter.advance(usage.get("completion_tokens", 0), done=record["type"] != "failure")
        if afterwards:
            await afterwards(record)

    with meter:
        run_sync(work_through(jobs, one, 2 * at_once))


class Meter:
    """Questions done, tokens a second and time left, on standard error."""

    def __init__(self, label: str, *, total: int, done: int, visible: bool) -> None:
        self._bar = Progress(
            TextColumn(label),
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.fields[rate]:,.0f} tokens/s"),
            TimeRemainingColumn(),
            console=Console(stderr=True),
            disable=not visible,
            refresh_per_second=2,
            speed_estimate_period=1800,  # Questions finish in bursts, minutes apart on a slow model.
            redirect_stdout=False,
        )
        self._task = self._bar.add_task(label, total=total, completed=done, rate=0)
        self._started, self._tokens = time.monotonic(), 0

    def __enter__(self) -> None:
        self._bar.start()

    def __exit__(self, *error: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def advance(self, tokens: int, *, done: bool) -> None:
        self._tokens += tokens
        self._bar.update(self._task, advance=done, rate=self._tokens / (time.monotonic() - self._started))
