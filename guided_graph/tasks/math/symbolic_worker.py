"""The process behind `symbolic`: math-verify parses, and values at many points decide.

Run as a script. It answers one JSON request a line.
"""

import functools
import itertools
import json
import logging
import math
import random
import re
import signal
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import mpmath
import sympy
from math_verify import LatexExtractionConfig, parse

Point = dict[Any, Any]

MAX_NESTING = 10  # The parser takes seconds on deeper brackets.
MAX_BARS = 20  # It tries each as an opening one and as a closing one.
MAX_FACTORS_AFTER_A_FUNCTION = 16  # It tries each as the last of the argument.
MAX_DIGITS = 20_000
MAX_DIGITS_WITH_VARIABLES = 3_000
MAX_BITS_OF_A_SIZE = 1_000_000  # The caller reads it as a Decimal, whose exponent is bounded.
CHEAP_DIGITS, COSTLY_POINTS = 500, 10
POINTS, POINTS_WITH_BRANCHES = 30, 300

_GREEK = (
    "alpha|beta|gamma|delta|epsilon|zeta|eta|theta|iota|kappa|lambda|mu|nu|xi|rho|sigma|tau|phi|chi|psi|omega"
)
_SUBSCRIPT = r"_ ?(?:\{(?:[^{}]|\{[^{}]*\})*\}|\\[a-zA-Z]+|\w)"
_PRIME = r"'|\^ ?\{ ?\\prime ?\}|\^ ?\\prime"
_SYMBOL = re.compile(
    rf"(?P<name>\\(?:var)?(?i:{_GREEK})(?![a-z])|\\(?:hbar|ell)(?![a-z])|[a-zA-Z]) ?"
    rf"(?P<power>\^ ?\{{\d\}}(?=_))?(?P<marks>(?: ?(?:{_SUBSCRIPT}|{_PRIME}|\(0\)))*)|\\[a-zA-Z]+"
)
# The parser guesses at other commands: to it \coth x is cot(hx), and \pmod is plus or minus "od".
_NAMED_FUNCTIONS = "exp log ln sin cos tan cot sec csc arcsin arccos arctan sinh cosh tanh".split()
_COMMANDS = {*"frac sqrt cdot times div pi le ge ne mod lfloor rfloor lceil rceil".split(), *_NAMED_FUNCTIONS}
# It would work these out as it reads, at any cost and with 1 for gcd(a, b), so they get other names.
_DISGUISES = {name: f"g_{{{place}}}" for place, name in enumerate(r"\gcd \lcm \max \min \binom f".split())}
_UNDISGUISED = {disguise: name.lstrip("\\") for name, disguise in _DISGUISES.items()}
_BRANCHING = ("Abs", "max", "min", "floor", "ceiling", "Mod", "gcd", "lcm")
# As this part of the argument grows, these come ever nearer to 1 or to i.
_LEVELS_OFF_WITH = {"tanh": "real", "tan": "imag", "cot": "imag"}


class UnreadableError(ValueError):
    """The parser would have to guess."""


class NoValueError(ArithmeticError):
    """There is no value at this point, or none that can be worked out exactly enough."""


def _symbol(name: str) -> str:
    return f"x_{{{int.from_bytes(name.encode(errors='replace'))}}}"


_COORDINATES = {_symbol(name) for name in "xyz"}


def _rename(match: re.Match[str]) -> str:
    """The parser folds case and gives letters such as E and I a meaning, so it gets neutral names."""
    is_called = match.string[match.end() :].lstrip().startswith("(")
    if is_called and match[0].strip() in _DISGUISES:
        return " " + _DISGUISES[match[0].strip()]
    if not match["name"]:
        if match[0][1:] not in _COMMANDS:
            raise UnreadableError
        return match[0]
    name = match["name"].replace("\\var", "\\") + re.sub(r"[{} ]", "", re.sub(_PRIME, "'", match["marks"]))
    if name in ("e", "i"):
        return match[0]
    return f" {_symbol(name)}{match['power'] or ''} " + ("\\cdot " if is_called else "")


def _as_arguments(latex: str) -> str:
    """Turn the two groups that it begins with, as in {n}{k}, into (n, k)."""
    depths = itertools.accumulate((it == "{") - (it == "}") for it in latex)
    first, second, *_ = [*(place for place, depth in enumerate(depths) if not depth), -1, -1]
    if latex[first + 1 : first + 2] != "{" or second < 0:
        raise UnreadableError
    return f"({latex[1:first]}, {latex[first + 2 : second]}){latex[second + 1 :]}"


