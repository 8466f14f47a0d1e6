"""What is drawn, and from which questions. Only HumanEval's token limit changed after the first sample."""

import random
import re
from typing import NamedTuple

from tests.support import read_jsonl

MODEL = "HuggingFaceTB/SmolLM3-3B"
DECODING = {"temperature": 0.8, "top_p": 0.95, "thinking": False}
# Without the switch, the model's template writes today's date into every prompt.
SYSTEM_PROMPT = "You are a helpful assistant. /system_override"
PROGRAM_PROMPT = """Problem:
{question}

Write a short Python program that works out the answer and prints it, with nothing else. \
Keep it exact: print an integer or a fraction, not a rounded number. You may use sympy.
Reply with the code alone, in one ```python block."""

QUESTIONS = 100
LIVE_QUESTIONS = 20
CONCEPTS = 3
ORDER_SEED = 0
SEEDS = {"plain": 1, "fresh": 2, "guided": 3, "program": 4, "inputs": 5, "concepts": 6, "live": 7}

_NUMBER = re.compile(r"-?(\d+(\.\d+)?|\\d?frac\{\d+\}\{\d+\})")


class Study(NamedTuple):
    name: str
    """Of its table, and of its file of questions."""
    title: str
    task: str
    first_row: int
    """Prompts were written on the rows before this one."""
    max_tokens: int
    plain: int
    """Samples on every question. A hard one gets as many again, and the guided ones."""
    per_concept: int
    programs: int
    budget: int
    """The default's: the largest at which it finds every sample that it asks for in the pools."""

    @property
    def full_vote(self):
        return 2 * self.plain

    def questions(self, folder):
        """Each question's row number and row, in the order in which they are drawn."""
        rows = list(enumerate(read_jsonl(folder / f"{self.name}.jsonl")))[self.first_row :]
        if self.task == "code":
            rows = [(number, row | {"test": row["test_case"]}) for number, row in rows]
        else:
            rows = [(it, row) for it, row in rows if row["level"] >= 3 and _NUMBER.fullmatch(row["answer"])]
        random.Random(ORDER_SEED).shuffle(rows)
        return rows


HUMANEVAL = Study(
    "humaneval", "HumanEval", "code", 10, max_tokens=1024, plain=6, per_concept=2, programs=0, budget=18
)
MATH500 = Study(
    "math500", "MATH-500, levels 3 to 5", "math", 40, 2048, plain=4, per_concept=1, programs=2, budget=8
)
STUDIES = {study.name: study for study in (HUMANEVAL, MATH500)}
