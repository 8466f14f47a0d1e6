"""One event loop on a background thread, for sync callers and for all HTTP traffic.

It outlives any `asyncio.run`, so connections stay usable, and it turns a sync call into a task that can be
cancelled, which is the only way to abort a request in flight. All runs share it, so users' code stays off.
"""

import asyncio
import concurrent.futures
import contextvars
import os
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Coroutine
from typing import Any

WATCH_SECONDS = 0.1
MAX_BLOCKING_CALLS = 256


class LoopThread:
    """An event loop on a daemon thread, which starts at its first use and ends with this object."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._process = os.getpid()

    @property
    def loop(self) -> asyncio.AbstractEventLoop:
        if self._process != os.getpid():  # A forked child has the loop, but not its thread.
            self._lock, self._loop, self._process = threading.Lock(), None, os.getpid()
        with self._lock:
            if self._loop is None:
                loop = self._loop = asyncio.new_event_loop()
                loop.set_default_executor(concurrent.futures.ThreadPoolExecutor(MAX_BLOCKING_CALLS))
                threading.Thread(target=_serve, args=[loop], name="guided-graph-loop", daemon=True).start()
                weakref.finalize(self, loop.call_soon_threadsafe, loop.stop).atexit = False
            return self._loop

    def is_running_this(self) -> bool:
        return asyncio.get_running_loop() is self._loop


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    loop.run_forever()
    loop.close()


_background = LoopThread()
is_background = _background.is_running_this


def _exit_in_progress() -> BaseException | None:
    """The Ctrl-C or `sys.exit` that LangChain or LangGraph holds up while it waits for its worker threads.

    Looking at the main thread needs no signal handler, and works under a parent graph that we did not build.
    """
    main = threading.main_thread().ident or 0
    error = sys._current_exceptions().get(main)
    if not isinstance(error, KeyboardInterrupt | SystemExit):
        return None
    modules = (
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._current_frames()[main])
    )
    return error if any(name.startswith(("langgraph.", "langchain_core.")) for name in modules) else None


class CancelScope:
    """The blocking calls of one run. They end when it is cancelled, or the thread that wants it exits."""

    def __init__(self, parent: CancelScope | None = None, *, nested: bool = False) -> None:
        """A `nested` run is a step of a chain or graph, whose worker thread may be serving the main one."""
        self.cancelled = False
        self._parent = parent
        self._serves_main = nested or threading.current_thread() is threading.main_thread()
        self._earlier_exit = _exit_in_progress()
        self._began_in_shutdown = _shutting_down()

    def is_abandoned(self) -> bool:
        if self.cancelled or (self._parent is not None and self._parent.is_abandoned()):
            return True
        exiting = _exit_in_progress() not in (None, self._earlier_exit)
        return self._serves_main and (exiting or _shutting_down() > self._began_in_shutdown)

    def run[T](self, coroutine: Coroutine[Any, Any, T]) -> T:
        future = asyncio.run_coroutine_threadsafe(coroutine, _background.loop)
        try:
            # Waking up also lets the main thread handle a signal that another thread was given.
            while not concurrent.futures.wait([future], WATCH_SECONDS).done:
                if self.is_abandoned():
                    raise concurrent.futures.CancelledError
            return future.result()
        finally:
            future.cancel()


def _shutting_down() -> bool:
    """True once the main thread has ended and waits for the others, which is before any `atexit` hook."""
    return bool(getattr(threading, "_SHUTTING_DOWN", False))


def run_sync[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, but also right inside a running loop, as in a notebook."""
    return CancelScope().run(coroutine)


async def on_background[T](coroutine: Coroutine[Any, Any, T]) -> T:
    if is_background():
        return await coroutine
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, _background.loop))


async def in_thread[T](function: Callable[..., T], *args: Any) -> T:
    """Like `asyncio.to_thread`, but a call that hangs takes no place in a pool, and holds up no exit."""
    outcome: concurrent.futures.Future[T] = concurrent.futures.Future()

    def work() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(function(*args))
            except Exception as error:
                outcome.set_exception(error)
            except BaseException as error:  # SystemExit would stop the loop that waits for it.
                outcome.set_exception(RuntimeError(f"{type(error).__name__}: {error}"))

    threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True).start()
    return await asyncio.wrap_future(outcome)
