"""A pool of long-lived subprocesses that answer one JSON line with another, under a time limit.

`multiprocessing` will not do: it imports the user's main script again, and cannot start a sandbox.
"""

import atexit
import contextlib
import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from guided_graph.errors import GradingError

START_SECONDS = 120
CORES = min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 16)


class WorkerDiedError(GradingError):
    pass


class _Worker:
    def __init__(self, label: str, command: list[str], env: Mapping[str, str] | None) -> None:
        self._label = label
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the process
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=env,
            start_new_session=True,
        )
        self._reader = ThreadPoolExecutor(1, "guided-graph-worker")  # Pipes have no portable timeout.
        self.exchange(b"", START_SECONDS)

    def exchange(self, request: bytes, seconds: float) -> Any:
        try:
            if line := self._reader.submit(self._write_and_read, request).result(seconds):
                return json.loads(line)
            self._log.seek(0)
            said = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise WorkerDiedError(f"{self._label} stopped: {said or 'it was killed'}")
        except TimeoutError:
            self.close()
            raise TimeoutError(f"{self._label} took more than {seconds:g} s.") from None
        except BaseException:
            self.close()
            raise

    def _write_and_read(self, request: bytes) -> bytes:
        assert self._process.stdin and self._process.stdout
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(request)
            self._process.stdin.flush()
        return self._process.stdout.readline()

    def close(self) -> None:
        self._process.kill()
        self._reader.shutdown(wait=False)
        with contextlib.suppress(BrokenPipeError), self._process:
            self._log.close()


class WorkerPool:
    """Starts workers on demand, one for each core at most. A worker's first line says that it is ready."""

    def __init__(
        self, label: str, command: Callable[[], list[str]], env: Mapping[str, str] | None = None
    ) -> None:
        self._start: Callable[[], _Worker] = lambda: _Worker(label, command(), env)
        self._reset()
        atexit.register(self.close)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._idle: list[_Worker] = []
        self._changed = threading.Condition()
        self._alive = 0
        self._starting = False
        self._warmed = False

    def warm_up(self) -> None:
        """Start a first worker in the background."""

        def start() -> None:
            with contextlib.suppress(GradingError, OSError):  # The next `ask` meets it again, and reports it.
                self._release(self._acquire())

        if not self._warmed:
            self._warmed = True
            threading.Thread(target=start, daemon=True).start()

    def ask(self, request: object, seconds: float, keep: Callable[[Any], bool] = lambda reply: True) -> Any:
        """`keep` tells from the reply whether the worker is fit to use again."""
        worker = self._acquire()
        try:
            reply = worker.exchange(json.dumps(request).encode() + b"\n", seconds)
        except BaseException:
            self._release(None)
            raise
        if keep(reply):
            self._release(worker)
        else:
            worker.close()
            self._release(None)
        return reply

    def close(self) -> None:
        with self._changed:
            while self._idle:
                self._idle.pop().close()
                self._alive -= 1

    def _acquire(self) -> _Worker:
        with self._changed:
            # One start at a time: the worker that is starting may be all that is needed.
            self._changed.wait_for(lambda: self._idle or (self._alive < CORES and not self._starting))
            if self._idle:
                return self._idle.pop()
            self._alive += 1
            self._starting = True
        try:
            return self._start()
        except BaseException:
            self._release(None)
            raise
        finally:
            with self._changed:
                self._starting = False
                self._changed.notify_all()

    def _release(self, worker: _Worker | None) -> None:
        with self._changed:
            if worker:
                self._idle.append(worker)
            else:
                self._alive -= 1
            self._changed.notify()
