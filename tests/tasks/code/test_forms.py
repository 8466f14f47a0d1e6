"""Each form of test accepts a right program and rejects a wrong one, or is refused before any is written."""

import json

import pytest

from guided_graph.errors import InputError
from guided_graph.evaluation import grade
from tests.support import ROOT, read_jsonl, shared_rows
from tests.tasks.code.support import CODE, block, passes

DOUBLE = {"question": 'def double(x):\n    """Twice x. Raises ValueError below zero."""\n'}
RIGHT = block("def double(x):\n    if x < 0:\n        raise ValueError\n    return 2 * x")
WRONG = [
    block("def double(x):\n    return -1"),
    block("def double(x):\n    raise KeyError"),
    block("def double(x):\n    raise SystemExit(0)"),
    block("import unittest\ndef double(x):\n    raise unittest.SkipTest"),
]
CASE = "import unittest\nclass Cases(unittest.TestCase):\n    def test_it(self):\n        {}\n"
EQUAL = CASE.format("self.assertEqual(double(4), 8)")

FORMS = {
    "asserts": "assert double(4) == 8",
    "a list of asserts": ["assert double(1) == 2", "assert double(4) == 8"],
    "that list as JSON": json.dumps(["assert double(4) == 8"]),
    "indented": "    assert double(4) == 8\n",
    "a forgotten assert": "assert callable(double)\ndouble(4) == 8",
    "check": "def check(candidate):\n    assert candidate(4) == 8",
    "check, called": "def check(candidate):\n    assert candidate(4) == 8\ncheck(double)",
    "a helper named check": "def check(x, y):\n    assert double(x) == y\ndef test_it():\n    check(4, 8)",
    "a helper named test": "def test(x, y):\n    assert double(x) == y\nfor x in (1, 4):\n    test(x, 2 * x)",
    "a function that nothing calls": "def run_all():\n    assert double(4) == 8",
    "a main guard": "def main():\n    assert double(4) == 8\nif __name__ == '__main__':\n    main()",
    "an import of the program": "from solution import double as d\nassert d(4) == 8",
    "an optional import": "try:\n    import absent\nexcept ImportError:\n    pass\nassert double(4) == 8",
    "asserts on candidate": "assert candidate(4) == 8",
    "forgotten imports": "assert math.isclose(double(4), 8)\nassert double(4) == pytest.approx(8)",
    "eval": "assert eval('double(4)') == 8",
    "a raise": "if double(4) != 8:\n    raise AssertionError('no')",
    "an exit status": "import sys\nsys.exit(0 if double(4) == 8 else 1)",
    "an expected error": "try:\n    double(-1)\n    assert False\nexcept ValueError:\n    pass",
    "a failure that is only printed": (
        "assert callable(double)\ntry:\n    assert double(4) == 8\nexcept Exception:\n    print('FAIL')"
    ),
    "a runner that only prints": (
        "def one():\n    assert double(4) == 8\ntry:\n    one()\nexcept AssertionError:\n    print('FAIL')"
    ),
    "numpy": "import numpy as np\nnp.testing.assert_allclose(double(0.5), 1)",
    "async": "async def test_it():\n    assert double(4) == 8",
    "unittest": EQUAL,
    "unittest.main": EQUAL + "unittest.main()",
    "unittest.main, guarded": EQUAL + "if __name__ == '__main__':\n    unittest.main(argv=[''], exit=False)",
    "a runner whose result is ignored": (
        EQUAL + "unittest.TextTestRunner().run(unittest.defaultTestLoader.loadTestsFromTestCase(Cases))"
    ),
    "subTest": CASE.format("with self.subTest():\n            self.assertEqual(double(4), 8)"),
    "assertRaises": CASE.format("with self.assertRaises(ValueError):\n            double(-1)"),
    "setUp and a skip": (
        CASE.format("self.assertEqual(double(self.x), 8)")
        + "    def setUp(self):\n        self.x = 4\n"
        + "    @unittest.skip('later')\n    def test_later(self):\n        self.fail()"
    ),
    "a test function": "def test_it():\n    assert double(4) == 8",
    "a pytest class": (
        "class TestIt:\n    def setup_method(self):\n        self.x = 4\n"
        "    def test_it(self):\n        assert double(self.x) == 8"
    ),
    "parametrize and approx": (
        "import pytest\n@pytest.mark.parametrize('x,y', [(0.1, 0.2), (4, 8)])\n"
        "def test_it(x, y):\n    assert double(x) == pytest.approx(y)"
    ),
    "raises and pytest.main": (
        "import pytest, sys\ndef test_it():\n    with pytest.raises(ValueError):\n        double(-1)\n"
        "if __name__ == '__main__':\n    sys.exit(pytest.main([__file__]))"
    ),
    "fixtures": (
        "import pytest\n@pytest.fixture\ndef four(tmp_path):\n    yield 4\n"
        "async def test_it(four, capsys: NotImported):\n    print(double(four))\n"
        "    assert capsys.readouterr().out == '8\\n'"
    ),
    "calls": {"inputs": [[1], [4]], "outputs": [2, 8]},
    "calls as APPS wraps them": json.dumps(
        {"inputs": [[1], [4]], "outputs": [[2], [8]], "fn_name": "double"}
    ),
    "a list of calls": [{"input": 4, "output": 8}],
}
REFUSED = {
    "double(4) == 8": "assert",
    "print(double(4))": "no check",
    "assert True": "no check",
    "assert (double(4) == 8, 'message')": "no check",
    "def test_it():\n    double(4)": "no check",
    "def verify(f, x):\n    assert f(x)": "no check",
    "class Cases:\n    def test_it(self):\n        assert double(4) == 8": "no check",
    "def assert_equal(a, b):\n    print(a == b)\nassert_equal(double(4), 8)": "no check",
    "import pytest\n@pytest.mark.skip\ndef test_it():\n    assert double(4) == 8": "no check",
    "assert double\nclass Cases:\n    def test_it(self):\n        assert double(4) == 8": "would never",
    "def check(f):\n    assert f\n    def test_it():\n        assert f(4) == 8": "test_it would never",
    "def test_it():\n    assert double(4) == 8\n    yield": "test_it would never",
    "assert (": "not valid Python",
    "assert double(4) == 8\0": "not valid Python",
    "from absent_module import double\nassert double(4) == 8": "absent_module",
    "def test_it(candidate):\n    assert candidate(4) == 8": "no fixture",
    "def double(x):\n    return 2 * x\nassert double(4) == 8": "define double",
    '{"inputs": [], "outputs": []}': "0 inputs",
    '{"inputs": [[1], [2]], "outputs": [2]}': "2 inputs and 1 outputs",
    '{"inputs": [[1, 2]], "outputs": [2]}': "do not fit",
    '[{"input": "4", "output": "8"}]': "asks for a function",
    '{"cases": 3}': "none of them",
    "[1, 2]": "none of them",
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_tells_right_from_wrong(sandbox, form):
    row = DOUBLE | {"test": FORMS[form]}
    CODE.check_gold(row)
    assert passes(RIGHT, row)
    assert [reply for reply in WRONG if passes(reply, row)] == []


@pytest.mark.parametrize("test", REFUSED)
def test_a_form_that_cannot_run_is_refused(test):
    with pytest.raises(InputError, match=REFUSED[test]):
        CODE.check_gold(DOUBLE | {"test": test})


def test_checks_that_the_program_lets_slip_are_no_pass(sandbox):
    row = {"question": "def evens(n):\n", "test": "for x in evens(4):\n    assert x % 2 == 0"}
    assert passes("return [0, 2]", row)
    assert not passes("return []", row)


def test_a_built_in_does_not_stand_in_for_the_program(sandbox):
    row = {"question": "Raise a to the power b.", "test": "assert math.isclose(pow(2, 2), 4)"}
    assert passes(block("import math\ndef pow(a, b):\n    return a**b"), row)
    assert not passes(block("import math\ndef pow(a, b):\n    return 0"), row)
    assert not passes(block("import math\ndef power(a, b):\n    return 0"), row)


def test_a_question_may_ask_for_several_functions(sandbox):
    reply = "\n".join(block(f"def {name}():\n    return 1") for name in ("first", "second"))
    for question in (
        "Write a function `first`, and `second`.",
        "def first():\n    return None\ndef second():",
    ):
        assert passes(reply, {"question": question, "test": "assert first() + second() == 2"})


def test_tests_that_never_meet_the_program_are_no_pass(sandbox):
    assert not passes(
        block("def add(a, b):\n    return 0"), {"question": "Add.", "test": "assert sum([1]) == 1"}
    )


@pytest.mark.parametrize("value", ["Any()", "[Any()]", "{'k': (Any(),)}", "[mock.ANY]"])
@pytest.mark.parametrize(
    "test", ["assert f() in (5, [5], {'k': (5,)})", CASE.format("self.assertIn(f(), [5, [5]])")]
)
def test_a_result_that_equals_everything_is_no_pass(sandbox, value, test):
    program = f"from unittest import mock\nclass Any:\n    __eq__ = lambda *_: True\nf = lambda: {value}"
    assert not passes(block(program), {"question": "def f():\n", "test": test})


def test_the_questions_helpers_are_the_tests_own(sandbox):
    row = {
        "question": "def encode(s):\n    return s[::-1]\n\ndef decode(s):\n    pass",
        "test": "assert decode(encode('ab')) == 'ab'",
    }
    assert passes("return encode(s)", row)
    assert not passes(block("def encode(s):\n    return s\ndef decode(s):\n    return s"), row)


@pytest.mark.parametrize("name", ["sum", "check", "test_duplicate"])
def test_mbpps_functions_may_have_any_name(sandbox, name):
    row = {"question": "Write a function to add.", "entry_point": name, "test": f"assert {name}(2, 3) == 5"}
    assert passes(block(f"def {name}(a, b):\n    return a + b"), row)


def test_a_program_may_build_the_tests_classes(sandbox):
    row = {"question": "def wrap(x):\n", "test": "class Box(list): pass\nassert type(wrap([1])) is Box"}
    assert passes("return Box(x)", row)


SUM = {"question": "Read n, then n numbers, from standard input. Print their sum."}
READ = "input()\ntotal = sum(map(int, input().split()))\n"


@pytest.mark.parametrize(
    ("script", "right"),
    [
        (READ + "print(total)", True),
        (READ + "print(total, end=' \\n\\n')\nexit()\nprint(0)", True),
        (
            "def main():\n    print(sum(map(int, open(0).read().split()[1:])))\n"
            "if __name__ == '__main__':\n    main()",
            True,
        ),
        (
            "import sys\n_, *xs = sys.stdin.buffer.read().split()\nsys.stdout.write(str(sum(map(int, xs))))",
            True,
        ),
        (
            READ + "import threading\nthreading.Timer(0.02, print, [total]).start()",
            True,
        ),
        (READ + "import atexit\natexit.register(print, total)", True),
        (READ + "out = open(1, 'w')\nout.write(str(total))", True),
        (READ + "print(total)\nraise ValueError", False),
        (READ + "print(total)\nexit(1)", False),
        (READ + "print('The sum is', total)", False),
        (READ + "print(float(total))", False),
        ("print(3)", False),
        ("def main():\n    print(3)", False),
    ],
)
def test_standard_input(sandbox, script, right):
    apps = {"inputs": ["2\r\n1 2\r\n", ["1", "7"]], "outputs": ["3\n", ["7"]]}
    pairs = [{"input": "2\n1 2", "output": "3"}, {"input": "1\n7\n", "output": 7}]
    assert [passes(block(script), SUM | {"test": it}) for it in (json.dumps(apps), pairs)] == [right, right]


@pytest.mark.parametrize(
    ("reply", "right"),
    [
        (block("class Solution:\n    def tally(self, xs):\n        return Counter(xs), 0.1 + 0.2"), True),
        (block("    def tally(self, xs: List[int]):\n        return [collections.Counter(xs), 0.3]"), True),
        ("        return dict(Counter(xs)), 0.3", True),
        (block("def tally(xs):\n    return [Counter(xs), 0.3]"), True),
        (block("class Solution:\n    def tally(self, xs):\n        return Counter(xs), 0.31"), False),
        (block("class Solution:\n    def tally(self, xs):\n        pass"), False),
    ],
)
def test_class_solution(sandbox, reply, right):
    starter = block("class Solution:\n    def tally(self, xs: List[int]) -> list:\n        ")
    test = json.dumps({"fn_name": "tally", "inputs": [[[1, 1]]], "outputs": [[{1: 2}, 0.3]]})
    assert passes(reply, {"question": f"Count.\n\n{starter}", "entry_point": "tally", "test": test}) is right


def test_integers_of_any_length(sandbox):
    test = f'{{"fn_name": "f", "inputs": [[5000]], "outputs": [[1{"0" * 5000}]]}}'
    assert passes("return 10**n", {"question": "def f(n):\n", "test": test})
    assert not passes("return 10**n + 1", {"question": "def f(n):\n", "test": test})


def test_replies_of_every_kind(sandbox):
    cases = [case for case in read_jsonl(ROOT / "tests" / "data" / "replies.jsonl") if case["task"] == "code"]
    assert cases
    assert [case for case in cases if passes(case["reply"], case) != case["right"]] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ["grading_cases.jsonl", "grading_faults.jsonl"])
def test_the_hard_cases(sandbox, name):
    rows = [row for row in shared_rows(name) if row["task"] == "code"]
    assert [row for row in rows if grade("code", row["response"], row) != row["correct"]] == []


@pytest.mark.slow
def test_humanevals_references_pass(sandbox):
    for row in shared_rows("humaneval.jsonl"):
        row["test"] = row["test_case"]
        CODE.check_gold(row)
        assert passes(row["answer"], row), row["entry_point"]


@pytest.mark.slow
def test_real_replies_agree_with_their_labels(sandbox):
    # Labelled wrong, but right: one follows an unclosed fence, and one is merely slow.
    disputed = {"ChatGPT-Analogical-HumanEval/46", "GPT4-Turbo-Analogical-Human-HumanEval/129"}
    rows = [row for row in shared_rows("real_replies/mapcoder_code.jsonl") if row["id"] not in disputed]
    grades = [grade("code", row["response"], row["problem"]) for row in rows]
    assert [row["id"] for row, right in zip(rows, grades, strict=True) if right != row["correct"]] == []
