"""Take an answer apart into its lists, tuples, intervals and names."""

import functools
import re
from dataclasses import dataclass, replace
from itertools import permutations

from guided_graph.tasks.math.notation import (
    TEXT,
    enclosed,
    normalize,
    split_outside_brackets,
    without_text_commands,
)

MAX_ASKING_CHARS = 1000

# What may stand left of "=" as a mere label: x, a_{n+1}, AB, area, \Delta p, f(x). Not x^2, and not xy.
_NAME = re.compile(
    r"\[[A-Z]+\]|\\frac\{d\w\}\{d\w\}|"
    r"(?:m?\\(?:Delta|angle) ?[A-Za-z _{}\d]{0,12}|\\text\{[^{}]*\}|\\?[A-Za-z]{3,}|\\[a-z]+|[A-Z]+|[a-z]) ?"
    r"(?:_ ?(?:\{(?:[^{}]|\{[^{}]*\})*\}|\\?[a-zA-Z0-9]+)|\^ ?\{[^{}\d]*\}|')*(?: ?\([\\\w, ]*\))?"
)
_VARIABLE = re.compile(
    r"[a-zA-Z]|\\(?:var)?(?i:alpha|beta|gamma|delta|epsilon|eta|theta|kappa|lambda|mu|nu|xi|rho|sigma|tau|phi"
    r"|chi|psi|omega)"
)
_BOUND = r"(<|\\le\b|>|\\ge\b)"


@dataclass(frozen=True)
class Value:
    """A leaf (`text`), or `parts` whose `shape` is their brackets, "list", "union" or "matrix"."""

    text: str = ""
    shape: str = ""
    parts: tuple[Value, ...] = ()
    name: str = ""

    @property
    def leaves(self) -> list[str]:
        return [text for part in self.parts for text in part.leaves] if self.parts else [self.text]

    @property
    def is_named_list(self) -> bool:
        """A list such as "x = 2, y = 3" has an order, like the pair (2, 3)."""
        names = {part.name for part in self.parts}
        return self.shape == "list" and "" not in names and len(names) == len(self.parts)

    @property
    def ordered_parts(self) -> list[Value]:
        by_letter = self.is_named_list and all(
            part.name in ("x", "y", "z", "a", "b", "c", "d") for part in self.parts
        )
        return sorted(self.parts, key=lambda part: part.name) if by_letter else list(self.parts)


@functools.lru_cache(maxsize=8192)
def parse(answer: str) -> Value:
    return _structure(normalize(answer), depth=0)


def _structure(text: str, depth: int) -> Value:
    def collection(shape: str, parts: list[str]) -> Value:
        return Value(shape=shape, parts=tuple(_structure(part, depth + 1) for part in parts if part))

    if depth > 8:
        return Value(text)
    if len(items := split_outside_brackets(text, r",? (?:and|or) |[,;]")) > 1:
        entries = [
            part
            for item in collection("list", items).parts
            for part in (item.parts if item.shape == "list" else [item])
        ]
        ranges = all(re.search(_BOUND, item) for item in items) and " and " not in text
        return Value(shape="union" if ranges else "list", parts=tuple(entries))
    if len(sides := split_outside_brackets(text, r"=|\\approx|\\in\b|\\simeq")) > 1:
        exact = split_outside_brackets(text, r"\\approx|\\simeq")
        if len(exact) > 1 and ("=" in exact[0] or not _NAME.fullmatch(exact[0])):
            return _structure(exact[0], depth + 1)
        if (
            len(sides) == 2
            and _VARIABLE.fullmatch(sides[1])
            and not _variables(sides[0])
            and not _NAME.fullmatch(sides[0])
        ):
            sides.reverse()
        named = _is_label(sides[0], sides[-1])
        arithmetic = (
            not _variables(sides[0]) and not _variables(sides[-1]) and "_" not in sides[0].replace("log_", "")
        )
        if named or arithmetic or len(sides) > 2:
            name = "=".join(side for side in sides[:-1] if _is_label(side, sides[-1])) if named else ""
            return replace(_structure(sides[-1], depth + 1), name=name)
    if len(items := split_outside_brackets(text, r"\\cup")) > 1:
        return collection("union", items)
    if match := re.fullmatch(r"\\?\{(.*?)\\?\}", text):
        inner = split_outside_brackets(match[1], ",")
        if len(inner) > 1 or (text.startswith("\\{") and "}" not in match[1].partition("{")[0]):
            return _structure(match[1], depth + 1)
    if match := re.fullmatch(r"\\begin\{pmatrix\}(.*)\\end\{pmatrix\}", text):
        rows = [row.split("&") for row in match[1].split("\\\\") if row.strip()]
        cells = [cell.strip() for row in rows for cell in row]
        return collection("()" if len(cells) == len(rows) else f"matrix {len(rows)}", cells)
    if bracketed := enclosed(text):
        return collection(*bracketed)
    if "\\pm" in text:
        return collection("list", [text.replace("\\pm", a).replace("\\mp", b) for a, b in ("+-", "-+")])
    return _structure(interval, depth + 1) if (interval := _as_interval(text)) else Value(text)


