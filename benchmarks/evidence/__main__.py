"""Draw pools of samples from a real model, check their replay with a live run, or redraw the figures.

`draw` and `live` add the questions that a table lacks, so the same command continues them.
"""

import argparse
import asyncio
import re
from functools import partial
from pathlib import Path

from benchmarks.evidence import drawing, plan, plot, tables
from benchmarks.evidence.figures import Figures
from guided_graph import local_model, vllm_model
from tests.support import ROOT, SHARED

_FIGURES = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", re.S)
PATIENCE_SECONDS = 3600


def sample(options):
    from tokenizers import Tokenizer  # The figures need no model, nor any part of one.

    study, tokenizer = plan.STUDIES[options.study], Tokenizer.from_pretrained(plan.MODEL)
    settings = plan.DECODING | {"max_tokens": study.max_tokens}
    if options.base_url:
        model = vllm_model(options.base_url, plan.MODEL, timeout=PATIENCE_SECONDS, **settings)
    else:
        model = local_model(plan.MODEL, dtype=options.dtype, **settings)
    bench = drawing.Bench(study, model, lambda text: len(tokenizer.encode(text).ids), options.replies)
    if options.command == "draw":
        path, kind, rows_of = tables.samples_path(options.tables, study), tables.Sample, drawing.pools
    else:
        path, kind, rows_of = tables.live_path(options.tables, study), tables.LiveRun, drawing.live_run
    questions = study.questions(options.data)[: options.questions]
    asyncio.run(drawing.extend(path, kind, questions, partial(rows_of, bench), options.at_once))


def redraw(options):
    studies = [Figures(study, options.tables) for study in plan.STUDIES.values()]
    text = "\n\n".join(study.markdown() for study in studies)
    print(text)
    page = options.page.read_text(encoding="utf-8")
    options.page.write_text(_FIGURES.sub(lambda _: f"\n{text}\n\n", page), encoding="utf-8")
    if measured := [study for study in studies if study.questions]:
        plot.draw(measured, options.page.with_suffix(".png"))


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.evidence", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, count in {"draw": plan.QUESTIONS, "live": plan.LIVE_QUESTIONS}.items():
        command = commands.add_parser(name)
        command.set_defaults(run=sample)
        command.add_argument("study", choices=plan.STUDIES)
        source = command.add_mutually_exclusive_group()
        source.add_argument("--base-url", help=f"an endpoint that serves {plan.MODEL} (the local model)")
        source.add_argument("--dtype", help="the local model's, such as int8")
        command.add_argument("--data", type=Path, default=SHARED, help="holds humaneval and math500.jsonl")
        command.add_argument("--questions", type=int, default=count, help="how far to go in the seeded order")
        command.add_argument("--at-once", type=int, default=8, help="questions in flight")
        command.add_argument("--replies", type=Path, default=ROOT / "runs" / "evidence", help="keeps texts")
    command = commands.add_parser("redraw")
    command.set_defaults(run=redraw)
    command.add_argument("--page", type=Path, default=ROOT / "docs" / "evidence.md")
    for command in commands.choices.values():
        command.add_argument("--tables", type=Path, default=tables.FOLDER)
    options = parser.parse_args(arguments)
    options.run(options)


if __name__ == "__main__":
    main()
