"""Backends for chat models that are not OpenAI's kind: other providers' classes, and the local model."""

import asyncio
import inspect
import threading
from annotationlib import Format
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.outputs import ChatResult
from langchain_core.runnables import RunnableBinding

from guided_graph.models.backends import (
    NAMES,
    NESTED_KEYWORDS,
    REPLY_SHAPING,
    Backend,
    for_request,
    read_result,
)
from guided_graph.models.calls import Call, Request
from guided_graph.models.extras import Worth
from guided_graph.models.faults import is_bare_http_error
from guided_graph.models.loop import MAX_BLOCKING_CALLS, LoopThread, in_thread, is_background, on_background
from guided_graph.records import Sample

# By the model's `_llm_type`: the field that turns thinking off and on, and its two values.
_THINKING: dict[str, tuple[str, Any, Any]] = {
    "anthropic-chat": ("thinking", {"type": "disabled"}, {"type": "adaptive"}),
    "chat-google-generative-ai": ("thinking_budget", 0, -1),
    "chat-ollama": ("reasoning", False, True),
    "groq-chat": ("reasoning_effort", "none", "default"),
}
# Those with no such field whose API takes the setting as a keyword.
_KEYWORDS = {"groq-chat": ("top_p", "seed")}
_TOOL_OPTIONS = ("tool_choice", "parallel_tool_calls", "strict")
# A model's own async code may block, so it stays off the loop that all runs share. One loop serves all such
# models, since their HTTP clients are tied to the first that they run on.
_PROVIDERS = LoopThread()


class ProviderBackend(Backend):
    """Any chat model, one sample a call. A setting goes where the model holds it, under its name there."""

    def __init__(self, model: BaseChatModel, bound: dict[str, Any]) -> None:
        self._kind = model._llm_type
        self._fields = type(model).model_fields
        super().__init__(model, bound)
        self._threads = asyncio.Semaphore(MAX_BLOCKING_CALLS)

    def check(self, request: Request) -> None:
        for name, value in request.settings.items():
            if name == "thinking":
                if value and self._kind not in _THINKING:
                    raise self.cannot("thinking=True", "Leave it unset, and turn thinking on in the model.")
            elif self._name_for(name) is None and (name == "seed" or not request.brief):
                raise self.cannot(name)
        self.require_sent(request)

    def retries_itself(self, error: Exception) -> bool:
        return getattr(self.model, "max_retries", None) is not None and not is_bare_http_error(error)

    async def draw(self, call: Call) -> list[Sample]:
        model, keywords = self._prepared(call)
        if type(model)._agenerate is BaseChatModel._agenerate:
            return await self._in_a_thread(call, _as_langchain_calls(model._generate, call, keywords))
        call.mark_sent(self.settings_for(call.request).get("max_tokens"))
        reply = _as_langchain_calls(model._agenerate, call, keywords)()
        if is_background():
            reply = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(reply, _PROVIDERS.loop))
        return read_result(call, await reply)

    async def _in_a_thread(self, call: Call, generate: Callable[[], ChatResult]) -> list[Sample]:
        async def in_turn() -> ChatResult:
            async with self._threads:
                call.mark_sent(self.settings_for(call.request).get("max_tokens"))
                return await in_thread(generate)

        return read_result(call, await on_background(in_turn()))

    def _name_for(self, setting: str) -> str | None:
        known = {*self.keywords, *self._fields, *_KEYWORDS.get(self._kind, ())}
        names = sorted(NAMES[setting], key=lambda name: name not in self.keywords)
        return next((name for name in names if name in known), None)

    def _prepared(self, call: Call) -> tuple[BaseChatModel, dict[str, Any]]:
        request = call.request
        values = self._values(call)
        keywords = for_request(self.bound, request)
        changes = {name: value for name, value in values.items() if name in self._fields}
        # A value must also replace the model's own wherever that would beat the field.
        holders = keywords.keys() & NESTED_KEYWORDS
        nested = {name for holder in holders for name in keywords[holder]}
        for name, value in values.items():
            if name in keywords or name not in {*changes, *nested}:
                keywords[name] = value
        decoding = {name: values[name] for name in values.keys() & chain(*NAMES.values())}
        keywords |= {holder: keywords[holder] | decoding for holder in holders}
        if own := getattr(self.model, "model_kwargs", None):
            kept = own.keys() & for_request(own, request).keys()
            changes["model_kwargs"] = {name: values.get(name, own[name]) for name in kept}
        if request.brief:
            changes |= dict.fromkeys(REPLY_SHAPING & self._fields.keys())
        model = self.model.model_copy(update=changes) if changes else self.model
        return self._with_tools(model, keywords) if "tools" in request.arguments else (model, keywords)

    def _values(self, call: Call) -> dict[str, Any]:
        """The request's settings under the provider's names."""
        request, values = call.request, {}
        for setting, value in self.settings_for(request).items():
            if setting != "thinking" and (name := self._name_for(setting)):
                is_a_wish = request.brief and setting in ("temperature", "top_p")
                if not is_a_wish or call.extras.offer(setting):
                    values[name] = value
        thinking = request.settings.get("thinking")
        if thinking is not None and self._kind in _THINKING:
            name, off, on = _THINKING[self._kind]
            if thinking:
                values[name] = own if (own := self._keyword(name)) not in (None, off) else on
            elif call.extras.offer("thinking off", "think|reasoning|budget"):
                values[name] = off
        takes_a_schema = request.schema and self._kind == "chat-ollama"
        if takes_a_schema and call.extras.offer("format", "format|schema", Worth.SCHEMA):
            values["format"] = request.schema
        return values

    def _with_tools(
        self, model: BaseChatModel, keywords: dict[str, Any]
    ) -> tuple[BaseChatModel, dict[str, Any]]:
        tools = keywords.pop("tools")
        options = {name: keywords.pop(name) for name in _TOOL_OPTIONS if name in keywords}
        try:
            binding: Any = model.bind_tools(tools, **options)
        except NotImplementedError:
            raise self.cannot("tools", "Use a model that calls tools.") from None
        if not isinstance(binding, RunnableBinding):
            return binding, keywords
        unforced: Any = partial(model.bind_tools, tools, **options | {"tool_choice": None})
        if options.get("tool_choice") not in (None, "auto") and unforced().kwargs == binding.kwargs:
            raise self.cannot("tool_choice")
        return model, keywords | dict(binding.kwargs)


