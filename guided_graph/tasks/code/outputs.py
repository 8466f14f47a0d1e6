"""Compare what programs return and print."""

import math
import re
from typing import Any

from guided_graph.isolation.inside.values import Opaque

TOLERANCE = 1e-6

_DECIMAL = re.compile(r"[-+]?\d{0,300}\.\d{1,300}(?:[eE][-+]?\d{1,3})?")
_NUMBER = re.compile(r"[-+]?(?:\d{1,300}\.?\d{0,300}|\.\d{1,300})(?:[eE][-+]?\d{1,3})?")


def same_value(value: Any, expected: Any) -> bool:
    """`==`, except that a float is expected only to within the tolerance."""
    if isinstance(expected, float) and isinstance(value, int | float) and abs(value) < 1e308:
        return math.isclose(value, expected, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    if isinstance(expected, list | tuple) and type(value) is type(expected):
        return len(value) == len(expected) and all(map(same_value, value, expected, strict=True))
    if isinstance(expected, dict) and isinstance(value, dict):
        return value.keys() == expected.keys() and all(same_value(value[it], expected[it]) for it in value)
    return bool(value == expected)


def same_output(printed: str, expected: str) -> bool:
    """The same words on the same lines. A decimal is expected only to within the tolerance."""
    ours, theirs = _lines(printed), _lines(expected)
    return ours == theirs or (
        list(map(len, ours)) == list(map(len, theirs))
        and all(all(map(_same_word, *pair, strict=True)) for pair in zip(ours, theirs, strict=True))
    )


def _same_word(word: str, expected: str) -> bool:
    if _DECIMAL.fullmatch(expected) and _NUMBER.fullmatch(word):
        return same_value(float(word), float(expected))
    return word == expected


def _lines(text: str) -> list[list[str]]:
    return [words for line in text.splitlines() if (words := line.split())]


def canonical_value(value: Any) -> str:
    """One text for values that a test would take as equal, such as 2 and 2.0, or a set in any order."""
    if isinstance(value, float):
        value = _rounded(value)
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return hex(int(value))
    if isinstance(value, Opaque):
        return f"{value.kind}<{canonical_value(value.content)}>"
    if isinstance(value, list | tuple):
        return f"{type(value).__name__}({','.join(map(canonical_value, value))})"
    if isinstance(value, set | frozenset):
        return f"set({','.join(sorted(map(canonical_value, value)))})"
    if isinstance(value, dict):
        return f"dict({','.join(sorted(map(canonical_value, value.items())))})"
    return ascii(value)


def canonical_output(printed: str) -> str:
    def canonical(word: str) -> str:
        return repr(_rounded(float(word))) if _DECIMAL.fullmatch(word) else word

    return "\n".join(" ".join(map(canonical, words)) for words in _lines(printed))


def _rounded(number: float) -> float:
    """To seven digits, but never to fewer than three decimals. What is left of a cancellation is zero."""
    if not math.isfinite(number):
        return number
    return round(number, max(3, 6 - math.floor(math.log10(abs(number))))) if abs(number) > 1e-12 else 0.0
