"""Run generated Python inside bubblewrap: against tests, on arguments, or as a script."""

import json
import os
import shutil
import site
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, NamedTuple

from guided_graph.errors import GradingError, InputError, NoSandboxError
from guided_graph.isolation.inside.programs import MODULE
from guided_graph.isolation.inside.values import decode, encode
from guided_graph.isolation.suite import read_suite
from guided_graph.isolation.workers import WorkerDiedError, WorkerPool

CPU_SECONDS = 3
"""For each check, call or script."""
WALL_SECONDS = 15
JOB_CPU_SECONDS = 60
"""For all the checks or calls of one process together."""
JOB_WALL_SECONDS = 180
MEMORY_BYTES = 1 << 30
SCRATCH_BYTES = 16 << 20

_INSIDE = Path(__file__).with_name("inside")
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONPATH": str(_INSIDE.parent),
    "PYTHONUTF8": "1",
    "LANG": "C.UTF-8",
}


class Outcome(NamedTuple):
    passed: bool
    detail: str


class Call(NamedTuple):
    args: Sequence[Any]
    kwargs: dict[str, Any]


class Returned(NamedTuple):
    value: Any
    effects: Any
    """If the value is None: the arguments as the call left them, and what it printed."""


class LoadError(Exception):
    """The program raised before any call, or lacks the function."""


@dataclass(frozen=True)
class Sandbox:
    """Where generated code runs. With `unsafe`, that is a plain process with the user's own rights."""

    unsafe: bool = False

    def require(self) -> None:
        """Raise `NoSandboxError` unless code can be run here."""
        global _proven
        if sys.platform == "win32" or (sys.platform != "linux" and not self.unsafe):
            raise NoSandboxError(_advice())
        if not self.unsafe and not _proven:
            try:
                _sandboxed.ask(
                    {"kind": "script", "program": "", "seconds": _limits(CPU_SECONDS)}, JOB_WALL_SECONDS
                )
            except WorkerDiedError as error:
                raise NoSandboxError(f"{error}. {_advice()}") from None
            _proven = True

    def run_tests(
        self,
        program: str,
        tests: str,
        *,
        setup: Sequence[str] = (),
        given: Sequence[str] = (),
        entry_point: str | None = None,
    ) -> Outcome:
        """Run the statements of `setup`, the program and its tests. A pass means that checks ran, and held.

        The tests see the names in `given` as `setup` left them, whatever the program redefined.
        """
        job = {"program": program, "setup": setup, "given": given, "entry_point": entry_point}
        messages = self._run("tests", job | read_suite(tests)._asdict(), CPU_SECONDS)["messages"]
        failure = json.loads(messages[0]) if messages else "it exited, or ran past a limit"
        return Outcome(failure is None, failure or "")

    def run_calls(
        self,
        program: str,
        entry_point: str | None,
        calls: Sequence[Call],
        *,
        setup: Sequence[str] = (),
        seconds: float = CPU_SECONDS,
    ) -> Iterator[Returned | None]:
        """What each call returns, or None where it raises or runs past a limit. May raise `LoadError`.

        The calls share a process. If one ends it, the rest get another once they are asked for.
        """
        job = {
            "program": program,
            "setup": setup,
            "entry_point": entry_point,
            "load_seconds": _limits(CPU_SECONDS),
        }
        waiting = [encode(tuple(call)) for call in calls]
        while True:
            messages = self._run("calls", job | {"calls": waiting}, seconds)["messages"]
            if not messages:
                raise LoadError
            yield from map(_returned, messages[1:])
            if len(messages) <= len(waiting):
                yield None
            if not (waiting := waiting[len(messages) :]):
                return

    def run_script(self, program: str, stdin: str = "", *, seconds: float = CPU_SECONDS) -> str | None:
        """What the program prints when run as `__main__`; None if it fails, or runs past a limit."""
        reply = self._run("script", {"program": program, "stdin": stdin}, seconds)
        return reply["printed"] if reply["succeeded"] else None

    def _run(self, kind: str, job: dict[str, Any], seconds: float) -> Any:
        self.require()
        pool = _unprotected if self.unsafe else _sandboxed
        job = job | {"kind": kind, "seconds": _limits(seconds)}
        try:
            return pool.ask(job, JOB_WALL_SECONDS + 60, keep=lambda reply: reply["clean"])
        except TimeoutError as error:
            raise GradingError(str(error)) from None