def _factors_after_functions(latex: str) -> Iterator[int]:
    """A running count of the factors between a function and the end of its term. A bracket is one factor."""
    counts: list[int | None] = [None]  # For each open bracket. None is outside an argument.
    for token in re.findall(r"\\[a-z]+|[\d.]+|[-+=<>,()\[\]{}a-zA-Z]", latex):
        if token in ")]}":
            counts = counts[:-1] or [None]
        elif token in "-+=<>,":
            counts[-1] = None
        elif token[1:] in _NAMED_FUNCTIONS:
            counts[-1] = 0
        elif counts[-1] is not None:
            counts[-1] += 1
            yield counts[-1]
        if token in "([{":
            counts.append(None)


def _stalls_the_parser(latex: str) -> bool:
    nesting = itertools.accumulate((it in "([") - (it in ")]") for it in latex)
    return (
        max(nesting, default=0) > MAX_NESTING
        or latex.count("|") > MAX_BARS
        or max(_factors_after_functions(latex), default=0) > MAX_FACTORS_AFTER_A_FUNCTION
        or bool(re.search(r"\\sqrt ?\[[^\]]*[!^]", latex))  # It would work the index out, however large.
    )


def _unambiguous(latex: str) -> str:
    # The parser would read "1 2" as 12, words and 1.5.1 as products, and n!! as (n!)!.
    bare = re.sub(r"\\[a-zA-Z]+|_\{[^{}]*\}", "#", latex)
    if re.search(r"\d \d|:|!!|\.\d*\.|[a-zA-Z]{4} |[a-zA-Z]{5}", bare) or _stalls_the_parser(latex):
        raise UnreadableError
    latex = re.sub(r"(?<![\d.])([\d.]+) ?°", r"\\frac{\1\\pi}{180}", latex)
    latex = re.sub(r"(\\max|\\min) ?\\\{(.*?)\\\}", r"\1(\2)", latex)
    while (start := latex.find("\\binom{")) >= 0:
        latex = latex[:start] + "\\binom" + _as_arguments(latex[start + len("\\binom") :])
    # It would add the factors of 2(3), as in a mixed number.
    latex = re.sub(r"(?<=[\d)\]]) ?(?=[(\[])|(?<=\)) ?(?=\d|\\frac)", r" \\cdot ", latex)
    latex = re.sub(r"(\}\{\d+\}) ?(?=\(|\\frac)", r"\1 \\cdot ", latex)
    return _SYMBOL.sub(_rename, latex)


@functools.lru_cache(maxsize=4096)
def _expression(latex: str) -> Any:
    try:
        boxed = f"\\boxed{{{_unambiguous(latex)}}}"
    except UnreadableError:
        return None
    parsed = parse(
        boxed,
        [LatexExtractionConfig(boxed_match_priority=0)],
        fallback_mode="no_fallback",
        extraction_mode="first_match",
        parsing_timeout=None,
    )
    return parsed[0] if parsed and isinstance(parsed[0], sympy.Basic) else None


def _variables(*expressions: Any) -> list[Any]:
    found = {symbol for it in expressions for symbol in it.free_symbols if symbol.name not in ("e", "i")}
    return sorted(found, key=lambda symbol: symbol.name.zfill(100))


def _operation(node: Any) -> str:
    return _UNDISGUISED.get(node.func.__name__) or str(node.func.__name__)


def _branch_points(expression: Any) -> set[Any]:
    """The parts that are one thing for some values of the variables, and another for others."""
    return {
        it for it in sympy.preorder_traversal(expression) if _operation(it) in _BRANCHING and _variables(it)
    }


def _without_noise(value: Any, scale: Any) -> Any:
    return mpmath.chop(value, abs(scale) * mpmath.mpf(10) ** (10 - mpmath.mp.dps)) if scale else value


def _rounded(rounding: Callable[[Any], Any], value: Any) -> Any:
    nearest = mpmath.nint(value)
    return rounding(value) if _without_noise(value - nearest, value) else nearest


def _whole(value: Any) -> int:
    if not mpmath.isint(value):
        raise NoValueError
    return int(value)


def _power(base: Any, exponent: Any) -> Any:
    if abs(exponent) > 1e15:
        raise NoValueError
    if not base.imag and not exponent.imag and base < 0 and exponent and abs(exponent) < 1:
        degree = _rounded(lambda it: it, 1 / exponent)
        if degree % 2 == 1:  # The cube root of -8 is -2.
            return -mpmath.power(-base, exponent)
    return mpmath.power(base, exponent)


