"""Run a method over a data set, grade it, and report on it."""

from typing import TYPE_CHECKING

from guided_graph._lazy import lazy_exports

if TYPE_CHECKING:
    from guided_graph.evaluation.datasets import load_dataset as load_dataset
    from guided_graph.evaluation.diversity import label as label
    from guided_graph.evaluation.experiment import evaluate as evaluate
    from guided_graph.evaluation.experiment import sweep as sweep
    from guided_graph.evaluation.figures import report as report
    from guided_graph.evaluation.grading import grade as grade
    from guided_graph.evaluation.metrics import pass_at_k as pass_at_k
    from guided_graph.evaluation.page import write_page as write_page
    from guided_graph.evaluation.regrading import regrade as regrade
    from guided_graph.evaluation.runlog import RunLog as RunLog

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "datasets": ["load_dataset"],
        "diversity": ["label"],
        "experiment": ["evaluate", "sweep"],
        "figures": ["report"],
        "grading": ["grade"],
        "metrics": ["pass_at_k"],
        "page": ["write_page"],
        "regrading": ["regrade"],
        "runlog": ["RunLog"],
    },
)
