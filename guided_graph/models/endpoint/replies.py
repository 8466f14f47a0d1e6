"""Read a chat completion, whole or streamed."""

import json
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from guided_graph.models.calls import CHARS_PER_TOKEN, Call, tokens_by_length, usage_of
from guided_graph.models.faults import MalformedReplyError
from guided_graph.models.samples import make_sample
from guided_graph.records import Sample, Tokens, ToolCall

# vLLM's tokens to a chunk. Each chunk costs CPU, and an abort leaves the tokens since the last to a guess.
STREAM_INTERVAL = 32


class ServerError(Exception):
    """An error in the body of a 200, which is how a stream has to give it."""

    def __init__(self, error: Any) -> None:
        super().__init__(str(error))
        code = error.get("code") if isinstance(error, dict) else None
        self.status_code = code if isinstance(code, int) else 500


@dataclass
class _Choice:
    text: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    calls: dict[int, dict[str, str]] = field(default_factory=dict)
    finish_reason: str | None = None
    tokens: int | None = None

    def add(self, part: dict[str, Any]) -> None:
        if content := part.get("content"):
            self._add_content(content, self.text)
        if thoughts := part.get("reasoning") or part.get("reasoning_content"):
            self.reasoning.append(thoughts)
        for position, call in enumerate(part.get("tool_calls") or ()):
            known = self.calls.setdefault(call.get("index", position), {"name": "", "arguments": ""})
            function = call.get("function") or {}
            arguments = function.get("arguments") or ""
            known["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)
            known["name"] = known["name"] or function.get("name") or ""
            if call.get("id"):
                known["id"] = call["id"]

    def _add_content(self, content: Any, into: list[str]) -> None:
        if isinstance(content, str):
            into.append(content)
            return
        for block in content:
            if block.get("type") in ("thinking", "reasoning"):
                self._add_content(block.get(block["type"]) or block.get("text") or "", self.reasoning)
            else:
                into.append(block.get("text") or "")

    def length_in_tokens(self) -> int:
        pieces = [*self.text, *self.reasoning, *(call["arguments"] for call in self.calls.values())]
        return max(len(pieces), sum(map(len, pieces)) // CHARS_PER_TOKEN)

    def sample(self) -> Sample:
        calls = [_tool_call(call) for call in self.calls.values()]
        return make_sample(
            "".join(self.text),
            self.finish_reason,
            "".join(self.reasoning),
            self.tokens,
            [call for call in calls if call],
            has_invalid_call=None in calls,
        )


def _tool_call(call: dict[str, str]) -> ToolCall | None:
    try:
        arguments = json.loads(call["arguments"] or "{}", strict=False)
    except ValueError, RecursionError:
        return None
    is_valid = isinstance(arguments, dict) and call["name"]
    return ToolCall(name=call["name"], args=arguments, id=call.get("id")) if is_valid else None


class Completion:
    """A reply as it arrives. Bytes are only kept, and read when someone asks, from any thread."""

    def __init__(self, call: Call, max_tokens: int | None) -> None:
        self._call = call
        self._max_tokens = max_tokens
        self._lock = threading.RLock()
        self._unread: list[bytes] = []
        self._first_at = self._last_at = 0.0
        self._choices: defaultdict[int, _Choice] = defaultdict(_Choice)
        self._prompt_tokens: int | None = None
        self._total: dict[str, Any] | None = None
        self._error: Exception | None = None
        self._is_closed = False
        self._timed_tokens: list[int] = []
        self.is_miscounted = False

    def feed(self, data: bytes) -> None:
        self._last_at = time.monotonic()
        self._first_at = self._first_at or self._last_at
        with self._lock:
            self._unread.append(data)
        if self._call.watcher:
            self._tell_watcher()

    def read_whole(self, body: bytes) -> list[Sample]:
        self._is_closed = True
        self._take_frames([body], "message")
        return self.end()

    def end(self) -> list[Sample]:
        self._catch_up(b"\n")
        self._first_at = 0.0  # Nothing more is being written.
        if self._error:
            raise self._error
        choices = [self._choices[index] for index in sorted(self._choices)]
        if not choices or not (self._is_closed or all(choice.finish_reason for choice in choices)):
            raise MalformedReplyError("the reply holds no whole choices")
        total = self._total
        if total and len(choices) == 1:
            choices[0].tokens = total["completion_tokens"]
        draws = [choice.sample() for choice in choices]
        self._call.mark_answered(draws, self._usage_of_all(draws))
        self._call.thought_unseen = bool(
            total and (total.get("completion_tokens_details") or {}).get("reasoning_tokens")
        )
        return draws

    def finished(self) -> dict[int, Sample]:
        with self._lock:
            self._catch_up()
            ended = {index: it.sample() for index, it in self._choices.items() if it.finish_reason}
        return {index: draw for index, draw in ended.items() if draw.finish_reason != "abort"}

    def running_usage(self) -> Tokens:
        with self._lock:
            self._catch_up()
            choices = [*self._choices.values()]
            reported = sum(choice.tokens or 0 for choice in choices)
            guessed = sum(map(self._unreported, choices))
            if self._prompt_tokens is None:
                return self._call.guess(guessed)
            return usage_of(self._prompt_tokens, reported + guessed, estimated=guessed)

    def _unreported(self, choice: _Choice) -> int:
        """All its tokens if the server counts none as it goes, else those written since the last chunk."""
        if choice.tokens is None:
            return choice.length_in_tokens()
        if choice.finish_reason or not choice.tokens or not self._first_at:
            return 0
        silence, elapsed = time.monotonic() - self._last_at, self._last_at - self._first_at
        measurable = choice.tokens > 1 and elapsed > 0
        since = (choice.tokens - 1) * silence / elapsed if measurable else self._call.pace.tokens_in(silence)
        room = self._max_tokens - choice.tokens if self._max_tokens else STREAM_INTERVAL
        return max(0, min(round(since), STREAM_INTERVAL - 1, room))

    def _usage_of_all(self, draws: list[Sample]) -> Tokens | None:
        if self._prompt_tokens is None:
            return None
        if self._total is None:
            return self.running_usage()
        completion_tokens = self._total["completion_tokens"]
        # llama-server times each choice alone, and some builds give that choice's count as the total.
        if len(self._timed_tokens) == len(draws) > 1:
            completion_tokens, others = sum(self._timed_tokens), 0
        else:
            others = sum(map(tokens_by_length, draws[1:])) * (self._timed_tokens == [completion_tokens])
        self.is_miscounted = others > 0
        return usage_of(self._prompt_tokens, completion_tokens + others, estimated=others)

    def _tell_watcher(self) -> None:
        watcher = self._call.watcher
        with self._lock:
            self._catch_up()
            for choice in self._choices.values():
                if watcher and choice.finish_reason not in (None, "length"):
                    watcher.saw_solution()
                elif watcher and (choice.reasoning or (choice.text and choice.text[-1].strip())):
                    watcher.saw_start("".join(choice.text[:3]), "".join(choice.reasoning[:1]))

    def _catch_up(self, ending: bytes = b"") -> None:
        with self._lock:
            *lines, unfinished = b"".join([*self._unread, ending]).split(b"\n")
            self._unread = [unfinished]
            frames = [line[5:].strip() for line in lines if line.startswith(b"data:")]
            self._is_closed |= b"[DONE]" in frames
            self._take_frames([frame for frame in frames if frame and frame != b"[DONE]"], "delta")

    def _take_frames(self, frames: list[bytes], part: str) -> None:
        try:
            for frame in json.loads((b"[%b]" % b",".join(frames)).decode(errors="replace")):
                self._take(frame, part)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            self._error = self._error or MalformedReplyError(f"the reply is no chat completion: {error!r}")

    def _take(self, frame: dict[str, Any], part: str) -> None:
        if error := frame.get("error"):
            self._error = ServerError(error)
            return
        if "timings" in frame and frame.get("usage"):
            self._timed_tokens.append(frame["timings"].get("predicted_n", 0))
        entries = frame.get("choices") or ()
        for position, entry in enumerate(entries):
            choice = self._choices[position if part == "message" else entry.get("index", 0)]
            choice.add(entry[part] if part == "message" else entry.get(part) or {})
            choice.finish_reason = entry.get("finish_reason") or choice.finish_reason
        usage = frame.get("usage")
        if usage and usage.get("completion_tokens") is not None:
            self._prompt_tokens = usage.get("prompt_tokens") or 0
            if part == "delta" and len(entries) == 1:
                choice.tokens = usage["completion_tokens"]
            else:
                self._total = usage
