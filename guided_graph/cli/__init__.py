"""The `guided-graph` command: a thin layer on the library."""

import gc
import io
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from guided_graph.cli.parser import build_parser
from guided_graph.errors import GuidedGraphError, InputError


def main(argv: Sequence[str] | None = None) -> int:
    options = vars(build_parser().parse_args(argv))
    # A finished run must not be lost to the terminal's encoding.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _load(options.pop("handler"), owns_the_process=argv is None)(options)
    except (GuidedGraphError, OSError) as error:
        print("error:", import_module("guided_graph.display").plain(error).plain, file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    return status


def _load(handler: str, *, owns_the_process: bool) -> Callable[[dict[str, Any]], int]:
    """Imported late, so that --help and usage errors are instant."""
    module, name = handler.split(".")
    # Searching freshly imported modules for garbage, now and at exit, would take a third of the start-up.
    if owns_the_process:
        gc.disable()
    command: Callable[[dict[str, Any]], int] = getattr(import_module(f"guided_graph.cli.{module}"), name)
    if owns_the_process:
        gc.freeze()
        gc.enable()
    return command
