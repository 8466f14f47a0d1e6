"""Turn runs into fine-tuning data, and fine-tune on it."""

from typing import TYPE_CHECKING

from guided_graph._lazy import lazy_exports

if TYPE_CHECKING:
    from guided_graph.training.exporting import export as export
    from guided_graph.training.finetune import train as train
    from guided_graph.training.star import rationalize as rationalize

__all__, __getattr__ = lazy_exports(
    __name__, {"exporting": ["export"], "finetune": ["train"], "star": ["rationalize"]}
)
