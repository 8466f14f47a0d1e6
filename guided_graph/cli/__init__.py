"""The `guided-graph` command: a thin layer on the library."""

import io
import sys
from collections.abc import Sequence
from importlib import import_module

from guided_graph.cli.parser import build_parser
from guided_graph.errors import GuidedGraphError, InputError


def main(argv: Sequence[str] | None = None) -> int:
    options = vars(build_parser().parse_args(argv))
    module, name = options.pop("handler").split(".")
    if isinstance(
        sys.stdout, io.TextIOWrapper
    ):  # A finished run must not be lost to the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # Imported late, so that --help and usage errors are instant.
        status: int = getattr(import_module(f"guided_graph.cli.{module}"), name)(options)
    except (GuidedGraphError, OSError) as error:
        print("error:", import_module("guided_graph.display").plain(error).plain, file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    return status
