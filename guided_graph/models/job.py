"""Deliver n samples: through retries, fallbacks, and servers that do not honour n."""

import asyncio
import random
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from langgraph.errors import GraphBubbleUp

from guided_graph.errors import InputError, SamplingError
from guided_graph.models.backends import Backend
from guided_graph.models.calls import Call, Meter, Request, Watcher
from guided_graph.models.extras import Extras
from guided_graph.models.faults import (
    MalformedReplyError,
    diagnose,
    error_text,
    retry_after,
    says_queue_is_full,
)
from guided_graph.models.tracing import traced
from guided_graph.models.wrappers import Route, Wrapping
from guided_graph.records import Sample
from guided_graph.settings import MAX_SAMPLES_PER_REQUEST

DEFAULT_RETRIES = 5
FIRST_BACKOFF_SECONDS = 0.25
MAX_BACKOFF_SECONDS = 60.0
# A stalled request has already waited out a whole timeout.
MAX_TIMEOUT_RETRIES = 2


@dataclass(frozen=True)
class _Failure:
    error: Exception
    """As it was raised, so it may quote a key."""
    fault: SamplingError

    @property
    def is_refusal(self) -> bool:
        """Whether it was the server that rejected the request."""
        return self.fault.kind == "rejected" and self.fault is not self.error


class Job:
    """The requests behind one call of `sample`."""

    def __init__(self, routes: list[Route], request: Request, meter: Meter | None) -> None:
        self._routes = routes
        self._request = request
        self._watcher: Watcher | None = None
        self.meter = Meter()
        self._meters = [self.meter] if meter is None else [self.meter, meter]
        self.arrived: dict[int, Sample] = {}
        self.failure: SamplingError | None = None

    @property
    def draws(self) -> list[Sample]:
        return [self.arrived[index] for index in sorted(self.arrived)]

    def show_to(self, watcher: Watcher) -> None:
        self._watcher = watcher

    async def run(self, start: int, stop: int) -> None:
        """Draw the samples with these numbers."""
        step = MAX_SAMPLES_PER_REQUEST
        await together([self._fill(0, first, min(step, stop - first)) for first in range(start, stop, step)])

    async def _fill(self, route: int, first: int, count: int) -> None:
        """Draw samples `first` and on in one request if the model can, else one by one."""
        backend, wrapping = self._routes[route]
        send = partial(self._send, backend, wrapping)
        failure = None
        if count == 1 or backend.takes_n:
            failure = await send(first, count)
            # vLLM gives each sample a place in its queue, so a large n may never fit.
            never_fits = failure is not None and says_queue_is_full(failure.error)
            if count > 1 and failure and (failure.is_refusal or never_fits):
                failure = await send(first, 1)  # If this works, it was n that the server refused.
            if count > 1 and not failure and not never_fits and first + 1 not in self.arrived:
                backend.takes_n = False
        if failure is None:
            missing = [index for index in range(first, first + count) if index not in self.arrived]
            await together([self._fill(route, index, 1) for index in missing])
        elif route + 1 < len(self._routes) and isinstance(failure.error, wrapping.fall_back_on):
            await self._fill(route + 1, first, count)
        else:
            self.failure = failure.fault

    async def _send(self, backend: Backend, wrapping: Wrapping, first: int, n: int) -> _Failure | None:
        """One request, through its retries."""
        streamed = self._request.streamed or self._watcher is not None
        request = replace(self._request, first=first, n=n, streamed=streamed)
        own = getattr(backend.model, "max_retries", None)
        retries = DEFAULT_RETRIES if own is None else own
        extras = Extras(backend.dialect)
        attempt = timeouts = turned_away = 0
        while True:
            call = Call(request, backend.pace, extras, self._watcher)
            failure = await self._attempt(backend, wrapping, call)
            if failure is None:
                extras.confirm()
                return None
            error, fault = failure.error, failure.fault
            if failure.is_refusal and extras.give_up_some(error_text(error)):
                continue
            # A queue that is full of our own requests will empty, so waiting for it uses up no retry.
            may_queue = retries and says_queue_is_full(error)
            if may_queue and await backend.wait_for_room(_backoff(turned_away, error)):
                turned_away += 1
                continue
            timeouts += fault.kind == "timeout"
            # On top of a client's own retries, ours would multiply them.
            ours = retries if fault.transient and not backend.retries_itself(error) else 0
            if attempt >= max(ours, wrapping.retries_for(error)) or timeouts > MAX_TIMEOUT_RETRIES:
                return failure
            await asyncio.sleep(_backoff(attempt, error))
            attempt += 1

    async def _attempt(self, backend: Backend, wrapping: Wrapping, call: Call) -> _Failure | None:
        request = call.request
        failure: _Failure | None = None

        async def draw() -> list[Sample]:
            nonlocal failure
            try:
                if backend.model.rate_limiter:
                    await backend.model.rate_limiter.aacquire()
                return _checked(backend, call, await backend.draw(call))
            except GraphBubbleUp, InputError:
                raise
            except asyncio.CancelledError:
                self.arrived |= {request.first + index: it for index, it in call.finished().items()}
                raise
            except Exception as error:
                call.mark_failed()
                fault = diagnose(error, backend.place, backend.secrets, seen_alive=backend.seen_alive)
                failure = _Failure(error, fault)
            raise fault  # Out here, so that it keeps no context that quotes a key.

        for meter in self._meters:
            meter.calls.append(call)
        try:
            draws = await traced(backend, call, wrapping.config(), draw)
        except SamplingError:
            if failure is None:
                raise
            return failure
        finally:
            call.close()
        backend.seen_alive = True
        if backend.streams and request.n > 1 and not self._request.streamed:
            # Only a stream counts each sample, and a seeded run must not differ for having been on trial.
            draws = [draw._replace(tokens=None) for draw in draws]
        self.arrived.update(enumerate(draws[: request.n], request.first))
        if self._watcher and any(draw.finish_reason == "stop" for draw in draws):
            self._watcher.saw_solution()
        return None


def _checked(backend: Backend, call: Call, draws: list[Sample]) -> list[Sample]:
    # vLLM ends its running samples like this, with a 200, when it is paused or shut down.
    if any(draw.finish_reason in ("abort", "error", "failed") for draw in draws):
        raise MalformedReplyError("the server aborted a sample")
    thought = call.thought_unseen or all(draw.reasoning for draw in draws)
    if thought and not call.request.brief and backend.settings_for(call.request).get("thinking") is False:
        raise SamplingError(
            f"{backend.place} thought in spite of thinking=False. Leave it unset, and give max_tokens room "
            "for the thoughts."
        )
    return draws


async def together(steps: Sequence[Coroutine[Any, Any, None]]) -> None:
    """Like `gather`, but it ends only when every step has, and spends no task on a single one."""
    if len(steps) == 1:
        await steps[0]
        return
    for outcome in await asyncio.gather(*steps, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome


def _backoff(attempt: int, error: Exception) -> float:
    seconds: float = FIRST_BACKOFF_SECONDS * 2 ** min(attempt, 7) * random.uniform(0.5, 1)
    return min(max(seconds, retry_after(error)), MAX_BACKOFF_SECONDS)