def _factorial(value: Any) -> Any:
    if not mpmath.isint(value) and mpmath.mp.dps > CHEAP_DIGITS:  # That would take seconds.
        raise NoValueError
    return mpmath.gamma(value + 1)


def _binomial(top: Any, bottom: Any) -> Any:
    if mpmath.isint(top) and mpmath.isint(bottom) and 0 <= top < bottom:
        return mpmath.mpf(0)
    return _factorial(top) / _factorial(bottom) / _factorial(top - bottom)


_FUNCTIONS: dict[str, Any] = {
    "Add": lambda *terms: _without_noise(mpmath.fsum(terms), max(map(abs, terms))),
    "Mul": lambda *factors: mpmath.fprod(factors),
    "Pow": _power,
    "exp": lambda exponent: _power(+mpmath.e, exponent),
    "Abs": abs,
    "max": max,
    "min": min,
    "Mod": lambda value, modulus: value - modulus * _rounded(mpmath.floor, value / modulus),
    "floor": functools.partial(_rounded, mpmath.floor),
    "ceiling": functools.partial(_rounded, mpmath.ceil),
    "factorial": _factorial,
    "binom": _binomial,
    "UnevaluatedExpr": lambda value: value,
    "gcd": lambda *values: mpmath.mpf(math.gcd(*map(_whole, values))),
    "lcm": lambda *values: mpmath.mpf(math.lcm(*map(_whole, values))),
    # An unknown f obeys no identity, and neither does this.
    "f": lambda *values: mpmath.fsum(mpmath.atan(it + place) for place, it in enumerate(values, 1)),
} | {
    name: getattr(mpmath, name)
    for name in "sin cos tan cot sec csc asin acos atan sinh cosh tanh log".split()
}


class _Evaluation:
    """Works expressions out, and notes what a comparison of the results is able to see."""

    def __init__(self, max_digits: int, *, real: bool) -> None:
        self._max_digits, self._real, self._rough = max_digits, real, True
        self.smallest = self.largest = 0  # Powers of two.
        self.branches: dict[Any, set[Any]] = defaultdict(set)

    def value(self, node: Any, point: Point) -> Any:
        value = self._value(node, point)
        if not mpmath.isfinite(value):
            raise NoValueError
        self._note(value.real)
        self._note(value.imag)
        return value

    def settle(self) -> None:
        """End the rough pass: keep the sizes that it met, and forget the branches."""
        self._rough = False
        self.branches.clear()

    def _note(self, value: Any) -> None:
        if value and self._rough:
            self.smallest = min(self.smallest, mpmath.mag(value))
            self.largest = max(self.largest, mpmath.mag(value))
            if self.digits > self._max_digits:
                raise NoValueError

    @property
    def span(self) -> int:
        """The powers of ten between the smallest and the largest value met."""
        return (self.largest - self.smallest) * 3 // 10

    @property
    def digits(self) -> int:
        return 3 * self.span + 100

    def _value(self, node: Any, point: Point) -> Any:
        if node.is_Symbol:
            return {"e": +mpmath.e, "i": mpmath.j}.get(node.name) or mpmath.mpf(point[node])
        if node.is_Rational:
            return mpmath.mpf(node.p) / node.q
        if node.is_Float:
            return mpmath.mpf(str(node))
        name = _operation(node)
        if node in (sympy.pi, sympy.E, sympy.I):
            return {sympy.pi: +mpmath.pi, sympy.E: +mpmath.e, sympy.I: mpmath.j}[node]
        if name not in _FUNCTIONS:
            raise NoValueError
        arguments = [self.value(argument, point) for argument in node.args]
        if name in _LEVELS_OFF_WITH:
            growing = getattr(arguments[0], _LEVELS_OFF_WITH[name])
            self._note(mpmath.exp(-2 * abs(growing)))  # How near it comes to its limit.
        try:
            value = _FUNCTIONS[name](*arguments)
        except (TypeError, ValueError) as error:
            raise NoValueError from error
        if self._real and value.imag and not any(it.imag for it in arguments) and _variables(node):
            raise NoValueError
        if name in ("max", "min"):
            self.branches[node].add(arguments.index(value))
        elif name == "Abs" and not arguments[0].imag:
            self.branches[node].update([arguments[0].real > 0] if value else [])
        elif name in _BRANCHING:
            self.branches[node].add(value)
        return value


