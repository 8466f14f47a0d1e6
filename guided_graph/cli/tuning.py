"""`export` and `train`."""

import json
from typing import Any

from guided_graph.training import exporting, finetune


def export(options: dict[str, Any]) -> int:
    print(json.dumps(exporting.export(**options), indent=2))
    return 0


def train(options: dict[str, Any]) -> int:
    print(json.dumps(finetune.train(**options), indent=2))
    return 0
