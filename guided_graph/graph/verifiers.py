"""Run a user's verifier: off the shared loop, within its limit, and once for each thing it judges."""

import asyncio
import contextlib
import inspect
import threading
import uuid
import weakref
from annotationlib import Format
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple, cast

from langchain_core.runnables import Runnable
from langgraph.errors import GraphBubbleUp

from guided_graph.errors import InputError
from guided_graph.graph.judge import Judge, Judgement
from guided_graph.method.grouping import describe
from guided_graph.models.loop import LoopThread, in_thread, is_background
from guided_graph.records import Candidate, Tokens, sum_tokens

Score = bool | float | Mapping[str, Any]
Verifier = Callable[[str, Candidate], Score | Awaitable[Any]] | Runnable[Any, Any]

VERDICT_KEYS = ("score", "feedback", "verifier_error")
CALLS_AT_ONCE = 32
"""Of one run, unless `verifier_concurrency` says otherwise."""

_identities: weakref.WeakKeyDictionary[object, str] = weakref.WeakKeyDictionary()


class _Watched(dict[str, Any]):
    """A candidate that notes what is read of it. One verdict serves all that are the same in that."""

    def __init__(self, candidate: Candidate) -> None:
        super().__init__(candidate)
        self.read = {"answer"}

    def __getitem__(self, key: str) -> Any:
        self.read.add(key)
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        self.read.add(key)
        return super().get(key, default)

    def __getattribute__(self, name: str) -> Any:
        if name in ("items", "values", "copy", "pop", "popitem", "setdefault"):
            self.read.update(Candidate.__annotations__)
        return super().__getattribute__(name)

    def __iter__(self) -> Iterator[str]:  # Defining it also makes dict() and ** read through __getitem__.
        return super().__iter__()

    def __repr__(self) -> str:
        return repr(dict(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class Verdict(NamedTuple):
    marks: dict[str, Any]
    """What is written into the candidate."""
    usage: Tokens
    read: frozenset[str]


class Checker:
    """A verifier, as all runs of one graph share it."""

    def __init__(self, verifier: Verifier, concurrency: int | None) -> None:
        if not isinstance(verifier, Runnable):
            try:
                # Annotations stay unevaluated, since they may name what only a type checker imports.
                inspect.signature(verifier, annotation_format=Format.STRING).bind("question", {})
            except TypeError:
                raise InputError(
                    "verifier must be a Runnable, or a function of (question, candidate)."
                ) from None
        if concurrency is not None and (type(concurrency) is not int or concurrency < 1):
            raise InputError(f"verifier_concurrency must be a whole number from 1 up, not {concurrency!r}.")
        self._verifier = verifier
        self.name = getattr(verifier, "__qualname__", None) or type(verifier).__name__
        self.identity = uuid.uuid4().hex
        with contextlib.suppress(TypeError):  # Not every callable can be a weak key.
            self.identity = _identities.setdefault(verifier, self.identity)
        self.concurrency = concurrency
        self._gate = threading.Semaphore(concurrency) if concurrency else contextlib.nullcontext()
        self._own_loop = LoopThread()
        self.reads = frozenset({"answer", "text"} if isinstance(verifier, Judge) else {"answer"})
        """The keys of a candidate that it has been seen to read."""

    async def judge(self, question: str, candidate: Candidate) -> Verdict:
        watched, usage = _Watched(candidate), sum_tokens()
        try:
            value = await self._call(question, cast(Candidate, watched))
            if isinstance(value, Judgement):
                usage, value = value.usage, value.score
            marks = _marks(value)
        except GraphBubbleUp:
            raise
        except Exception as error:
            marks = {"verifier_error": describe(error)}
        self.reads |= watched.read
        return Verdict(marks, usage, frozenset(watched.read))

    async def _call(self, question: str, candidate: Candidate) -> Any:
        """A thread holds the place at the gate, since a function that has begun cannot be cancelled."""
        verifier, callers_loop = self._verifier, asyncio.get_running_loop()
        may_block_every_run = is_background() and not isinstance(verifier, Judge)
        abandoned: Future[None] = Future()

        def call() -> Any:
            with self._gate:
                if abandoned.done():
                    return None
                if isinstance(verifier, Runnable):
                    value: Any = verifier.ainvoke({"question": question, "candidate": candidate})
                else:
                    value = verifier(question, candidate)
                if not inspect.isawaitable(value):
                    return value
                loop = self._own_loop.loop if may_block_every_run else callers_loop
                running = asyncio.run_coroutine_threadsafe(_awaited(value), loop)
                abandoned.add_done_callback(lambda _: running.cancel())
                return running.result()

        try:
            return await in_thread(call)
        finally:
            abandoned.set_result(None)


class Verdicts:
    """One run's verdicts."""

    def __init__(self, checker: Checker, question: str, max_concurrency: int | None) -> None:
        self._checker, self._question = checker, question
        limit = checker.concurrency or CALLS_AT_ONCE
        self._places = asyncio.Semaphore(min(limit, max_concurrency or limit))
        self._known: dict[str, asyncio.Future[Verdict | None]] = {}

    def remember(self, candidate: Candidate) -> None:
        """Take over the verdict that this verifier gave in an earlier run."""
        marks = {key: value for key, value in candidate.items() if key in VERDICT_KEYS}
        known = self._known[_view(candidate, self._checker.reads)] = (
            asyncio.get_running_loop().create_future()
        )
        known.set_result(Verdict(marks, sum_tokens(), self._checker.reads))

    async def mark(self, candidate: Candidate) -> Tokens:
        """Write the verdict into the candidate, and return the tokens that were spent on it."""
        while True:
            reads = self._checker.reads
            view = _view(candidate, reads)
            if view not in self._known:
                verdict = await self._judge(candidate, view)
                cast(dict[str, Any], candidate).update(verdict.marks)
                return verdict.usage
            shared = await asyncio.shield(self._known[view])
            if shared is not None and shared.read <= reads:
                cast(dict[str, Any], candidate).update(shared.marks)
                return sum_tokens()

    async def _judge(self, candidate: Candidate, view: str) -> Verdict:
        pending = self._known[view] = asyncio.get_running_loop().create_future()
        try:
            async with self._places:
                verdict = await self._checker.judge(self._question, candidate)
        except BaseException:
            del self._known[view]
            pending.set_result(None)
            raise
        self._known.setdefault(_view(candidate, self._checker.reads), pending)
        pending.set_result(verdict)
        return verdict


def _view(candidate: Candidate, keys: frozenset[str]) -> str:
    return repr([(key, candidate.get(key)) for key in sorted(keys) if key not in VERDICT_KEYS])


async def _awaited(value: Awaitable[Any]) -> Any:
    return await value


def _marks(value: Any) -> dict[str, Any]:
    parts = value if isinstance(value, Mapping) else {"score": value}
    score: Any = parts.get("score")
    if not hasattr(score, "__float__") or not 0 <= float(score) <= 1:
        raise ValueError(
            f'expected a bool, a score from 0 to 1, or {{"score": ..., "feedback": ...}}, not {value!r:.100}'
        )
    feedback = parts.get("feedback")
    return {"score": float(score)} | ({} if feedback is None else {"feedback": str(feedback)})
