"""Feed everything that reads a model's text with odd replies, and report crashes and slow inputs.

    python -m benchmarks.fuzz --minutes 30

A reply is a random mix of the pieces that the readers look for, a few of them repeated to 8 KB, or a formula.
It is slow if four times its length takes over ten times as long, if it takes over a second of CPU time, or if
the symbolic comparison runs out of time.
"""

import argparse
import contextlib
import gc
import random
import re
import signal
import time
from collections import Counter

from guided_graph.errors import NoAnswerError
from guided_graph.method.approaches import new_approaches, parse_approaches
from guided_graph.method.concepts import concept_key, has_no_more, parse_concepts
from guided_graph.tasks.builtin import TASKS
from guided_graph.tasks.chat import CHAT
from guided_graph.tasks.math.extraction import extract_math
from guided_graph.tasks.replies import without_follow_up
from guided_graph.tasks.structured import structured_task
from guided_graph.tasks.thoughts import is_still_thinking, split_thoughts

LATEX = r"""
\boxed{ \text{ \mathrm{ \frac{ \frac \sqrt{ \sqrt \left( \right) \[ \] \( \) \{ \} \\ \, ^{ _{ \pm \cup \le
\in \over \pi \sin \log \gcd( \max( \binom{ \lfloor \rfloor \infty \cdot \circ \rm \approx \begin{pmatrix}
\end{pmatrix} \overline{ \mathbf{ \mu \Omega {,} ** $$ ``` ~~~ ... ####
"""
ATOMS = r"0 1 2 9 0.1 99999 10^{99} 10^{-999} 9^{9^{9}} x y n e i \pi \infty".split()
FORMULAS = r"""
@+@ @-@ (@)(@) \frac{@}{@} (@)^{@} 9^{@} \sqrt{@} \sqrt[@]{@} (@)! \binom{@}{@} |@| \sin(@) \tan(@) \arcsin(@)
\cosh(@) \tanh(@) \ln(@) \log_{@}(@) \exp(@) \max(@,@) \gcd(@,@) \lfloor{@}\rfloor (@)\mod(@) f(@)
""".split()
PIECES = [
    *" \t\n\r.!?,;:*_#>-+=^/|%$&'\"`()[]{}<\\@~°²½π√−€０٣\0\ud800",
    *"0 1 1.5 1,000 1e999 9^{9} x y a A B I e m i f( (A) B) km °C am th and or not is the of per".split(),
    *LATEX.split(),
    *"<think> </think> <|channel> <channel|> <|channel|>final <|im_end|> assistantfinal analysis".split(),
    *("Final answer: ", "The answer is ", '"answer": ', '{"answer": "', "<answer>", "Question: ", "Option "),
    *("Wait, ", "that is wrong", "Check: ", " is correct", "maybe ", " because ", "million", "yes, ", "iron"),
    *(
        "Concept: ",
        "theorem ",
        " is a ",
        "use ",
        "Use ",
        "1. ",
        "- ",
        "\n\n",
        " or ",
        " and ",
        ", ",
        ". ",
        " = ",
    ),
    *(
        "```python\n",
        "def f(x):\n",
        "    ",
        "return ",
        "class A:\n",
        "import os\n",
        "lambda: ",
        "if x:",
        '"""',
    ),
    *("print(", "assert ", "x + ", "f(1)\n", "x = 1\n", ">>> "),
]
OPENINGS = [
    "",
    "",
    "\\boxed{",
    "Final answer: ",
    "The answer is ",
    "```python\ndef f(x):\n    return ",
    "<think>",
]
CLOSINGS = ["", "", "}", ".", "x", "\n```", "\nFinal answer: 1", " \\boxed{1}"]
PROBLEM = {"question": "def f(x):\n    '''Find a + b.'''", "options": ["1", "iron", "$2\\pi$", "x + y"]}
PUMPED_CHARS = 8000
LIMIT_SECONDS = 1


def _voter(task):
    def read(reply):
        answer = None
        with contextlib.suppress(NoAnswerError):
            answer = task.extract(reply, PROBLEM)
        if answer is not None:
            assert answer.strip(), "a blank answer"
            task.key(answer)
            task.free_form(answer)
            for other in ("1", "x + y = 1", answer + " ", f"0 + {answer}") if task.confirm else ():
                task.confirm(answer, other)

    return read


FUZZED_TASKS = [*TASKS.values(), CHAT, structured_task({"type": "object"}, None)]
READERS = {task.name: _voter(task) for task in FUZZED_TASKS} | {
    "approaches": lambda reply: new_approaches(parse_approaches(reply, "Find 1.", truncated=True), []),
    "thoughts": lambda reply: (split_thoughts(reply), is_still_thinking(reply)),
    "concepts": lambda reply: (has_no_more(reply), [concept_key(it) for it in parse_concepts(reply)]),
    "follow-up": lambda reply: without_follow_up(reply, extract_math),
}


class RunawayError(BaseException):
    pass


def _stop(*_):
    raise RunawayError


def _seconds(read, reply):
    gc.disable()  # A collection would be timed as this reply's work.
    started = time.process_time()
    signal.setitimer(signal.ITIMER_VIRTUAL, LIMIT_SECONDS)
    try:
        read(reply)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        gc.enable()
    return time.process_time() - started


def fault(read, opening, middle, closing, repeats):
    try:
        seconds = _seconds(read, opening + middle * repeats + closing)
        if (
            repeats > 1
            and seconds > 0.01
            and _seconds(read, opening + middle * repeats * 4 + closing) > 10 * seconds
        ):
            return "more than linear time"
    except RunawayError:
        return "slow"
    except Exception as error:
        return f"{type(error).__name__}: {str(error)[:60]}"
    return None


def expression(rng, depth):
    if not depth or rng.random() < 0.2:
        return rng.choice(ATOMS)
    return re.sub("@", lambda _: expression(rng, depth - 1), rng.choice(FORMULAS))


def draw(rng):
    def mix(most):
        return "".join(rng.choices(PIECES, k=rng.randint(1, most)))

    opening, closing = rng.choice(OPENINGS), rng.choice(CLOSINGS)
    if rng.random() < 0.1:
        return "\\boxed{", expression(rng, rng.randint(1, 5)), rng.choice(["}", "}", " = y}", " < 1}"]), 1
    if rng.random() < 0.5:
        return opening, mix(rng.choice([4, 12, 40])), closing, 1
    middle = mix(3)
    # Math answers of over 1,000 characters are refused, so shorter runs reach further.
    repeats = rng.choice([PUMPED_CHARS, PUMPED_CHARS, 900]) // len(middle)
    return opening + mix(3) * rng.randint(0, 1), middle, mix(3) * rng.randint(0, 1) + closing, repeats


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    signal.signal(signal.SIGVTALRM, _stop)
    rng, replies, faults = random.Random(options.seed), 0, Counter()
    end = time.monotonic() + 60 * options.minutes
    while time.monotonic() < end:
        case = draw(rng)
        replies += 1
        for name, read in READERS.items():
            if found := fault(read, *case):
                faults[name] += 1
                print(name, found, ascii(case), flush=True)
    print(f"{replies} replies in {time.process_time():.0f} s of CPU time; faults: {dict(faults)}")
    return int(bool(faults))


if __name__ == "__main__":
    raise SystemExit(main())
