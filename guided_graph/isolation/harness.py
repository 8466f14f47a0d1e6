"""The script inside the sandbox. It forks once for each program, which is far cheaper than a new sandbox.

As process 1 of its namespace it takes no signal from a program, and it lets none trace it.
"""

import builtins
import contextlib
import ctypes
import errno
import json
import os
import resource
import select
import signal
import sys
import tempfile
from collections.abc import Callable
from importlib import import_module
from typing import Any, NoReturn

_PRELOADED = "typing math re collections itertools functools heapq string random copy doctest".split()
_FORBIDDEN = (
    "fork vfork ptrace process_vm_writev memfd_create shmget msgget semget socket unshare prlimit64 "
    "setpriority sched_setaffinity"
).split()
_PR_SET_DUMPABLE, _CLONE_THREAD = 4, 0x10000
_ALLOW, _ERRNO, _MASKED_EQUAL, _NOT_EQUAL = 0x7FFF0000, 0x50000, 7, 1


class _Condition(ctypes.Structure):
    _fields_ = (
        ("argument", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("a", ctypes.c_uint64),
        ("b", ctypes.c_uint64),
    )


def _syscall_filter() -> Callable[[], None]:
    """No new processes, and no memory outside the limit. RLIMIT_NPROC would not bind root."""
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(_ALLOW))
    conditions = {
        "clone": _Condition(0, _MASKED_EQUAL, _CLONE_THREAD, 0),
        "prlimit64": _Condition(2, _NOT_EQUAL, 0, 0),
    }
    for name in [*_FORBIDDEN, "clone", "clone3"]:
        action = _ERRNO | (errno.ENOSYS if name == "clone3" else errno.EPERM)  # On ENOSYS, libc uses clone.
        number = seccomp.seccomp_syscall_resolve_name(name.encode())
        condition = ctypes.byref(conditions[name]) if name in conditions else None
        if seccomp.seccomp_rule_add_array(rules, action, number, int(name in conditions), condition):
            raise OSError(f"cannot filter {name}")

    def load() -> None:
        if seccomp.seccomp_load(rules):
            raise OSError("cannot load the system call filter")

    return load


def _honest(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        if (result == object()) is True:
            raise AssertionError("the result equals everything")
        return result

    return call


def _run(job: dict[str, Any], report: int, proof: str, confine: Callable[[], None]) -> NoReturn:
    write, leave, run = os.write, os._exit, exec
    verdict = "broken"
    try:
        confine()
        own_builtins = dict(vars(builtins))
        namespace: dict[str, Any] = {"__name__": "solution"}
        tests = compile(job["tests"], "tests", "exec")
        run("from typing import *\n", namespace)
        run(job["setup"], namespace)
        helpers = dict(namespace)
        verdict = "failed"
        run(job["program"], namespace)
        # The tests see the real built-ins and the question's own helpers, whatever the program redefined.
        seen = {name: value for name, value in namespace.items() if name not in own_builtins}
        seen |= helpers | {"__builtins__": own_builtins}
        if name := job["entry_point"]:
            seen[name] = namespace[name] if isinstance(namespace[name], type) else _honest(namespace[name])
        run(tests, seen)
        write(report, f"{proof}passed ".encode())
    except BaseException as error:
        write(report, f"{proof}{verdict} {type(error).__name__}: {error}"[:400].encode(errors="replace"))
    finally:
        leave(0)


def main() -> None:
    packages, *numbers = sys.argv[1:]
    cpu_seconds, wall_seconds, memory, scratch, sandboxed = map(int, numbers)
    sys.path.append(packages)
    for module in _PRELOADED:
        import_module(module)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    load_filter = _syscall_filter() if sandboxed else lambda: None
    if sandboxed:
        ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    limits = {
        resource.RLIMIT_CPU: cpu_seconds,
        resource.RLIMIT_FSIZE: scratch,
        resource.RLIMIT_NOFILE: 64,
        resource.RLIMIT_CORE: 0,
    }
    if sys.platform == "linux":
        limits[resource.RLIMIT_AS] = memory

    def confine() -> None:
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in (0, 1, 2):
            os.dup2(nowhere, stream)
        for limit, value in limits.items():
            resource.setrlimit(limit, (value, value))
        load_filter()

    print("null", flush=True)
    for line in sys.stdin:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            before = set(os.listdir("/tmp")) if sandboxed else None
            proof = os.urandom(16).hex()
            reader, writer = os.pipe()
            child = os.fork()
            if child == 0:
                os.close(reader)
                os.chdir(folder)
                _run(json.loads(line), writer, proof, confine)
            os.close(writer)
            ready = select.select([reader], [], [], wall_seconds)[0]
            said = os.read(reader, 4096).decode(errors="replace") if ready else ""
            os.close(reader)
            with contextlib.suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            clean = before is None or (
                os.access("/tmp", os.R_OK | os.W_OK | os.X_OK) and set(os.listdir("/tmp")) == before
            )
        verdict, _, detail = (
            said.removeprefix(proof).partition(" ")
            if said.startswith(proof)
            else ("", "", "it exited, or ran past a limit, before the tests ended")
        )
        reply = {
            "passed": verdict == "passed",
            "broken": verdict == "broken",
            "detail": detail,
            "clean": clean,
        }
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
