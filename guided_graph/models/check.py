"""Find out whether an endpoint samples the way the graph needs it to."""

from typing import NamedTuple

from guided_graph.models.backends import ChatModel
from guided_graph.models.loop import run_sync
from guided_graph.models.sampler import Reply, Sampler
from guided_graph.settings import Decoding

_PROMPT = "Invent a name for a fishing boat, and tell its story in one sentence."
_SAMPLES = 4


class Finding(NamedTuple):
    name: str
    ok: bool
    required: bool
    detail: str


def check_endpoint(model: ChatModel) -> list[Finding]:
    """Send a few short requests. Raises `SamplingError` if the endpoint does not answer."""
    sampler = Sampler(model)

    def sample(n: int, seed: int | None) -> Reply:
        reply = run_sync(sampler.sample(_PROMPT, n, Decoding(max_tokens=24, seed=seed)))
        if reply.failure:
            raise reply.failure
        return reply

    many = sample(_SAMPLES, None)
    first, again, other = (sample(1, seed).draws for seed in (1000, 1000, 2000))
    distinct = len({draw.text for draw in many.draws})
    checks = [
        ("reachable", True, True, "it answers chat requests", ""),
        (
            "honours n",
            many.usage["requests"] == 1,
            False,
            f"one request gave {_SAMPLES} samples",
            "each sample will be a request of its own, which is slower",
        ),
        (
            "honours seeds",
            first == again != other,
            False,
            "the same seed gave the same text, and another seed another",
            "seeded runs will not be repeatable",
        ),
        (
            "different samples",
            distinct > 1,
            True,
            f"{distinct} of {_SAMPLES} samples differ",
            "all samples are the same text; turn on sampling in the server, and turn off any reply cache",
        ),
        (
            "reports usage",
            many.usage["completion_tokens"] > 0,
            False,
            "token counts come with the reply",
            "token figures will be 0",
        ),
    ]
    return [Finding(name, ok, required, good if ok else bad) for name, ok, required, good, bad in checks]
