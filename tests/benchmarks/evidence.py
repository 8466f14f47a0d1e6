"""Does guidance help a real small model? Guided and repeated sampling at an equal budget.

    python -m tests.benchmarks.evidence DATA_FOLDER OUT_FOLDER

DATA_FOLDER holds humaneval.jsonl and math500.jsonl. Running it again resumes. The questions and settings
below were fixed before any result was seen, and leave out the rows that the prompts were tuned on.
"""

import random
import subprocess
import sys
from pathlib import Path

from tests.support import read_jsonl, write_jsonl

SOLVER = "HuggingFaceTB/SmolLM2-360M-Instruct"
EXPLORER = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
BUDGET = ["--concepts", "4", "--samples", "4", "--max-tokens", "320"]


def choose(data):
    def rows(name):
        return read_jsonl(data / name)

    easy = [row for row in rows("math500.jsonl")[40:] if row["level"] <= 2 and "[asy]" not in row["question"]]
    return {
        "humaneval": random.Random(0).sample(rows("humaneval.jsonl")[10:], 40),
        "math": random.Random(0).sample(easy, 24),
    }


def command(*arguments):
    subprocess.run([sys.executable, "-m", "guided_graph", *map(str, arguments)], check=True)


def main(data, out):
    out.mkdir(parents=True, exist_ok=True)
    sets = {name: write_jsonl(out / f"{name}.jsonl", rows) for name, rows in choose(data).items()}
    for name, questions in sets.items():
        for method in ("repeated", "guided"):
            command(
                "eval",
                questions,
                "--model",
                SOLVER,
                *BUDGET,
                "--method",
                method,
                "--out",
                out / name / method,
            )
    for name, questions in sets.items():
        concepts = out / f"{name}-concepts"
        # Only the concepts of this run are wanted, so it draws one sample of one token.
        command(
            "eval",
            questions,
            "--model",
            EXPLORER,
            "--concepts",
            4,
            "--budget",
            1,
            "--max-tokens",
            1,
            "--out",
            concepts,
        )
        command(
            "eval",
            questions,
            "--model",
            SOLVER,
            *BUDGET,
            "--concepts-from",
            concepts,
            "--out",
            out / name / "guided-by-1.7B",
        )
        command("report", out / name)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
