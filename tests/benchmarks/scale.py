"""The paper's training run, 10,000 questions of 100 samples, against an endpoint that answers at once."""

import math
import tempfile
from pathlib import Path

from tests.benchmarks.common import command, endpoint, numbered, row
from tests.support import write_jsonl


def run(options):
    row("questions", "command", "seconds", "peak MB")
    for count in (1_000, 10_000):
        with endpoint(speed=math.inf) as server, tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch) / "run"
            file = write_jsonl(Path(scratch) / "q.jsonl", [it | {"answer": "42"} for it in numbered(count)])
            for name, arguments in {
                "eval": ["eval", file, "--base-url", server.url, "--out", out],
                "report": ["report", out],
                "report --regrade": ["report", out, "--regrade", "--json"],
                "export": ["export", out, "--out", Path(scratch) / "pairs"],
            }.items():
                seconds, megabytes = command(*arguments)
                row(count, name, seconds, round(megabytes))
