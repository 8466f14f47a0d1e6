"""Read Python that may be broken, huge or nested without end. Nothing here runs it."""

import ast
import warnings
from collections.abc import Iterator

FILE_NAME = "<generated>"
UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef

_DATA_ITEMS = 100

warnings.filterwarnings("ignore", module=FILE_NAME)  # Such as a model's invalid escape sequences.


def parse(source: str) -> ast.Module:
    """Raises one of `UNREADABLE`."""
    return ast.parse(source, FILE_NAME)


def walk(root: ast.AST) -> Iterator[ast.AST]:
    """`ast.walk`, without the items of long lists: tests hold megabytes of them, and they are data."""
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        if not isinstance(node, ast.List) or len(node.elts) <= _DATA_ITEMS:
            waiting += ast.iter_child_nodes(node)


def last_name(node: ast.AST | None) -> str:
    """`c`, for each of `c`, `a.b.c` and `a.b.c(...)`."""
    if isinstance(node, ast.Call):
        node = node.func
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def is_main_guard(node: ast.AST) -> bool:
    if not isinstance(node, ast.If) or not isinstance(test := node.test, ast.Compare):
        return False
    return isinstance(test.ops[0], ast.Eq) and "__name__" in map(last_name, [test.left, *test.comparators])


def required_parameters(function: Function) -> list[str]:
    names = [it.arg for it in (*function.args.posonlyargs, *function.args.args)]
    return [name for name in names[: len(names) - len(function.args.defaults)] if name not in ("self", "cls")]


def required_modules(statements: list[ast.stmt]) -> set[str]:
    """The top-level packages that the code imports, except in a `try`."""
    modules: set[str] = set()
    for node in statements:
        if isinstance(node, ast.Import):
            modules |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            modules.add("." * node.level + (node.module or "").partition(".")[0])
        elif isinstance(node, Definition | ast.With) or is_main_guard(node):
            modules |= required_modules(getattr(node, "body", []))
    return modules