def _as_interval(text: str) -> str | None:
    pieces = [piece.strip() for piece in re.split(_BOUND, text)]
    if len(pieces) not in (3, 5):
        return None
    if pieces[1] in (">", "\\ge"):
        pieces = [
            {">": "<", "\\ge": "\\le", "<": ">", "\\le": "\\ge"}.get(piece, piece)
            for piece in reversed(pieces)
        ]
    variables = [index for index, piece in enumerate(pieces) if re.fullmatch(r"[a-zA-Z]", piece)]
    if len(pieces) == 3 and len(variables) == 1:
        pieces = ["-\\infty", "<", *pieces] if variables == [0] else [*pieces, "<", "\\infty"]
    if (
        len(pieces) != 5
        or not re.fullmatch(r"[a-zA-Z]", pieces[2])
        or not {pieces[1], pieces[3]} <= {"<", "\\le"}
    ):
        return None
    opening, closing = "(" if pieces[1] == "<" else "[", ")" if pieces[3] == "<" else "]"
    return f"{pieces[2]} \\in {opening}{pieces[0]}, {pieces[4]}{closing}"


def _is_label(left: str, right: str) -> bool:
    """Not so in x = 2x - 1, or in \\sin(x) = 1."""
    if not _NAME.fullmatch(left) or re.match(r"\\(?:arc)?(?:sin|cos|tan|cot|sec|csc|log|ln|exp|sqrt)", left):
        return bool(enclosed(left))
    return not (_VARIABLE.fullmatch(left) and left in _variables(right))


def _variables(text: str) -> list[str]:
    """Those with no subscript or prime, which would make them others."""
    plain = re.sub(rf"{TEXT}|_ ?\{{[^{{}}]*\}}|_ ?\w", "_", text)
    names = re.findall(r"(\\[a-zA-Z]+|[a-zA-Z]+)( ?[_'])?", plain)
    return [
        name
        for run, mark in names
        for name in ([run] if run[0] == "\\" or len(run) > 3 else run)[: -1 if mark else None]
        if _VARIABLE.fullmatch(name)
    ]


def names_clash(first: str, second: str) -> bool:
    """Whether two labels name different things, as x and y do. E and E_n may not, nor y and f(x)."""
    first, second = (
        re.sub(r"[{} ^]|\\var", "", without_text_commands(it).replace("\\prime", "'"))
        for it in (first, second)
    )
    if not first or not second:
        return False
    if first.startswith(second) or second.startswith(first):
        return first.count("'") != second.count("'")
    if first.isupper() and second.isupper() and sorted(first) == sorted(second) and first.isalpha():
        return first[::-1] != second
    words = [it.casefold() for it in (first, second) if re.match(r"[a-zA-Z][a-z]{2}", it)]
    if words:
        return len(words) == 2 and words[0][:3] != words[1][:3]
    return ("(" in first) == ("(" in second)


def without_asked(answer: str, question: str) -> str:
    """The value in "a + b = 7", if the question asks for a + b. Otherwise that is an equation."""
    left, equals, right = answer.partition("=")
    if not equals or not right.strip(" $") or "=" in right or "=" not in parse(answer).text:
        return answer
    terms = split_outside_brackets(re.sub(r"[ {}]", "", normalize(left)), r"\+")
    orders = ["+".join(order) for order in (permutations(terms) if len(terms) <= 4 else [terms])]
    if not 0 < len(orders[0]) <= 100:
        return answer
    asked = "|".join("".join(rf"{re.escape(sign)}[ {{}}]*+" for sign in order) for order in orders)
    # It stands alone in the question: no operator or factor touches it, and nothing is said to equal it.
    alone = rf"(?:^|[a-zA-Z]{{2}}[,:]? |[.?:] )(?:{asked})(?:$|[.?,]|(?<= )[a-z]{{2}})"
    shown = normalize(question[-MAX_ASKING_CHARS:].replace("$", " "))
    return right.strip(" $") if re.search(alone, shown) else answer
