"""One call to a chat model, by the route that suits its kind."""

import asyncio
import threading
from typing import Any, NamedTuple

import openai
from langchain_core.globals import get_llm_cache
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.runnables import Runnable, RunnableBinding, RunnableConfig, ensure_config
from langchain_openai.chat_models.base import BaseChatOpenAI
from pydantic import SecretStr

from guided_graph.errors import InputError
from guided_graph.models.direct import DirectCompletions, can_go_direct
from guided_graph.models.endpoint import DEFAULT_TIMEOUT, NEUTRAL_VLLM_SETTINGS
from guided_graph.models.faults import MalformedReplyError, public_url
from guided_graph.models.loop import on_background
from guided_graph.models.traffic import CONNECT_SECONDS, MAX_SAMPLES_IN_FLIGHT, Patience, Traffic, traffic_on
from guided_graph.records import Tokens

ChatModel = Runnable[Any, Any]

# Keeps drafts out of a chat graph's message stream.
_TAGS = ["nostream"]
_FINISH_REASONS = {
    "": "stop",
    "end_turn": "stop",
    "stop_sequence": "stop",
    "eos_token": "stop",
    "eos": "stop",
}
_FINISH_REASONS |= {"max_tokens": "length", "max_output_tokens": "length"}


class Draw(NamedTuple):
    text: str
    finish_reason: str


class Backend:
    """Any chat model: one sample a call."""

    takes_n = False
    retries_are_ours = False
    busy_with = 192
    """Samples in flight."""

    def __init__(self, model: Any, bound: dict[str, Any]) -> None:
        self.model = model
        self.bound = bound
        self.place = type(model).__name__
        self._one_at_a_time = threading.Lock()

    def setting(self, name: str) -> Any:
        return self.bound.get(name, getattr(self.model, name, None))

    @property
    def secrets(self) -> list[str]:
        values = getattr(self.model, "__dict__", {}).values()
        return [value.get_secret_value() for value in values if isinstance(value, SecretStr)]

    def adapt_to(self, rejection: str) -> bool:
        """Leave out what the server named in a rejection. Returns whether to ask again."""
        return False

    async def call(self, prompt: str, n: int, settings: dict[str, Any]) -> tuple[list[Draw], Tokens]:
        # Providers agree on field names far more than on call arguments.
        fields = getattr(type(self.model), "model_fields", {})
        changes = {name: value for name, value in settings.items() if name in fields}
        if "cache" in fields and (self.model.cache or get_llm_cache()):
            changes["cache"] = False
        model = self.model.model_copy(update=changes) if changes else self.model
        arguments = {name: value for name, value in self.bound.items() if name not in changes}
        config = RunnableConfig(tags=_TAGS)
        if type(getattr(model, "llm", None)).__name__ == "HuggingFacePipeline":
            message = await on_background(asyncio.to_thread(self._call_pipeline, prompt, config))
        elif getattr(type(model), "_agenerate", None) is BaseChatModel._agenerate:
            # A sync-only model needs a thread for each call, and the caller's loop has only a few.
            message = await on_background(model.ainvoke([HumanMessage(prompt)], config, **arguments))
        else:
            message = await model.ainvoke([HumanMessage(prompt)], config, **arguments)
        if not isinstance(message, BaseMessage):
            raise TypeError(f"a chat model returns a message, not {type(message).__name__}")
        return [_draw(message, {})], _tokens(message)

    def _call_pipeline(self, prompt: str, config: RunnableConfig) -> Any:
        """`ChatHuggingFace` has no async and no lock, and echoes the prompt unless told not to."""
        with self._one_at_a_time:
            uncached = self.model.model_copy(update={"cache": False})
            return uncached.invoke([HumanMessage(prompt)], config, **self.bound | {"skip_prompt": True})


