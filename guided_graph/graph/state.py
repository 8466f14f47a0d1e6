"""What a run holds between steps: plain dicts only, so that any checkpointer can store them."""

from collections.abc import Sequence
from typing import Annotated, Any, NotRequired, TypedDict

from langgraph.channels import EphemeralValue, LastValue
from langgraph.errors import EmptyChannelError
from pydantic import Field

from guided_graph.records import Candidate, Fault, Problem, Result, Tokens

STATE_FORMAT = 2
# Format 1 lacks the keys that are NotRequired here, and what else it holds is derived now.
READABLE_FORMATS = (1, 2)


class Question(TypedDict):
    """The input. A field that is left empty is unset."""

    # These channels last one step, so that nothing carries over on a reused thread.
    question: Annotated[str, Field(description="The question to answer."), EphemeralValue]
    context: NotRequired[
        Annotated[
            str | list[Any] | None,
            Field(description="Shown before the question: text, or a list of texts or Documents."),
            EphemeralValue,
        ]
    ]
    options: NotRequired[
        Annotated[list[str] | None, Field(description="2 to 26 choices, which get letters."), EphemeralValue]
    ]
    entry_point: NotRequired[
        Annotated[str | None, Field(description="The function that a program must define."), EphemeralValue]
    ]
    given_concepts: NotRequired[
        Annotated[
            list[str] | None, Field(description="Skip exploration, and use exactly these."), EphemeralValue
        ]
    ]
    found_concepts: NotRequired[
        Annotated[
            list[str] | None,
            Field(description="Skip exploration, and use these within the usual budget."),
            EphemeralValue,
        ]
    ]
    previous_result: NotRequired[
        Annotated[
            dict[str, Any] | None,
            Field(description="An earlier result of this question. Only what its budget lacks is drawn."),
            EphemeralValue,
        ]
    ]


class Run(TypedDict):
    """Fixed when a run starts, so that a resumed run needs no context."""

    format: int
    problem: Problem
    settings: dict[str, Any]
    started: float
    exact_concepts: bool
    supplied_concepts: NotRequired[bool]
    inherited: NotRequired[int]
    """The candidates that came with `previous_result`."""


class Job(TypedDict):
    """One request's worth of samples."""

    run: Run
    share: int
    concept: str | None
    samples: int
    left_in_share: int
    first_sample: int
    """The offset of its seeds."""
    max_tokens: int | None


class Batch(TypedDict):
    """What one `generate` drew under one concept."""

    concept: NotRequired[str | None]
    prompt: NotRequired[str]
    candidates: list[Candidate]
    usage: Tokens
    errors: list[Fault]
    next_sample: NotRequired[int]
    """Past the samples that were started, so that an aborted one leaves no seed to be used twice."""


class _Inbox(LastValue[dict[str, Batch]]):
    """Updates are merged, and None empties it. It is absent then, which keeps it out of a run's output."""

    def update(self, values: Sequence[dict[str, Batch] | None]) -> bool:
        for batches in values:
            self.value = {} if batches is None else (self.value if self.is_available() else {}) | batches
        return bool(values)

    def is_available(self) -> bool:
        return super().is_available() and bool(self.value)

    def get(self) -> dict[str, Batch]:
        if not self.is_available():
            raise EmptyChannelError
        return super().get()


class Output(Result):
    """LangGraph's server shows a step's update only as far as it is output, hence the two passing keys."""

    explorer_reply: NotRequired[Annotated[str, EphemeralValue]]
    arrived: NotRequired[Annotated[dict[str, Batch], _Inbox]]
    """What `tally` has yet to count."""


class State(Output):
    run: Run
    explored: int
    """Exploration steps taken."""
    misses: int
    """Junk or repeated replies in a row."""
    next_sample: NotRequired[dict[str, int]]
    """By concept, and under "" for the unguided samples."""
    standing: NotRequired[dict[str, Any]]
    """The vote so far. Counting may be slow, so the router is handed the count."""
