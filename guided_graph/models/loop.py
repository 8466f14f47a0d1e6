"""One event loop on a background thread, for sync callers and for all HTTP traffic.

It outlives any `asyncio.run`, so connections stay usable, and it turns a sync call into a task
that can be cancelled, which is the only way to abort a request in flight.
"""

import asyncio
import os
import sys
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

WATCH_SECONDS = 0.1
MAX_BLOCKING_CALLS = 256


class _Background:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._timer: asyncio.TimerHandle | None = None
        self.waiting: dict[Future[Any], CancelScope] = {}

    @property
    def loop(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                self._loop.set_default_executor(ThreadPoolExecutor(MAX_BLOCKING_CALLS, "guided-graph-call"))
                threading.Thread(target=self._loop.run_forever, name="guided-graph-loop", daemon=True).start()
            return self._loop

    def watch(self) -> None:
        if self._timer is None:
            self._timer = self.loop.call_later(WATCH_SECONDS, self._cancel_abandoned)

    def _cancel_abandoned(self) -> None:
        self._timer = None
        interrupt = _interrupt_in_progress()
        for future, scope in self.waiting.copy().items():
            if scope.cancelled or interrupt not in (None, scope.earlier_interrupt):
                future.cancel()
        if self.waiting:
            self.watch()


_background = _Background()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_background.reset)


def _interrupt_in_progress() -> BaseException | None:
    """Ctrl-C reaches the main thread alone, where LangGraph holds it while it waits for its workers.

    Looking at that thread needs no signal handler, and works under a parent graph that we did not build.
    """
    handled: Any = sys._current_exceptions().get(threading.main_thread().ident or 0)
    error = handled[1] if isinstance(handled, tuple) else handled  # A tuple before Python 3.12.
    return error if isinstance(error, KeyboardInterrupt) else None


class CancelScope:
    """The blocking calls of one run. They end when `cancelled` is set, or on Ctrl-C."""

    def __init__(self) -> None:
        self.cancelled = False
        self.earlier_interrupt = _interrupt_in_progress()

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        loop = _background.loop
        future = asyncio.run_coroutine_threadsafe(coroutine, loop)
        try:
            _background.waiting[future] = self
            loop.call_soon_threadsafe(_background.watch)
            return future.result()
        finally:
            future.cancel()
            _background.waiting.pop(future, None)


def run_sync(coroutine: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, but also right inside a running loop, as in a notebook."""
    return CancelScope().run(coroutine)


async def on_background(coroutine: Coroutine[Any, Any, T]) -> T:
    loop = _background.loop
    if asyncio.get_running_loop() is loop:
        return await coroutine
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, loop))
