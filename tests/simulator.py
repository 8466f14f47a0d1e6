"""A simulated vLLM endpoint: a real HTTP server with continuous batching, and no model.

A decode step takes 5 ms, plus 0.02 ms for each running sequence and 0.01 ms for each uncached prompt token.
At most 256 sequences run. These constants are an assumption for a 3B model on one large GPU.
"""

import argparse
import asyncio
import contextlib
import json
import math
import random
import re
import subprocess
import sys
import threading
import time
from collections import Counter, deque
from dataclasses import dataclass, field
from pathlib import Path

from aiohttp import web

MODEL = "simulated"
CONCEPT_TOKENS = 12
_SYLLABLES = "ba de fi go hu ka le mi no pu ra te".split()


def concept_name(index):
    return f"{_SYLLABLES[index % 12]}{_SYLLABLES[index // 12 % 12]}rian lemma".capitalize()


def listed_concepts(prompt):
    return re.findall(r"^- (.+)$", prompt, re.M)


def asks_for_a_name(prompt):
    return "name alone" in prompt


@dataclass
class Behaviour:
    """What the server does. Tests change these between requests."""

    speed: float = math.inf
    """A multiple of the stated speed; infinite answers at once."""
    gpus: int = 1
    median_tokens: int = 400
    n_mode: str = "honour"
    api_key: str | None = None
    context_tokens: int = 32768
    knows_vllm_fields: bool = True
    queue_limit: float = math.inf
    """In samples, as vLLM counts them."""
    fault_rate: float = 0
    recorded: dict = field(default_factory=dict)
    """The answers to give to each question, in order."""
    reply: object = None
    """A function of (prompt, body, index) that gives a text, a (text, finish_reason) or None."""
    fault: object = None
    """A function of (prompt, body) that gives a status, "drop", "stall", "malformed", "empty" or None."""


@dataclass(eq=False)
class _Request:
    unfinished: int
    done: asyncio.Future


class _Gpu:
    def __init__(self, server):
        self.server = server
        self.waiting, self.ends = deque(), {}
        self.step = self.running = 0
        self.task = None

    def submit(self, lengths, uncached):
        request = _Request(len(lengths), asyncio.get_running_loop().create_future())
        self.waiting.extend((request, length, uncached * (i == 0)) for i, length in enumerate(lengths))
        self.task = self.task or asyncio.create_task(self._run())
        return request

    def abort(self, request):
        self.waiting = deque(entry for entry in self.waiting if entry[0] is not request)
        for requests in self.ends.values():
            self.running -= requests.count(request)
            requests[:] = [other for other in requests if other is not request]

    async def _run(self):
        clock = time.monotonic()
        while self.running or self.waiting:
            milliseconds = 5
            while self.waiting and self.running < 256:
                request, length, uncached = self.waiting.popleft()
                self.ends.setdefault(self.step + length, []).append(request)
                self.running += 1
                milliseconds += 0.01 * uncached
            clock += (milliseconds + 0.02 * self.running) / 1000 / self.server.behaviour.speed
            await asyncio.sleep(clock - time.monotonic())
            self.step += 1
            self.server.decoded_tokens += self.running
            for request in self.ends.pop(self.step, []):
                self.running -= 1
                request.unfinished -= 1
                if not request.unfinished and not request.done.done():
                    request.done.set_result(None)
        self.task = None