class ManySamplesBackend(Backend):
    """A model whose `generate` returns n samples, each of them carrying the whole request's usage."""

    takes_n = True

    def __init__(self, model: Any, bound: dict[str, Any]) -> None:
        # A cache would repeat a draw, and a stream would merge the n samples into one string.
        super().__init__(model.model_copy(update={"cache": False, "disable_streaming": True}), bound)

    async def call(self, prompt: str, n: int, settings: dict[str, Any]) -> tuple[list[Draw], Tokens]:
        return await self._generate(self.model, prompt, settings | ({"n": n} if n > 1 else {}))

    async def _generate(
        self, model: Any, prompt: str, arguments: dict[str, Any]
    ) -> tuple[list[Draw], Tokens]:
        config = ensure_config()
        result = await model.agenerate(
            [[HumanMessage(prompt)]],
            callbacks=config.get("callbacks"),
            metadata=config.get("metadata"),
            tags=_TAGS,
            **self.bound | arguments,
        )
        generations = result.generations[0]
        if not generations:
            raise MalformedReplyError("the reply holds no choices")
        draws = [_draw(item.message, item.generation_info or {}) for item in generations]
        return draws, _tokens(generations[0].message)


class OpenAIBackend(ManySamplesBackend):
    """Every request runs on the background loop, through one connection pool and one gate."""

    retries_are_ours = True
    busy_with = MAX_SAMPLES_IN_FLIGHT * 3 // 2

    def __init__(self, model: BaseChatOpenAI, bound: dict[str, Any]) -> None:
        own = {"streaming": False, "n": None}
        super().__init__(model.model_copy(update=own), {k: v for k, v in bound.items() if k not in own})
        self.place = f"{model.model_name} at {public_url(str(model.root_async_client.base_url))}"
        self.takes_n = not model.use_responses_api
        self._extra_body = dict(self.setting("extra_body") or {})
        self._direct = can_go_direct(model, bound)
        timeout = model.request_timeout
        self._patience = Patience(timeout if isinstance(timeout, int | float) else DEFAULT_TIMEOUT)
        self._connected: tuple[Traffic, Any] | None = None

    def adapt_to(self, rejection: str) -> bool:
        if not any(name in rejection for name in NEUTRAL_VLLM_SETTINGS):
            return False
        self._extra_body = {
            name: value
            for name, value in self._extra_body.items()
            if (name, value) not in NEUTRAL_VLLM_SETTINGS.items()
        }
        return True

    async def call(self, prompt: str, n: int, settings: dict[str, Any]) -> tuple[list[Draw], Tokens]:
        arguments = settings | {"extra_body": self._extra_body or None} | ({"n": n} if n > 1 else {})
        return await on_background(self._request(prompt, n, arguments))

    async def _request(self, prompt: str, n: int, arguments: dict[str, Any]) -> tuple[list[Draw], Tokens]:
        traffic = traffic_on(asyncio.get_running_loop())
        if self._connected is None or self._connected[0] is not traffic:
            client = self.model.root_async_client.with_options(
                http_client=self.model.http_async_client or await traffic.http_client(),
                timeout=openai.Timeout(None, connect=CONNECT_SECONDS),
                max_retries=0,
            )
            completions = (
                DirectCompletions(client, traffic.session) if self._direct else client.chat.completions
            )
            update = {"root_async_client": client, "async_client": completions}
            self._connected = traffic, self.model.model_copy(update=update)
        async with traffic.room_for(n):
            try:
                return await self._patience.wait_for(self._generate(self._connected[1], prompt, arguments))
            except (ValueError, KeyError, TypeError) as error:
                raise MalformedReplyError(str(error)) from error


def backend_for(model: ChatModel) -> Backend:
    if not isinstance(model, Runnable):
        raise InputError(
            f"Expected a LangChain chat model, not {type(model).__name__}. Use vllm_model(url) or "
            "local_model()."
        )
    bound: dict[str, Any] = {}
    if isinstance(model, RunnableBinding) and not model.config:
        bound, model = dict(model.kwargs), model.bound
    if isinstance(model, BaseChatOpenAI):
        return OpenAIBackend(model, bound)
    return (ManySamplesBackend if getattr(model, "samples_in_one_call", False) else Backend)(model, bound)


def _draw(message: BaseMessage, info: dict[str, Any]) -> Draw:
    facts = message.response_metadata | info
    names = ("finish_reason", "stop_reason", "done_reason", "stopReason")
    reason = next((str(facts[name]).lower() for name in names if facts.get(name)), "")
    reason = reason or ("length" if facts.get("status") == "incomplete" else "")
    return Draw(str(message.text), _FINISH_REASONS.get(reason, reason))


def _tokens(message: BaseMessage) -> Tokens:
    usage = getattr(message, "usage_metadata", None) or {}
    return Tokens(
        requests=1,
        prompt_tokens=usage.get("input_tokens", 0),
        completion_tokens=usage.get("output_tokens", 0),
    )
