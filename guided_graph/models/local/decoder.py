"""Continuous batching on a transformers model: a prompt is read once, and finished rows make room."""

import atexit
import contextlib
import random
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from dataclasses import dataclass, field
from typing import Any

import torch

from guided_graph.models.local.architecture import context_length, proven_cache
from guided_graph.models.local.nucleus import draw_tokens
from guided_graph.models.local.pages import Sequence, pages_for

# A fan-out's requests arrive over a few milliseconds. Starting them together keeps seeded runs repeatable.
GATHER_SECONDS = 0.03
_THREAD_NAME = "guided-graph-decoder"
_exiting = threading.Event()


@atexit.register
def _join_decoders() -> None:
    """torch aborts the process if the interpreter exits under a thread that computes, or frees a cache."""
    _exiting.set()
    for thread in threading.enumerate():
        if thread.name == _THREAD_NAME:
            thread.join()


@dataclass(eq=False)
class Request:
    prompt: list[int]
    n: int
    seed: int
    temperature: float
    top_p: float
    max_tokens: int
    stops: Callable[[list[int]], bool] = lambda tokens: False
    """Whether a row that has drawn these tokens ends here."""
    on_tokens: Callable[[int, int], object] = lambda prompt_tokens, completion_tokens: None
    future: Future[list[Row]] = field(default_factory=Future)
    finished: list[Row] = field(default_factory=list)
    drawn: int = 0

    @property
    def pages(self) -> int:
        """The most that one of its rows can take."""
        return pages_for(len(self.prompt) + self.max_tokens)

    def abandoned(self) -> bool:
        if _exiting.is_set():
            self.future.cancel()
        return self.future.done()

    def fail(self, error: Exception) -> None:
        with contextlib.suppress(InvalidStateError):
            self.future.set_exception(error)


@dataclass(eq=False)
class Row:
    request: Request
    index: int
    rng: random.Random
    tokens: list[int] = field(default_factory=list)
    finish_reason: str | None = None


class Decoder:
    """Runs on a thread of its own while there is work. Cancelling a request's future drops its rows."""

    def __init__(self, model: Any, eos_token: int | None, max_rows: int, cache_bytes: int) -> None:
        ends = model.generation_config.eos_token_id
        self.context_length = context_length(model)
        self.end_tokens = {eos_token, *(ends if isinstance(ends, list) else [ends])}
        self._cache = proven_cache(model, cache_bytes)
        self._capacity = self._cache.capacity
        self._max_rows = max_rows
        self._lock = threading.Lock()
        self._waiting: deque[Row] = deque()
        self._running: dict[Row, Sequence] = {}
        self._step_seconds: deque[float] = deque(maxlen=16)
        self._thread: threading.Thread | None = None

    def submit(self, request: Request) -> Future[list[Row]]:
        rows = [Row(request, index, random.Random(request.seed + index)) for index in range(request.n)]
        with self._lock:
            self._waiting.extend(rows)
            if self._thread is None:
                self._thread = threading.Thread(target=self._work, name=_THREAD_NAME, daemon=True)
                self._thread.start()
        return request.future

    def seconds_left(self) -> float | None:
        with self._lock:
            running = [row.request.max_tokens - len(row.tokens) for row in list(self._running)]
            waiting = sum(row.request.max_tokens for row in self._waiting)
        recent = list(self._step_seconds)
        if not running or not recent:
            return None
        return (max(running) + waiting / len(running)) * sum(recent) / len(recent)

    @torch.inference_mode()
    def _work(self) -> None:
        self._gather()
        while True:
            with self._lock:
                if not self._running and not self._waiting:
                    self._thread = None
                    return
            try:
                while newcomer := self._next_that_fits():
                    self._admit(newcomer)
                self._drop_ended()
                if self._running:
                    self._step()
                    self._drop_ended()
                if not self._running and not self._waiting:
                    self._cache.shrink()
            except Exception as error:
                for row in self._running:
                    row.request.fail(error)
                self._running = {}
                self._cache.clear()

    def _gather(self) -> None:
        seen = 0
        while seen < len(self._waiting) and seen < self._max_rows:
            seen = len(self._waiting)
            time.sleep(GATHER_SECONDS)
        with self._lock:
            self._waiting = deque(sorted(self._waiting, key=lambda row: row.request.seed))

    def _drop_ended(self) -> None:
        for row in [row for row in self._running if row.finish_reason or row.request.abandoned()]:
            self._cache.close(self._running.pop(row))

    def _next_that_fits(self) -> Row | None:
        """Memory must hold every row at its longest. One row always runs."""
        with self._lock:
            while self._waiting and self._waiting[0].request.abandoned():
                self._waiting.popleft()
            if not self._waiting or len(self._running) >= self._max_rows:
                return None
            pages = sum(row.request.pages for row in [*self._running, self._waiting[0]])
            return None if self._running and pages > self._capacity else self._waiting.popleft()

    def _admit(self, row: Row) -> None:
        try:
            self._running[row] = self._cache.open(row.request.prompt[:-1], row.request.abandoned)
        except Exception as error:
            row.request.fail(error)
        _report(row.request)

    def _step(self) -> None:
        started = time.perf_counter()
        rows = list(self._running)
        last_tokens = [(row.tokens or row.request.prompt)[-1] for row in rows]
        tokens = draw_tokens(
            self._cache.step(list(self._running.values()), last_tokens),
            [row.request.temperature for row in rows],
            [row.request.top_p for row in rows],
            [row.rng for row in rows],
        )
        for row, token in zip(rows, tokens, strict=True):
            self._append(row, token)
        for request in dict.fromkeys(row.request for row in rows):
            _report(request)
            if len(request.finished) == request.n:
                with contextlib.suppress(InvalidStateError):
                    request.future.set_result(sorted(request.finished, key=lambda row: row.index))
        self._step_seconds.append(time.perf_counter() - started)

    def _append(self, row: Row, token: int) -> None:
        request = row.request
        row.tokens.append(token)
        request.drawn += 1
        if token in self.end_tokens or request.stops(row.tokens):
            row.finish_reason = "stop"
        elif len(row.tokens) >= request.max_tokens:
            row.finish_reason = "length"
        else:
            return
        request.finished.append(row)


def _report(request: Request) -> None:
    """A callback that raises fails its own request, and no other."""
    try:
        if not request.abandoned():
            request.on_tokens(len(request.prompt), request.drawn)
    except Exception as error:
        request.fail(error)
