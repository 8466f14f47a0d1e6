"""The plain dicts that all layers share. They are stored in checkpoints and run logs as they are."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

from guided_graph.errors import FaultKind

ExplorationStop = Literal[
    "max_concepts", "exhausted", "no_progress", "given", "error", "deadline", "max_total_tokens"
]
StopReason = Literal[
    "budget", "agreement", "verified", "one_wave", "deadline", "max_total_tokens", "max_tokens"
]


class Problem(TypedDict):
    """What a model is shown."""

    question: str
    context: NotRequired[str | None]
    options: NotRequired[list[str] | None]
    entry_point: NotRequired[str | None]


class ToolCall(TypedDict):
    name: str
    args: dict[str, Any]
    id: str | None


class Sample(NamedTuple):
    """One reply of a model, before any task has read it."""

    text: str
    finish_reason: str
    """`stop` if the model ended it, also by calling tools; `length` if `max_tokens` did."""
    reasoning: str = ""
    tokens: int | None = None
    tool_calls: tuple[ToolCall, ...] = ()


class Candidate(TypedDict):
    text: str
    concept: str | None
    answer: str | None
    finish_reason: str
    reasoning: NotRequired[str]
    """A reasoning model's thoughts, which `text` does not hold."""
    tokens: NotRequired[int]
    """Its completion tokens, where they were counted for each sample."""
    voted_for: NotRequired[str | None]
    """The answer in `ranking` that it was counted under; None if it cast no vote."""
    tool_calls: NotRequired[list[ToolCall]]
    feedback: NotRequired[str]
    score: NotRequired[float]
    verifier_error: NotRequired[str]


class Tokens(TypedDict):
    requests: int
    prompt_tokens: int
    completion_tokens: int
    estimated_tokens: NotRequired[int]
    """The part of the two counts that is a guess: aborted samples' tokens that no server reported."""


class Usage(Tokens):
    """Totals for a run. `exploration` is the part of them that was spent before solving."""

    exploration: Tokens


class Agreement(TypedDict):
    votes: int
    total: int
    concepts: int
    decided: bool
    """Whether a pipeline may act on the answer with no person's check."""
    reason: NotRequired[str]
    """Why it is undecided."""


class Ranked(TypedDict):
    """One distinct answer, with the concepts under which it was given."""

    answer: str
    votes: int
    concepts: list[str]


class Asked(TypedDict):
    question: str
    digest: str
    """Of the question with its context and options, which tells `previous_result` from another's."""
    verifier: NotRequired[str]
    """Stands for the verifier object that gave the scores, so that it is not asked twice."""
    test_inputs: NotRequired[str]
    """Under `run_code`, the model's reply with the inputs on which programs were compared."""


class Branch(TypedDict):
    """One concept's part in a run; `concept` is None for the unguided samples."""

    concept: str | None
    samples: int
    votes: dict[str, int]
    usage: Tokens


class Fault(TypedDict):
    stage: Literal["explore", "generate", "extract", "verify", "tally"]
    concept: str | None
    message: str
    missing_samples: int
    kind: NotRequired[FaultKind]


class Result(TypedDict):
    """The output of every graph."""

    answer: str | None
    winner: Candidate | None
    agreement: Agreement
    ranking: list[Ranked]
    structured_response: Any
    asked: Asked
    concepts: list[str]
    candidates: list[Candidate]
    by_concept: list[Branch]
    usage: Usage
    errors: list[Fault]
    exploration_stop: ExplorationStop | None
    stop_reason: StopReason | None


def sum_tokens(parts: Iterable[Tokens] = ()) -> Tokens:
    total = Tokens(requests=0, prompt_tokens=0, completion_tokens=0)
    for part in parts:
        total["requests"] += part["requests"]
        total["prompt_tokens"] += part["prompt_tokens"]
        total["completion_tokens"] += part["completion_tokens"]
        if estimated := part.get("estimated_tokens"):
            total["estimated_tokens"] = total.get("estimated_tokens", 0) + estimated
    return total


def total_tokens(tokens: Tokens) -> int:
    return tokens["prompt_tokens"] + tokens["completion_tokens"]