def _settled(work: Callable[[_Evaluation], Any], *, max_digits: int, real: bool) -> tuple[Any, _Evaluation]:
    """A rough pass finds the sizes involved. The next has digits enough to tell 1 - 1/500! from 1."""
    evaluation = _Evaluation(max_digits, real=real)
    with mpmath.workdps(50):
        work(evaluation)
    evaluation.settle()
    with mpmath.workdps(evaluation.digits):
        value = work(evaluation)
        noise = mpmath.ldexp(mpmath.mpf(10) ** (-2 * evaluation.span - 60), evaluation.largest)
        return (value if abs(value) > noise else mpmath.mpf(0)), evaluation


def _points(expressions: list[Any]) -> Iterator[Point]:
    """Fractions and whole numbers, small and large, and those near the expressions' own numbers."""
    variables = _variables(*expressions)
    numbers = {abs(float(number)) for it in expressions for number in it.atoms(sympy.Rational, sympy.Float)}
    landmarks = sorted(number for number in numbers | {1.0} if 1e-15 < number < 1e15)
    # A root on one side alone must be that of a square, and so an absolute value.
    branching = any(map(_branch_points, expressions)) or len(set(map(_has_root, expressions))) > 1
    rng = random.Random(0)
    kinds: list[Callable[[], float]] = [
        lambda: rng.uniform(0.5, 3),
        lambda: rng.randrange(1, 25),
        lambda: 10 ** rng.uniform(-4, 4),
        lambda: round(10 ** rng.uniform(1, 6)),
        lambda: rng.choice(landmarks) ** rng.choice([1, 1, 1, 2, -1]) + rng.choice([-1, -0.5, 0, 0.5, 1]),
    ]
    for index in range(1 if not variables else POINTS_WITH_BRANCHES if branching else POINTS):
        point = {}
        for variable in variables:
            value = (kinds[index % 5] if index % 3 else rng.choice(kinds))()
            # Other letters stand for quantities, for which v sqrt(m) is sqrt(m v^2).
            signed = branching or variable.name in _COORDINATES
            point[variable] = -abs(value) if signed and index >= 10 and rng.random() < 0.4 else abs(value)
        yield point


def _has_root(expression: Any) -> bool:
    return any(
        it.exp.is_number and not it.exp.is_Integer and _variables(it.base)
        for it in expression.atoms(sympy.Pow)
    )


def _agree(first: Any, second: Any, difference: Callable[..., Any]) -> bool:
    """Whether the difference is 0 wherever it is real, and the points could have shown that it is not."""
    constant = not _variables(first, second)
    agreements = costly = 0
    max_digits = MAX_DIGITS if constant else MAX_DIGITS_WITH_VARIABLES
    branches: dict[Any, set[Any]] = defaultdict(set)
    for point in _points([first, second]):
        try:
            work = functools.partial(difference, point=point)
            value, evaluation = _settled(work, max_digits=max_digits, real=True)
        except ArithmeticError:
            continue
        if value:
            return False
        agreements += 1
        costly += evaluation.digits > CHEAP_DIGITS
        if costly == COSTLY_POINTS:
            max_digits = CHEAP_DIGITS
        for node, taken in evaluation.branches.items():
            branches[node] |= taken
    unshared = _branch_points(first) ^ _branch_points(second)
    return agreements >= (1 if constant else 4) and all(
        len(branches[node]) >= (len(node.args) if _operation(node) in ("max", "min") else 2)
        for node in unshared
    )


def _one_sided(relation: Any) -> tuple[str, Any]:
    """Such as ("<", b - a) for a > b."""
    if relation.rel_op in (">", ">="):
        operator, left, right = relation.rel_op.replace(">", "<"), relation.rhs, relation.lhs
    else:
        operator, left, right = relation.rel_op, relation.lhs, relation.rhs
    return operator, sympy.Add(left, sympy.Mul(-1, right, evaluate=False), evaluate=False)


def _same_relation(answer: Any, gold: Any) -> bool:
    """One is a multiple of the other, and for an inequality a positive one."""
    (operator, first), (gold_operator, second) = _one_sided(answer), _one_sided(gold)
    if operator != gold_operator or not _variables(first):
        return False
    anchor = _key_point(_variables(first, second), 0)

    def ratio(at: _Evaluation) -> Any:
        return at.value(first, anchor) / at.value(second, anchor)

    factor = _settled(ratio, max_digits=MAX_DIGITS_WITH_VARIABLES, real=False)[0]
    if not factor or (operator.startswith("<") and factor.real < 0):
        return False
    return _agree(
        first, second, lambda at, point: at.value(first, point) - ratio(at) * at.value(second, point)
    )


