"""A conversation as tokens, through the model's chat template. What the template would drop is refused."""

import json
from functools import lru_cache
from typing import Any

import jinja2
from langchain_core.messages import BaseMessage, convert_to_openai_messages

from guided_graph.errors import InputError
from guided_graph.tasks.thoughts import split_thoughts

Turn = dict[str, Any]

_LONGEST_OPENING = 64


class ChatTemplate:
    def __init__(self, name: str, tokenizer: Any) -> None:
        self._name = name
        self._tokenizer = tokenizer
        self.thinks_anyway: bool | None = None
        """For a template with no switch for thinking: whether its model thinks."""

    def encode(
        self, messages: list[BaseMessage], tools: list[Any] | None, thinking: bool | None
    ) -> list[int]:
        """Control tokens in the messages stay text, so that a question cannot end its own turn."""
        turns = [_turn(message) for message in messages]
        if any("tool_calls" in turn for turn in turns) and self._dropped(turns, tools, thinking):
            turns = [_with_calls_as_text(turn) for turn in turns]
        if dropped := self._dropped(turns, tools, thinking):
            raise InputError(f"The chat template of {self._name} leaves out {dropped}. Use another model.")
        if thinking not in (None, self.thinks_anyway) and not self.has_switch(turns):
            why = {
                True: "always thinks",
                False: "does not think",
                None: "is told by these messages whether to think",
            }[self.thinks_anyway]
            raise InputError(f"thinking={thinking} cannot be honoured: {self._name} {why}.")
        tokens: list[int] = self._apply(
            turns, tools, thinking, sanitize_control_tokens=True, tokenizer_kwargs={"verbose": False}
        )
        return tokens

    def has_switch(self, turns: list[Turn]) -> bool:
        on, off = (self._apply(turns, None, thinking, tokenize=False) for thinking in (True, False))
        return bool(on != off)

    def opened_thoughts(self, prompt: list[int]) -> str:
        """The marker with which the prompt has begun the model's thoughts for it, if it has."""
        return _opening(self._tokenizer.decode(prompt[-_LONGEST_OPENING:])[-_LONGEST_OPENING:])

    def _dropped(self, turns: list[Turn], tools: list[Any] | None, thinking: bool | None) -> str | None:
        """Render the conversation with a mark in each part, and name the first part whose mark is missing."""
        marks = [f"Mark{place}Mark" for place in range(len(turns))]
        marked = list(map(_marked, turns, marks, strict=True))
        text = self._apply(marked, tools, thinking, tokenize=False)
        for place, (turn, mark) in enumerate(zip(turns, marks, strict=True), 1):
            if mark not in text:
                return f"message {place} ({turn['role']})"
        if tools and text == self._apply(marked, None, thinking, tokenize=False):
            return "the tools"
        return None

    def _apply(
        self, turns: list[Turn], tools: list[Any] | None, thinking: bool | None, **options: Any
    ) -> Any:
        # DeepSeek's and Granite's templates call the switch `thinking`.
        switch = {} if thinking is None else {"enable_thinking": thinking, "thinking": thinking}
        try:
            return self._tokenizer.apply_chat_template(
                turns, tools=tools, add_generation_prompt=True, return_dict=False, **switch, **options
            )
        except (jinja2.TemplateError, TypeError, ValueError) as error:
            raise InputError(f"The chat template of {self._name} refuses these messages: {error}") from error


def _turn(message: BaseMessage) -> Turn:
    kinds = {block["type"] for block in message.content_blocks}
    if others := kinds - {"text", "reasoning", "tool_call", "invalid_tool_call"}:
        raise InputError(f"local_model reads only text, and a message holds a part of type {min(others)!r}.")
    turn: Turn = convert_to_openai_messages(message.model_copy(update={"content": str(message.text)}))
    for call in turn.get("tool_calls", []):
        call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    return turn


def _marked(turn: Turn, mark: str) -> Turn:
    if "tool_calls" not in turn:
        return turn | {"content": turn["content"] + mark}
    calls = [it | {"function": it["function"] | {"arguments": {"mark": mark}}} for it in turn["tool_calls"]]
    return turn | {"tool_calls": calls}


def _with_calls_as_text(turn: Turn) -> Turn:
    """For templates that, like SmolLM's, expect a turn's calls in its text."""
    calls = [json.dumps(it["function"], ensure_ascii=False) for it in turn.get("tool_calls", [])]
    parts = [turn["content"], *(f"<tool_call>\n{call}\n</tool_call>" for call in calls)]
    rest = {name: value for name, value in turn.items() if name != "tool_calls"}
    return rest | {"content": "\n".join(filter(None, parts))}


@lru_cache(maxsize=64)
def _opening(ending: str) -> str:
    endings = (ending[start:] for start in reversed(range(len(ending))))
    return next((it for it in endings if split_thoughts(f"{it}?") == ("?", "")), "")
