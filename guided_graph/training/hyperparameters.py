"""The settings of `train`. The defaults are those of the paper's Appendix F."""

from pydantic import Field

from guided_graph.settings import Validated


class TrainingSettings(Validated):
    learning_rate: float = Field(default=5e-5, gt=0)
    epochs: int = Field(default=3, ge=1)
    batch_size: int = Field(default=2, ge=1)
    gradient_accumulation: int = Field(default=2, ge=1)
    lora_rank: int | None = Field(default=None, ge=1)
    max_length: int | None = Field(default=None, ge=1)
    seed: int = 21