def _is_relation(node: Any) -> bool:
    return isinstance(node, sympy.Rel) and all(isinstance(side, sympy.Expr) for side in node.args)


def same(answer_latex: str, gold_latex: str, tolerance: float) -> bool:
    answer, gold = _expression(answer_latex), _expression(gold_latex)
    if answer is None or gold is None:
        return False
    if answer == gold:
        return True
    if _is_relation(answer) and _is_relation(gold):
        return _same_relation(answer, gold)
    if not isinstance(answer, sympy.Expr) or not isinstance(gold, sympy.Expr):
        return False

    def difference(at: _Evaluation, point: Point) -> Any:
        return at.value(answer, point) - at.value(gold, point)

    if tolerance and not _variables(answer, gold):
        gap = _settled(lambda at: difference(at, {}), max_digits=MAX_DIGITS, real=False)[0]
        return bool(abs(gap) <= tolerance * (1 + 1e-9))
    return _agree(answer, gold, difference)


def _key_point(variables: list[Any], index: int) -> Point:
    """A variable has the same value in every expression."""
    low, high = [(0.5, 3), (3, 9), (20, 90)][index]
    values = {it: random.Random(f"{it.name} {index}").uniform(low, high) for it in variables}
    return values if index < 2 else {it: round(value) for it, value in values.items()}


def _at_key_points(variables: list[Any], work: Callable[..., Any]) -> list[Any]:
    values = []
    max_digits = MAX_DIGITS_WITH_VARIABLES if variables else MAX_DIGITS
    for index in range(3 if variables else 1):
        try:
            at_point = functools.partial(work, point=_key_point(variables, index))
            values.append(_settled(at_point, max_digits=max_digits, real=False)[0])
        except ArithmeticError:
            continue
    return values


def _solved_for(variable: Any, expression: Any, at: _Evaluation, point: Point) -> Any:
    """Where the expression is 0, if it is linear in the variable."""
    first, second, third = (at.value(expression, point | {variable: it}) for it in (1.25, 2.25, 4.25))
    if _without_noise(third - 3 * second + 2 * first, 1e10 * max(map(abs, (first, second, third)))):
        raise NoValueError
    return 1.25 - first / (second - first)


def _telling_values(expression: Any) -> tuple[list[Any], list[Any]]:
    """Variables, and values at the key points. An equation has the values of its solution, as y = 2x has."""
    variables = _variables(expression)
    if not _is_relation(expression):
        return variables, _at_key_points(variables, lambda at, point: at.value(expression, point))
    side = _one_sided(expression)[1]
    for variable in reversed(variables):
        if values := _at_key_points(variables, functools.partial(_solved_for, variable, side)):
            return [it for it in variables if it != variable], values
    anchor = _key_point(variables, 0)
    return [], _at_key_points(variables, lambda at, point: at.value(side, point) / at.value(side, anchor))


def _tree(node: Any) -> str:
    """Sympy's own printers work values out, to put the terms in order."""
    return f"{node.func.__name__}({','.join(map(_tree, node.args))})" if node.args else str(node)


def sizes(latex: str) -> list[str] | str | None:
    """Absolute values that equal expressions share; else the tree, if there is one."""
    expression = _expression(latex)
    if expression is None:
        return None
    variables, values = _telling_values(expression)
    if any(value and abs(mpmath.mag(value)) > MAX_BITS_OF_A_SIZE for value in values):
        return _tree(expression)
    # "2 m" may be 2 metres, so a multiple has its factor's size.
    if len(variables) == 1 and len(values) == 3:
        factors = [value / _key_point(variables, i)[variables[0]] for i, value in enumerate(values)]
        if all(mpmath.almosteq(it, factors[0], 1e-45, 0) for it in factors):
            values = factors
    return [mpmath.nstr(abs(value), 45) for value in values] or _tree(expression)


def _answer(name: str, *arguments: Any) -> Any:
    try:
        return sizes(*arguments) if name == "sizes" else same(*arguments)
    except ArithmeticError, RecursionError, ValueError:  # Too large to tell.
        return None


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.disable()
    mpmath.mp.dps = 60
    replies, sys.stdout = sys.stdout, sys.stderr
    sizes(r"\frac{x}{2}")
    print("null", file=replies, flush=True)
    for line in sys.stdin:
        print(json.dumps(_answer(*json.loads(line))), file=replies, flush=True)


if __name__ == "__main__":
    main()
