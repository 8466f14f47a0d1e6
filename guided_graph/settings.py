"""Validated settings and limits. A run's setting beats the factory's, which beats the default."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model, model_validator

from guided_graph.errors import InputError

MAX_CONCEPTS = 128
MAX_BUDGET = 10_000
MAX_QUESTION_CHARS = 200_000
MAX_SAMPLES_PER_REQUEST = 128

DEFAULT_TEMPERATURE = 0.8
DEFAULT_TOP_P = 0.95
DEFAULT_MAX_TOKENS = 2048


class Validated(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Decoding(Validated):
    """How tokens are drawn. None leaves the choice to the model object."""

    temperature: float | None = Field(default=None, ge=0, le=2, description="Sampling temperature.")
    top_p: float | None = Field(default=None, gt=0, le=1, description="Nucleus sampling's probability mass.")
    max_tokens: int | None = Field(default=None, ge=1, description="The longest solution, in tokens.")
    seed: int | None = Field(
        default=None, description="Makes a run repeatable; each sample gets a seed of its own."
    )
    thinking: bool | None = Field(default=None, description="Whether a reasoning model thinks as it solves.")


class Settings(Decoding):
    task: str | None = Field(
        default=None,
        description="math, choice, code or general. Unset: choice if there are options, else math.",
    )
    max_concepts: int = Field(
        default=5, ge=0, le=MAX_CONCEPTS, description="K: concepts to look for; 0 is unguided."
    )
    samples_per_concept: int = Field(
        default=8, ge=1, le=MAX_BUDGET, description="M: solutions under each concept."
    )
    budget: int | None = Field(
        default=None, ge=1, le=MAX_BUDGET, description="Samples in all, in place of K x M."
    )
    spare_budget: Literal["unguided", "even", "none"] = Field(
        default="unguided", description="Where the share of concepts that were not found goes."
    )
    review_concepts: bool = Field(default=False, description="Pause after exploration to edit the concepts.")
    stop_early: bool = Field(
        default=False, description="Sample unguided first, and stop once the answer is settled."
    )
    concepts_per_call: int | None = Field(
        default=None,
        ge=1,
        le=MAX_CONCEPTS,
        description="Concepts to ask for at once. Unset: 1, or K with stop_early.",
    )
    plain_first: int = Field(
        default=4,
        ge=0,
        description="With stop_early, the unguided samples that may finish before exploration.",
    )
    lead: int = Field(
        default=3, ge=1, description="With stop_early, the lead in votes that settles a question at first."
    )
    first_wave: int | None = Field(
        default=None, ge=1, description="With stop_early, the samples in flight at the start."
    )
    accept_above: float = Field(default=0.5, ge=0, lt=1, description="A verifier's score above this accepts.")
    max_total_tokens: int | None = Field(
        default=None, ge=1, description="Cap on prompt plus completion tokens."
    )
    deadline: float | None = Field(
        default=None, gt=0, description="Seconds until the best answer so far is given."
    )

    @model_validator(mode="after")
    def _fits_the_limit(self) -> Self:
        if self.samples > MAX_BUDGET:
            raise ValueError(
                f"max_concepts x samples_per_concept is {self.samples}; the limit is {MAX_BUDGET}"
            )
        return self

    @property
    def samples(self) -> int:
        """The run's budget."""
        return self.budget or max(self.max_concepts, 1) * self.samples_per_concept

    @property
    def counts_arrivals(self) -> bool:
        """Whether each sample is a request of its own, since a reply with n samples arrives whole."""
        return self.stop_early or self.deadline is not None


class TreeShape(Validated):
    branching: int = Field(default=3, ge=1, le=32, description="Next thoughts for each path of the tree.")
    depth: int = Field(default=3, ge=1, le=5, description="Levels of the tree.")
    thought_tokens: int = Field(default=96, ge=1, description="The longest thought, in tokens.")


def _optional_fields() -> dict[str, Any]:
    return {
        name: (
            Annotated[field.annotation | None, *field.metadata, Field(description=field.description)],
            None,
        )
        for name, field in Settings.model_fields.items()
        if field.annotation
    }


if TYPE_CHECKING:

    class RunSettings(Settings): ...

else:
    # Studio's form submits a schema's defaults, which would override the factory's values. Hence no defaults.
    RunSettings = create_model(
        "RunSettings",
        __base__=Validated,
        __doc__="Settings for one run. A field left empty keeps the graph's own value.",
        **_optional_fields(),
    )


def validate[Schema: BaseModel](schema: type[Schema], values: Mapping[str, Any]) -> Schema:
    """Validate with pydantic, and report what is wrong in one line."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        causes = [
            f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": Value error, ")
            for fault in error.errors()
        ]
        raise InputError("Bad setting. " + "; ".join(causes)) from None


def settings_for_run(factory: Settings, context: object) -> Settings:
    # In a subgraph the context is the parent's object, whose fields mean something else.
    if not isinstance(context, RunSettings):
        return factory
    changes = context.model_dump(exclude_none=True)
    if "samples_per_concept" in changes:
        changes.setdefault("budget", None)  # The factory's would override it.
    return validate(Settings, factory.model_dump() | changes)
