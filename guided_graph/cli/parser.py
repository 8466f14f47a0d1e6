"""The command line's options. One that is not given is left out, so the library's default applies."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from typing import Any


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="guided-graph", description="Name different concepts, then sample solutions under each."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, handler, add_options, summary in [
        ("solve", "solving.solve", _solve, "answer one question"),
        ("check", "solving.check", _check, "test whether an endpoint samples as it should"),
        ("eval", "running.evaluate", _eval, "sample and grade a data set; run it again to resume"),
        ("label", "running.label", _label, "name each solution's concept, to measure diversity"),
        ("report", "reporting.report", _report, "print figures and write an HTML page"),
        ("export", "tuning.export", _export, "write a run as fine-tuning data"),
        ("train", "tuning.train", _train, "fine-tune on an export; run it again to resume"),
    ]:
        command = commands.add_parser(
            name, help=summary, description=summary.capitalize() + ".", argument_default=SUPPRESS
        )
        command.set_defaults(handler=handler)
        add_options(command)
    return parser


def _numbers(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise ArgumentTypeError("expected whole numbers with commas between them, such as 0,1,5") from None


def _column(text: str) -> tuple[str, str]:
    field, equals, name = text.partition("=")
    if not equals:
        raise ArgumentTypeError("expected FIELD=NAME, such as question=Frage")
    return field.strip().lower(), name


def _flag(parser: Any, name: str, help: str) -> None:
    parser.add_argument(name, action="store_true", help=help)


def _model(parser: ArgumentParser, *, needs_url: bool = False) -> Any:
    group = parser.add_argument_group("model", "An endpoint's key is read from GUIDED_GRAPH_API_KEY.")
    group.add_argument(
        "--base-url", metavar="URL", required=needs_url, help="a vLLM or other OpenAI-compatible endpoint"
    )
    group.add_argument(
        "--model", help="default: the first one served, or without a URL, SmolLM2-1.7B run here"
    )
    group.add_argument("--timeout", type=float, metavar="SECONDS", help="for one request (600)")
    return group


def _sampling(parser: ArgumentParser, concepts: str, samples: str, max_tokens: str) -> Any:
    models = _model(parser)
    models.add_argument("--explorer-base-url", metavar="URL", help="a second endpoint, to name the concepts")
    models.add_argument("--explorer-model", metavar="MODEL", help="a second model, to name the concepts")
    group = parser.add_argument_group("sampling")
    group.add_argument("--task", choices=["math", "choice", "code", "general"])
    group.add_argument(
        "--concepts", dest="max_concepts", type=int, metavar="K", help=f"concepts to look for ({concepts})"
    )
    group.add_argument(
        "--samples", dest="samples_per_concept", type=int, metavar="M", help=f"for each concept ({samples})"
    )
    group.add_argument("--budget", type=int, metavar="N", help="samples in all, in place of K x M")
    group.add_argument(
        "--spare-budget", choices=["unguided", "even", "none"], help="for concepts not found (unguided)"
    )
    group.add_argument("--temperature", type=float, help="(0.8)")
    group.add_argument("--top-p", type=float, help="(0.95)")
    group.add_argument("--max-tokens", type=int, help=f"for one solution ({max_tokens})")
    group.add_argument("--seed", type=int)
    group.add_argument("--prompts", metavar="FOLDER", help="prompt files that replace the built-in ones")
    _flag(group, "--stop-early", "stop once the answer is settled")
    _flag(group, "--unsafe-no-sandbox", "run generated code with no protection")
    return group


def _solve(parser: ArgumentParser) -> None:
    parser.add_argument("question", help="the question, or - to read it from standard input")
    parser.add_argument(
        "--option", dest="options", action="append", metavar="TEXT", help="one choice; repeat for each"
    )
    parser.add_argument(
        "--concept",
        dest="given_concepts",
        action="append",
        metavar="NAME",
        help="use this concept; repeat for each",
    )
    _flag(parser, "--json", "print the whole result as JSON")
    group = _sampling(parser, "5, or 3 locally", "8, or 4 locally", "2048, or 384 locally")
    group.add_argument("--first-wave", type=int, metavar="N", help="samples in the first wave")
    group.add_argument(
        "--deadline", type=float, metavar="SECONDS", help="give the best answer so far after this long"
    )
    group.add_argument(
        "--max-total-tokens", type=int, metavar="N", help="give the best answer so far within this many"
    )
    _flag(group, "--run-code", "check programs against the question's examples, in a sandbox")
    _flag(group, "--judge", "have the model rate each candidate")


def _check(parser: ArgumentParser) -> None:
    _model(parser, needs_url=True)


def _eval(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data",
        help="a JSONL, JSON, CSV or Parquet file, or math, math500, gpqa-diamond, humaneval, "
        "olympiadbench, openmathinstruct-2",
    )
    parser.add_argument("--out", required=True, metavar="DIR", help="the run's folder")
    parser.add_argument("--method", choices=["guided", "repeated", "tree", "star"], help="(guided)")
    parser.add_argument(
        "--sweep", type=_numbers, metavar="K,K,...", help="one run for each K, at one --budget (100)"
    )
    parser.add_argument("--concepts-from", metavar="RUN", help="take the concepts of another run")
    parser.add_argument(
        "--column", dest="columns", type=_column, action="append", metavar="FIELD=NAME", help="name a column"
    )
    parser.add_argument("--limit", type=int, metavar="N", help="only the first N questions")
    parser.add_argument(
        "--concurrency", type=int, metavar="N", help="questions in flight (chosen from the budget)"
    )
    group = _sampling(parser, "5", "20; for a baseline without --concepts, in all", "2048")
    group.add_argument("--depth", type=int, help="levels of the tree (3)")
    group.add_argument("--branching", type=int, help="next thoughts for each path of the tree (3)")


def _label(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN")
    parser.add_argument("--prompts", metavar="FOLDER", help="a folder with label.txt")
    _model(parser)


def _report(parser: ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", metavar="RUN", help="a run, or a folder of runs")
    parser.add_argument("--k", type=_numbers, metavar="K,K,...", help="the k of pass@k")
    parser.add_argument(
        "--html", metavar="FILE", help="where the page goes (report.html in the first folder)"
    )
    _flag(parser, "--json", "print JSON, and write no page unless --html asks for one")
    _flag(parser, "--regrade", "grade every candidate again first")
    _flag(parser, "--unsafe-no-sandbox", "run generated code with no protection")


def _export(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN")
    parser.add_argument("--out", required=True, metavar="FOLDER")
    parser.add_argument("--format", choices=["fa", "caa", "repeated", "tree", "star"], help="(caa)")
    parser.add_argument("--per-question", type=int, metavar="N", help="pairs for a question at most (5)")
    parser.add_argument("--validation-share", type=float, metavar="SHARE", help="of the questions (0.2)")
    parser.add_argument("--seed", type=int, help="of the split (21)")
    parser.add_argument(
        "--exclude", action="append", metavar="DATA", help="a test set to leave out; repeat for each"
    )
    _flag(parser, "--overwrite", "replace an earlier export")


def _train(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="EXPORT", help="a folder that `export` wrote")
    parser.add_argument("--model", required=True, help="a Hugging Face name or a model's folder")
    parser.add_argument("--out", required=True, metavar="FOLDER")
    parser.add_argument("--learning-rate", type=float, help="(5e-5)")
    parser.add_argument("--epochs", type=int, help="(3)")
    parser.add_argument("--batch-size", type=int, help="for each device (2)")
    parser.add_argument("--gradient-accumulation", type=int, metavar="STEPS", help="(2)")
    parser.add_argument(
        "--lora-rank", type=int, metavar="RANK", help="train LoRA adapters, and merge them at the end"
    )
    parser.add_argument(
        "--max-length", type=int, metavar="TOKENS", help="leave longer examples out (the model's context)"
    )
    parser.add_argument("--seed", type=int, help="(21)")
