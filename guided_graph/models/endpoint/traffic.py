"""Keep many requests in flight without running out of sockets, or timing out in our own queue."""

import asyncio
import atexit
import contextlib
import functools
import itertools
import os
import time
from collections.abc import AsyncIterator, Coroutine
from typing import Any

import httpx2
import openai

from guided_graph.models.faults import says_cache_is_full
from guided_graph.models.loop import in_thread

# A request lasts as long as its slowest sample, so under half of these are still being decoded.
MAX_SAMPLES_IN_FLIGHT = 8192
MAX_CONNECTIONS = 512
# A gate that a full cache has narrowed widens by one request after this many rounds of answers.
REGROWTH = 8


class Traffic:
    """One endpoint's connection pool, and a gate that bounds what is in flight there."""

    def __init__(self) -> None:
        self._samples = self._requests = 0
        self._connections = _most_connections()
        self._room: float = self._connections
        self._turn = asyncio.Lock()
        self._freed = asyncio.Event()
        self._client: asyncio.Future[Any] | None = None
        atexit.register(self._close, asyncio.get_running_loop(), os.getpid())

    def _close(self, loop: asyncio.AbstractEventLoop, owner: int) -> None:
        async def close() -> None:
            if self._client:
                await (await self._client).aclose()

        if os.getpid() == owner:  # A forked child inherits this hook, but not the loop's thread.
            with contextlib.suppress(TimeoutError):
                asyncio.run_coroutine_threadsafe(close(), loop).result(2)

    async def http_client(self) -> Any:
        """The OpenAI client's pool. Making it reads the certificates from disk, hence the thread."""
        if self._client is None:
            # Shorter than the 5 s after which vLLM closes an idle connection.
            limits = httpx2.Limits(max_connections=MAX_CONNECTIONS, keepalive_expiry=4)
            make = functools.partial(openai.DefaultAioHttpClient, limits=limits)
            self._client = asyncio.ensure_future(in_thread(make))
        return await asyncio.shield(self._client)

    @contextlib.asynccontextmanager
    async def room_for(self, samples: int) -> AsyncIterator[None]:
        async with self._turn:
            while self._samples + samples > MAX_SAMPLES_IN_FLIGHT or self._requests + 1 > self._room:
                self._freed.clear()
                await self._freed.wait()
            self._samples += samples
            self._requests += 1
        try:
            yield
            self._room = min(self._room + 1 / (REGROWTH * self._room), self._connections)
        except Exception as error:
            # llama-server then fails all that it was decoding, and would again if they all came back at once.
            if says_cache_is_full(error):
                self._room = max(min(self._room, self._requests) / 2, 1)
            raise
        finally:
            self._samples -= samples
            self._requests -= 1
            self._freed.set()


def _most_connections() -> int:
    """Leave sockets for a second endpoint, and files for the host."""
    open_files = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else -1
    return MAX_CONNECTIONS if open_files < 0 else min(MAX_CONNECTIONS, open_files // 3)


@functools.cache
def traffic_to(endpoint: str, loop: asyncio.AbstractEventLoop) -> Traffic:
    """Keyed by loop too, because a forked process gets a new one."""
    return Traffic()


class Patience:
    """A timeout that starts again whenever an earlier request is answered: the queue is moving, not stuck."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._waiting_since: dict[asyncio.Task[Any], float] = {}
        self._turned_away: dict[asyncio.Future[None], None] = {}

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting_since)

    async def next_answer(self, seconds: float) -> None:
        """Each answered request ends the oldest of these waits."""
        turn = asyncio.get_running_loop().create_future()
        self._turned_away[turn] = None
        try:
            await asyncio.wait([turn], timeout=seconds)
        finally:
            self._turned_away.pop(turn, None)

    async def wait_for[T](self, request: Coroutine[Any, Any, T]) -> T:
        task = asyncio.create_task(request)
        self._waiting_since[task] = time.monotonic()
        try:
            while not task.done():
                left = self._waiting_since[task] + self._seconds - time.monotonic()
                if left <= 0:
                    raise TimeoutError(f"no reply in {self._seconds:g} s")
                await asyncio.wait([task], timeout=left)
            result = task.result()
            later = itertools.takewhile(lambda other: other is not task, reversed(self._waiting_since))
            self._waiting_since.update(dict.fromkeys(later, time.monotonic()))
            if turn := next(iter(self._turned_away), None):
                del self._turned_away[turn]
                turn.set_result(None)
            return result
        finally:
            task.cancel()
            # Nobody else will look at its error, and asyncio would log that.
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
            del self._waiting_since[task]