class Simulator:
    def __init__(self, keep_requests=True, **behaviour):
        self.behaviour = Behaviour(**behaviour)
        self.requests = deque(maxlen=None if keep_requests else 0)
        self.headers = deque(maxlen=100)
        self._gpus = [_Gpu(self) for _ in range(self.behaviour.gpus)]
        self._faults = random.Random(0)
        self.active = self._samples_held = 0
        self.reset()

    def reset(self):
        self.requests.clear()
        self.usage = Counter()
        self.decoded_tokens = self.most_active = 0
        self._solutions = Counter()
        self._cached = set()

    @property
    def prompts(self):
        return [body["messages"][-1]["content"] for body in self.requests]

    @property
    def solving(self):
        return [body for body in self.requests if not asks_for_a_name(body["messages"][-1]["content"])]

    def _sample(self, prompt, body, index):
        """Text, finish reason and length. The i-th solution to a question is the same whoever asks."""
        limit = body.get("max_completion_tokens") or body.get("max_tokens") or 2048
        scripted = self.behaviour.reply and self.behaviour.reply(prompt, body, index)
        if scripted is not None:
            text, reason = (scripted, "stop") if isinstance(scripted, str) else scripted
            return text, reason, min(len((text or "").split()) + 1, limit)
        if asks_for_a_name(prompt):
            return concept_name(len(listed_concepts(prompt))), "stop", CONCEPT_TOKENS
        if "APPROACH 1:" in prompt:
            return (
                "\n".join(f"APPROACH {i + 1}: {concept_name(i)}" for i in range(3)),
                "stop",
                3 * CONCEPT_TOKENS,
            )
        if "one whole number" in prompt:
            return str(len(prompt) % 11), "stop", 2
        question = (re.search(r'"[^"\n]*" and concatenate|\bQ\d+\b', prompt) or [""])[0]
        number = self._solutions[question]
        self._solutions[question] += 1
        if "next step" in prompt:
            return f"Try idea {number}.", "stop", CONCEPT_TOKENS
        rng = random.Random(f"{question} {number}")
        length = max(1, min(round(rng.lognormvariate(math.log(self.behaviour.median_tokens), 0.5)), 2048))
        recorded = self.behaviour.recorded.get(question)
        answer = (
            recorded[number % len(recorded)] if recorded else 42 if rng.random() < 0.7 else rng.randrange(9)
        )
        work = f"Attempt {number}. " + "and " * min(length, limit)
        if length > limit:
            return work, "length", limit
        return (
            work + (f"\nThe final answer is \\boxed{{{answer}}}." if answer is not None else ""),
            "stop",
            length,
        )

    def _refusal(self, body, prompt, request):
        behaviour, n = self.behaviour, body.get("n", 1)
        sent_key = request.headers.get("Authorization")
        if behaviour.api_key and sent_key != f"Bearer {behaviour.api_key}":
            return 401, f"Incorrect API key: {sent_key}"
        if body["model"] != MODEL:
            return 404, f"The model `{body['model']}` does not exist."
        if len(prompt) // 4 > behaviour.context_tokens:
            return 400, f"This model's maximum context length is {behaviour.context_tokens} tokens."
        if (body.get("max_completion_tokens") or 0) > behaviour.context_tokens:
            return 400, f"max_tokens cannot be greater than max_model_len={behaviour.context_tokens}."
        if n > 128 or (n > 1 and (behaviour.n_mode == "refuse" or body.get("temperature") == 0)):
            return 400, "Only one completion choice is allowed"
        if not behaviour.knows_vllm_fields and (unknown := {"top_k", "presence_penalty"} & body.keys()):
            return 422, f"Unexpected fields in the request: {unknown}"
        if re.search("[\ud800-\udfff]", prompt):
            return 400, "TextEncodeInput must be Union[TextInputSequence, ...]"
        if self._samples_held + n > behaviour.queue_limit:
            return 503, "The engine is currently busy and cannot accept new requests."
        return None

    async def _chat(self, request):
        body = await request.json()
        prompt = body["messages"][-1]["content"]
        self.requests.append(body)
        self.headers.append(request.headers.copy())
        fault = self.behaviour.fault and self.behaviour.fault(prompt, body)
        if self._faults.random() < self.behaviour.fault_rate:
            fault = self._faults.choice([503, 429, "drop", "stall", "malformed", "empty"])
        if refusal := self._refusal(body, prompt, request) or (isinstance(fault, int) and (fault, "Failing")):
            return web.json_response({"error": {"message": refusal[1]}}, status=refusal[0])
        self.active += 1
        self._samples_held += body.get("n", 1)
        self.most_active = max(self.most_active, self.active)
        try:
            if fault == "stall":
                await asyncio.sleep(3600)
            if fault == "drop":
                request.transport.abort()
            if fault == "empty":
                return web.json_response({"choices": []})
            if fault:
                return web.Response(text='{"choices": [{', content_type="application/json")
            return await self._complete(body, prompt)
        finally:
            self.active -= 1
            self._samples_held -= body.get("n", 1)

    async def _complete(self, body, prompt):
        n = 1 if self.behaviour.n_mode == "ignore" else body.get("n", 1)
        samples = [self._sample(prompt, body, index) for index in range(n)]
        lengths = [length for _, _, length in samples]
        if self.behaviour.speed != math.inf:
            blocks = {hash(prompt[:end]) for end in range(64, len(prompt), 64)}
            uncached = len(prompt) // 4 - 16 * len(blocks & self._cached)
            self._cached |= blocks
            gpu = min(self._gpus, key=lambda gpu: gpu.running + len(gpu.waiting))
            job = gpu.submit(lengths, uncached)
            try:
                await job.done
            except asyncio.CancelledError:
                gpu.abort(job)
                raise
        usage = {"prompt_tokens": len(prompt) // 4, "completion_tokens": sum(lengths)}
        self.usage.update(usage, requests=1)
        choices = [
            {"index": index, "message": {"role": "assistant", "content": text}, "finish_reason": reason}
            for index, (text, reason, _) in enumerate(samples)
        ]
        if body.get("tools") and body["messages"][-1]["role"] == "user":
            call = {
                "name": body["tools"][0]["function"]["name"],
                "arguments": json.dumps({"question": prompt}),
            }
            choices[0]["message"] |= {
                "content": None,
                "tool_calls": [{"id": "1", "type": "function", "function": call}],
            }
        usage["total_tokens"] = sum(usage.values())
        return web.json_response(
            {"id": "x", "object": "chat.completion", "model": MODEL, "choices": choices, "usage": usage}
        )

    async def _models(self, request):
        if (
            self.behaviour.api_key
            and request.headers.get("Authorization") != f"Bearer {self.behaviour.api_key}"
        ):
            return web.json_response({"error": "Unauthorized"}, status=401)
        self.headers.append(request.headers.copy())
        return web.json_response({"object": "list", "data": [{"id": MODEL}]})

    async def _metrics(self, request):
        return web.Response(
            text=f"vllm:num_requests_running {sum(gpu.running for gpu in self._gpus)}\n"
            f"vllm:generation_tokens_total {self.decoded_tokens}\n"
        )

    async def _take_counts(self, request):
        counts = {**self.usage, "decoded_tokens": self.decoded_tokens}
        self.reset()
        return web.json_response(counts)

    async def _start(self):
        app = web.Application(client_max_size=1 << 24)
        app.add_routes(
            [
                web.post("/v1/chat/completions", self._chat),
                web.get("/v1/models", self._models),
                web.get("/metrics", self._metrics),
                web.post("/counts", self._take_counts),
            ]
        )
        self._runner = web.AppRunner(app, handler_cancellation=True, access_log=None, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=4096).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *error):
        if not self._loop.is_closed():
            asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()


def recorded_answers(rows):
    return {
        re.search(r'"[^"\n]*" and concatenate', row["question"])[0]: row["sampled_answers"] for row in rows
    }


@contextlib.contextmanager
def simulator_process(**behaviour):
    """The simulator in a process of its own, so that it does not share an interpreter with what is timed."""
    command = [sys.executable, str(Path(__file__)), "--from-stdin"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            print(json.dumps(behaviour), file=process.stdin, flush=True)
            yield process.stdout.readline().strip()
        finally:
            process.kill()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--from-stdin", action="store_true", help="read the behaviour as one line of JSON")
    chosen = json.loads(input()) if parser.parse_args().from_stdin else {"speed": 1}
    with Simulator(keep_requests=False, **chosen) as simulator:
        print(simulator.url, flush=True)
        sys.stdin.read()
