"""Do a model's answers suffer in 8 bits? Its greedy answers, beside those that it gives unquantised.

oneDNN is limited to AVX2 for the 8-bit run, so that it gets the coarser of the two kernels on any CPU.
"""

import argparse
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean

import torch
from langchain_core.messages import HumanMessage

from benchmarks.common import data, row
from guided_graph import local_model
from guided_graph.evaluation.reporting.metrics import paired_difference
from guided_graph.models.local.factory import DEFAULT_LOCAL_MODEL
from guided_graph.models.local.hardware import fastest_dtype
from guided_graph.tasks.builtin import TASKS
from guided_graph.tasks.problems import statement
from guided_graph.tasks.prompts import Prompts
from tests.support import SHARED
from tests.tasks.grading import is_right

COMPARED_REPLIES = 12


def gsm8k(options):
    """The task, the token limit, and each problem with its prompt."""
    task = TASKS["math"]
    problems = [
        {"question": it["question"], "answer": it["ground_truth"].rpartition("A: ")[2]}
        for it in data(options, "gsm8k_model_solutions")
    ]
    return task, 384, [(it, Prompts().solve(task, it)) for it in problems]


def commonsenseqa(options):
    """A bare letter seldom changes by chance, as a long solution does, so this interval is far narrower."""
    problems = data(options, "commonsenseqa")
    return TASKS["choice"], 1, [(it, f"{statement(it)}\nReply with the letter alone.") for it in problems]


@torch.inference_mode()
def log_chances(model, prompt, reply):
    """Of every token, at each place in the reply."""
    start = model.template.encode([HumanMessage(prompt)], None, model.thinking)
    tokens = torch.tensor([start + model.tokenizer.encode(reply)])
    logits = model.llm.pipeline.model(tokens, use_cache=False).logits
    return logits[0, len(start) - 1 : -1].float().log_softmax(dim=-1)


def answer(name, dtype, max_tokens, prompts, texts=None):
    """The model's replies, and its chances along `texts`, or else along its own first replies."""
    model = local_model(name, device="cpu", dtype=dtype, temperature=0, max_tokens=max_tokens, thinking=False)
    replies = [it.text for it in model.batch(prompts, {"max_concurrency": 128})]
    pairs = zip(prompts[:COMPARED_REPLIES], texts or replies, strict=False)
    return replies, torch.cat([log_chances(model, *it) for it in pairs]).numpy()


def in_own_process(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        replies, chances = process.submit(answer, *arguments).result()
    return replies, torch.from_numpy(chances)


def main():
    sets = {it.__name__: it for it in (gsm8k, commonsenseqa)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=sets)
    parser.add_argument("start", type=int, help="the first row")
    parser.add_argument("end", type=int, help="the row after the last")
    parser.add_argument("--model", default=DEFAULT_LOCAL_MODEL)
    parser.add_argument("--data", type=Path, default=SHARED, help="the folder of the data sets")
    options = parser.parse_args()
    task, max_tokens, questions = sets[options.set](options)
    problems, prompts = map(list, zip(*questions[options.start : options.end], strict=True))

    def rights(replies):
        return [int(is_right(task, *it)) for it in zip(replies, problems, strict=True)]

    wide_replies, wide = in_own_process(options.model, fastest_dtype("cpu"), max_tokens, prompts)
    os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
    narrow_replies, narrow = in_own_process(options.model, "int8", max_tokens, prompts, wide_replies)
    before, after = rights(wide_replies), rights(narrow_replies)
    gap = paired_difference(after, before)
    shares = fmean(before), fmean(after), gap["value"], gap["low"], gap["high"]
    row("questions", "right unquantised, %", "in 8 bits, %", "points", "from", "to")
    row(len(problems), *(100 * it for it in shares))
    divergence = (wide.exp() * (wide - narrow)).sum(dim=-1).mean().item()
    same = (wide.argmax(dim=-1) == narrow.argmax(dim=-1)).float().mean().item()
    row("tokens", "KL divergence, nats", "same likeliest token, %")
    row(len(wide), divergence, 100 * same)


if __name__ == "__main__":
    main()
