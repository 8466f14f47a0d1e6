from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guided_graph.errors import GradingError
from guided_graph.tasks.math import symbolic
from guided_graph.tasks.math.equality import math_equal, rough_key

FORMS = [
    ("{} + {}", lambda a, b: a + b),
    ("{} - ({})", lambda a, b: a - b),
    ("({})({})", lambda a, b: a * b),
    ("2({}) + {}", lambda a, b: 2 * a + b),
    (r"({}) \times [{}]", lambda a, b: a * b),
    (r"\frac{{{}}}{{2}}\frac{{{}}}{{3}}", lambda a, b: a * b / 6),
    (r"\frac{{{}}}{{1}}({})", lambda a, b: a * b),
    (r"\frac{{{}}}{{1 + ({})^2}}", lambda a, b: a / (1 + b * b)),
    (r"\max({}, {})", max),
    (r"\lfloor {} \rfloor + {}", lambda a, b: a // 1 + b),
]


def _combined(form, first, second):
    return form[0].format(first[0], second[0]), Fraction(form[1](first[1], second[1]))


SUMS = st.recursive(
    st.integers(0, 12).map(lambda it: (str(it), Fraction(it))),
    lambda parts: st.builds(_combined, st.sampled_from(FORMS), parts, parts),
    max_leaves=4,
)


@pytest.mark.slow
@settings(max_examples=60, deadline=None, derandomize=True)
@given(SUMS)
def test_arithmetic_is_read_as_written(case):
    latex, value = case
    assert math_equal(latex, str(value))
    assert not math_equal(latex, str(value + Fraction(1, 10**40)))


@pytest.mark.parametrize(
    ("answer", "misreading"),
    [
        (r"\coth x", r"\cot(hx)"),
        ("3!!", "720"),
        ("1.5.1", "0.15"),
        ("f(a + b)", "f(a) + f(b)"),
        (r"x \cdots y", "sxy"),
    ],
)
def test_the_parser_may_not_guess(answer, misreading):
    assert not math_equal(answer, misreading)


@pytest.mark.parametrize(
    "answer",
    [
        r"\binom{\arcsin(2)}{99999}",
        r"|\binom{99999}{10^{-999}}|",
        r"\sqrt[9^{9^{9}}]{1}",
        r"9^{|9^{9^{9}}|} - \pi",
        "(" * 400 + "x" + ")" * 400,
        r"\sin" + r" 2\pi" * 190,
        r"\log_{2} x" + "(x+1)" * 190,
        "9^{9}|" * 150,
        r"(\binom{\pi 10^{99}}{\ln(n)} \exp(2))!",
    ],
    ids=range(9),
)
def test_a_monstrous_answer_is_only_wrong(answer):
    assert rough_key(answer) != rough_key("2x")
    assert not math_equal(answer, "2x")


def test_a_tiny_part_of_a_complex_value_counts():
    assert not math_equal(r"\tan(1000i)", "i")
    monster = r"\ln(\tan((\sqrt{\sin(2)})\mod(\sqrt[y]{n}+f(i))))"
    assert math_equal(monster, f"0 + {monster}")


def test_algebra_works_from_many_threads():
    with ThreadPoolExecutor(8) as threads:
        assert all(
            threads.map(lambda n: math_equal(f"\\sqrt{{{8 * n}}}", f"2\\sqrt{{{2 * n}}}"), range(1, 17))
        )


def test_running_out_of_time_is_an_error(monkeypatch):
    monkeypatch.setattr(symbolic, "TIME_LIMIT_SECONDS", 1e-6)
    with pytest.raises(GradingError, match="took more than"):
        math_equal("(q+1)^7 (q+2)^5", "q")