def _as_langchain_calls(
    generate: Callable[..., Any], call: Call, keywords: dict[str, Any]
) -> Callable[[], Any]:
    """Below `invoke`, and so past the cache and the callbacks, which `tracing` tells instead."""
    parameters = inspect.signature(generate, annotation_format=Format.STRING).parameters
    defaults = dict.fromkeys(parameters.keys() & {"stop", "run_manager"})
    return partial(generate, list(call.request.messages), **defaults | keywords)


class PipelineBackend(ProviderBackend):
    """`ChatHuggingFace` on a transformers pipeline. It has no lock, and reads none of its own fields."""

    def __init__(self, model: Any, bound: dict[str, Any]) -> None:
        super().__init__(model, bound)
        self._own_keywords = bound.get("pipeline_kwargs") or model.llm.pipeline_kwargs or {}
        self._threads = asyncio.Semaphore(1)
        self._one_at_a_time = threading.Lock()  # A cancelled call gives up its turn, but runs on.

    def _name_for(self, setting: str) -> str | None:
        return None if setting == "seed" else NAMES[setting][-1]

    async def draw(self, call: Call) -> list[Sample]:
        request = call.request
        if request.arguments.keys() - {"stop"}:
            raise self.cannot(", ".join(request.arguments), "Use local_model().")
        settings = {NAMES[name][-1]: it for name, it in request.settings.items() if name in NAMES}
        if "temperature" in settings:
            settings["do_sample"] = settings["temperature"] > 0
        keywords = for_request(self.bound, request)
        keywords |= {"pipeline_kwargs": self._own_keywords | settings, "skip_prompt": True}

        def generate() -> ChatResult:
            with self._one_at_a_time:
                return self.model._generate(list(request.messages), **keywords)

        return await self._in_a_thread(call, generate)


class LocalBackend(Backend):
    """A model with `samples_in_one_call`, which takes every setting as a call keyword."""

    takes_n = True

    def __init__(self, model: BaseChatModel, bound: dict[str, Any]) -> None:
        super().__init__(model, bound)
        # None where its chat template has a switch.
        self._thinks_anyway = getattr(getattr(model, "template", None), "thinks_anyway", False)
        self.likely_thinks = self._thinks_anyway is not False

    async def draw(self, call: Call) -> list[Sample]:
        request = call.request
        keywords = for_request(self.bound, request) | self.settings_for(request)
        if request.brief and self._thinks_anyway is not None:
            del keywords["thinking"]
        if request.n > 1:
            keywords["n"] = request.n
        if request.streamed:
            keywords["on_tokens"] = call.report
        return read_result(call, await self.model._agenerate(list(request.messages), **keywords))