SANDBOX = Sandbox()


def require_modules(modules: Iterable[str], importer: str) -> None:
    """Raise `InputError` if the sandbox could not import one of these. It starts no sandbox."""
    for name in modules:
        if name in sys.stdlib_module_names or name == MODULE:
            continue
        if name.startswith(".") or not PathFinder.find_spec(name, _package_folders()):
            raise InputError(
                f"{importer} cannot run without the module {name!r}, which is not installed. "
                f"Install it; or, if it stands for the program, drop the import or name it {MODULE!r}."
            )


def _limits(cpu_seconds: float) -> tuple[float, float]:
    return cpu_seconds, WALL_SECONDS


def _returned(message: str) -> Returned | None:
    try:
        data = json.loads(message)
        return None if data is None else Returned(*decode(data))
    except RecursionError, TypeError:  # Nested too deeply, or a key that is no longer hashable.
        return None


def _advice() -> str:
    """Only what can work on this system. With or without a sandbox, the harness needs `fork`."""
    if sys.platform == "win32":
        return "Generated code cannot be run on Windows itself. Run this in WSL 2, or on Linux."
    fix = (
        "Install bubblewrap and libseccomp (apt-get install bubblewrap libseccomp2); allow user namespaces."
        if sys.platform == "linux"
        else "That needs Linux, for instance in a virtual machine."
    )
    return (
        f"Generated code runs only in a sandbox. {fix} To run it with no protection, "
        "pass unsafe_no_sandbox=True, or --unsafe-no-sandbox on the command line."
    )


def _package_folders() -> list[str]:
    return [*([site.getusersitepackages()] if site.ENABLE_USER_SITE else []), *site.getsitepackages()]


def _harness_command(*, sandboxed: bool) -> list[str]:
    settings = {
        "packages": _package_folders(),
        "cpu": JOB_CPU_SECONDS,
        "wall": JOB_WALL_SECONDS,
        "memory": MEMORY_BYTES,
        "scratch": SCRATCH_BYTES,
        "sandboxed": sandboxed,
    }
    return [os.path.realpath(sys.executable), "-S", "-P", "-B", "-m", "inside.harness", json.dumps(settings)]


def _sandbox_command() -> list[str]:
    bwrap = shutil.which("bwrap")
    if bwrap is None:
        raise NoSandboxError(f"bwrap was not found. {_advice()}")
    python = Path(sys.executable).resolve()
    visible = ["/usr/lib", "/usr/lib64", "/lib", "/lib64", "/etc/ld.so.cache", str(python), str(_INSIDE)]
    visible += [f"{sys.base_prefix}/lib", str(python.parent.parent / "lib"), *_package_folders()]
    return [
        bwrap,
        *("--unshare-all", "--cap-drop", "ALL", "--new-session", "--as-pid-1"),
        *("--size", str(SCRATCH_BYTES), "--tmpfs", "/tmp", "--dev", "/dev"),
        *(part for path in dict.fromkeys(visible) for part in ("--ro-bind-try", path, path)),
        *("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/tmp"),
        # Without /proc, the loader cannot find a libpython that lies beside the interpreter.
        *("--setenv", "LD_LIBRARY_PATH", f"{sys.base_prefix}/lib"),
        *_harness_command(sandboxed=True),
    ]


_proven = False
_sandboxed = WorkerPool("The sandbox", _sandbox_command, _ENVIRONMENT)
_unprotected = WorkerPool("The code runner", lambda: _harness_command(sandboxed=False), _ENVIRONMENT)
