"""The commands. Only the chosen one loads its options, so that `--help` is instant."""

from argparse import SUPPRESS, ArgumentParser
from collections.abc import Sequence
from importlib import import_module

_COMMANDS = {
    "solve": ("solving.solve", "answer one question"),
    "check": ("solving.check", "test whether an endpoint samples as it should"),
    "eval": ("running.evaluate", "sample and grade a data set; run it again to resume"),
    "label": ("running.label", "name each solution's concept, to measure diversity"),
    "report": ("reporting.report", "print figures and write an HTML page"),
    "export": ("tuning.export", "write a run as fine-tuning data"),
    "train": ("tuning.train", "fine-tune on an export; run it again to resume"),
}


def build_parser(argv: Sequence[str]) -> ArgumentParser:
    parser = ArgumentParser(
        prog="guided-graph",
        description="Name different concepts, then sample solutions under each.",
        suggest_on_error=True,
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (handler, summary) in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            argument_default=SUPPRESS,
            suggest_on_error=True,
        )
        command.set_defaults(handler=handler)
        if name in argv[:1]:
            getattr(import_module("guided_graph.cli.options"), f"for_{name}")(command)
    return parser
