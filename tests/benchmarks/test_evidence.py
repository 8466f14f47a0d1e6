import asyncio
import itertools
from functools import partial

import pytest

from benchmarks.evidence import drawing, methods, plan, tables
from benchmarks.evidence.__main__ import main
from benchmarks.evidence.figures import Figures
from benchmarks.evidence.tables import LiveRun, Sample
from guided_graph import vllm_model
from guided_graph.errors import SamplingError
from tests.simulator import is_short
from tests.support import SHARED, boxed, shared_file

CODE, MATH = plan.HUMANEVAL, plan.MATH500


def easy_question(number):
    """Six programs that behave alike, each written in its own way."""
    return [Sample(number, "plain", 1, 1, 100, text, input_tokens=50) for text in range(6)]


def hard_question(number):
    """Of every six programs, four are copies that fail an example. All guided ones fail it."""
    common = {"input_tokens": 50, "exploration_tokens": 60}
    plain = [
        Sample(number, "plain", 1 if it < 2 else None, int(it < 2), 100, min(it, 2), fresh, **common)
        for fresh in (0, 1)
        for it in range(6)
    ]
    return plain + [Sample(number, "guided", None, 0, 100, 2, concept=it, **common) for it in (1, 2, 3) * 2]


def deal(answers, *, programs=(), guided=()):
    """Samples of 10 tokens, of which those that answer 1 are right."""

    def pool(answers):
        return [Sample(0, "plain", it, int(it == 1), 10, it) for it in answers]

    return methods.Deal(pool(answers), [*map(pool, guided)], pool(programs), 0, 7, 0.5)


def test_the_figures_of_a_table_with_known_answers(tmp_path, monkeypatch):
    monkeypatch.setattr(methods, "ORDERS", 3)
    rows = [row for it in range(6) for row in easy_question(it) + hard_question(10 + it)]
    tables.append(tables.samples_path(tmp_path, CODE), rows)
    tables.append(tables.live_path(tmp_path, CODE), [LiveRun(0, 1, 900, 3, 1)])
    page = tmp_path / "page.md"
    page.write_text("Before\n<!-- figures -->\nstale\n<!-- end of figures -->\nAfter\n")

    main(["redraw", "--tables", str(tmp_path), "--page", str(page)])

    text = page.read_text()
    assert text.startswith("Before\n") and text.endswith("After\n") and "stale" not in text
    assert "HumanEval: 12 of 100 questions\n\nHard questions: 6. The pools hold 144 samples" in text
    assert "| Plain self-consistency, 12 samples | 50.0 [25.0, 75.0] | 1,200 |" in text
    assert "| The paper's method, 6 | 50.0 [25.0, 75.0] | 660 | +0.0 [+0.0, +0.0] | 55 [55, 55] |" in text
    assert "| Our default, up to 18 | 100.0 [100.0, 100.0] |" in text
    assert "| Execution | +50.0 [+25.0, +75.0], better | 104 [104, 104] |" in text
    assert "| Hard: 6 | 33.3 [33.3, 33.3] | 0.0 [0.0, 0.0] | -33.3 [-33.3, -33.3], worse |" in text
    assert "| Live, on 1 of 20 questions | 100.0 | 900 | +0.0 [+0.0, +0.0] | 200 [200, 200] |" in text
    assert (
        "| On the 6 easy questions, where the full vote spends 50% | +0.0 [+0.0, +0.0] | 38 [38, 38] |"
        in text
    )
    assert "| On the 6 hard questions, where the full vote spends 50% | +100.0 " in text
    assert "| Up to 6, its largest budget within half the tokens |" in text
    assert "levels 3 to 5: 0 of 100 questions\n\nNothing is measured yet." in text
    assert page.with_suffix(".png").read_bytes().startswith(b"\x89PNG")


def test_a_dtype_is_refused_beside_a_server(capsys):
    with pytest.raises(SystemExit):
        main(["draw", "math500", "--base-url", "http://127.0.0.1:9/v1", "--dtype", "int8"])
    assert "--dtype: not allowed with argument --base-url" in capsys.readouterr().err


def test_equal_tokens_lie_between_two_budgets(tmp_path):
    tables.append(tables.samples_path(tmp_path, CODE), hard_question(0))
    figures = Figures(CODE._replace(budget=4), tmp_path)
    [two], [three] = (figures.play(methods.self_consistency, it) for it in (2, 3))
    [between] = figures.at_equal_tokens([methods.Outcome(1, 225)])
    assert between == pytest.approx((0.75 * two.right + 0.25 * three.right, 225))
    assert figures.at_equal_tokens([methods.Outcome(1, 1201)]) is None


def test_fresh_samples_never_come_before_those_that_chose_the_question():
    for each in methods.deals(CODE, hard_question(0), 0):
        assert [it.fresh for it in each.plain] == [0] * 6 + [1] * 6


@pytest.mark.parametrize(
    ("method", "dealt", "outcome"),
    [
        (partial(methods.beta_rule, budget=8), deal([1] * 8), (1, 40)),
        (partial(methods.beta_rule, budget=8), deal([2, None, *[1] * 7]), (1, 80)),
        (partial(methods.beta_rule, budget=9), deal([2, *[1] * 8]), (1, 70)),
        (partial(methods.paper, per_concept=1), deal([1, 2], guided=[[2], [1]]), (1, 37)),
        (partial(methods.program_first, budget=8), deal([2] * 8, programs=[2]), (0, 20)),
        (partial(methods.program_first, budget=8), deal([2, *[1] * 7], programs=[1]), (1, 60)),
        (partial(methods.default, budget=8), deal([1] * 8), (1, 40)),
        (partial(methods.hasty, budget=8), deal([2, 2, *[1] * 6]), (0, 20)),
    ],
)
def test_what_a_method_answers_and_pays(method, dealt, outcome):
    assert method(dealt) == outcome


def test_a_group_is_as_right_as_the_program_that_stands_for_it():
    plain = [Sample(0, "plain", 1, int(tokens > 10), tokens, 1) for tokens in (20, 10, 30, 90)]
    assert methods.default(deal([])._replace(plain=plain), 4) == (0, 20 + 10 + 30 + 30)


def extend(server, tmp_path, study, questions, kind=Sample, rows_of=drawing.pools):
    model = vllm_model(server.url, max_tokens=study.max_tokens, max_retries=0, **plan.DECODING)
    bench = drawing.Bench(study, model, lambda text: len(text.split()), tmp_path / "replies")
    path = tmp_path / f"{kind.__name__}.csv"
    asyncio.run(drawing.extend(path, kind, questions, partial(rows_of, bench), 2))
    return tables.read(path, kind)


def test_math_pools_are_drawn_in_order_and_continued_from_the_table(server, tmp_path, sandbox):
    def reply(prompt, body, index):
        if is_short(body):
            return None
        if "Python" in prompt:
            return "```python\nprint(6 * 7)\n```"
        return boxed(42 if "Q1" in prompt or "hint" in prompt else 7)

    server.behaviour.reply = reply
    questions = [(it, {"question": f"Q{it}: what is it?", "answer": "42"}) for it in (2, 1, 3)]
    rows = extend(server, tmp_path, MATH, questions[:2])
    assert [(it.question, it.arm, it.fresh, it.concept, it.answer, it.right) for it in rows] == [
        *[(2, "plain", 0, None, 1, 0)] * 4,
        *[(2, "plain", 1, None, 1, 0)] * 4,
        *[(2, "guided", 0, concept, 2, 1) for concept in (1, 2, 3)],
        *[(2, "program", 0, None, 2, 1)] * 2,
        *[(1, "plain", 0, None, 1, 1)] * 4,
        *[(1, "program", 0, None, 1, 1)] * 2,
    ]
    assert rows[0].exploration_tokens > 0 == rows[-1].exploration_tokens
    assert len({body["seed"] for body in server.requests}) == len(server.requests)
    assert "| One program | 100.0 " in figures_of(rows, tmp_path, MATH)

    for kept in (tmp_path / "replies" / MATH.name).iterdir():
        kept.unlink()
    server.reset()
    assert extend(server, tmp_path, MATH, questions)[: len(rows)] == rows
    assert server.prompts and all("Q3" in prompt for prompt in server.prompts)


def figures_of(rows, folder, study):
    tables.append(tables.samples_path(folder, study), rows)
    return Figures(study, folder).markdown()


def test_a_failed_request_leaves_no_part_of_its_question(server, tmp_path, sandbox):
    server.behaviour.fault = lambda prompt, body: 400 if "hint" in prompt else None
    with pytest.raises(ExceptionGroup) as raised:
        extend(server, tmp_path, MATH, [(1, {"question": "Q1: what is it?", "answer": "1000"})])
    assert raised.group_contains(SamplingError)
    assert not list(tmp_path.glob("*.csv"))


def test_code_pools_get_the_prompts_of_the_live_graph_and_no_hidden_test(server, tmp_path, sandbox):
    bodies = itertools.cycle(["x * 2", "x + x", "x * x"])

    def reply(prompt, body, index):
        if "new calls" in prompt:
            return "double(3)\ndouble(5)"
        return None if is_short(body) else f"```python\ndef double(x):\n    return {next(bodies)}\n```"

    server.behaviour.reply = reply
    row = {
        "question": 'def double(x):\n    """Twice x."""\n',
        "entry_point": "double",
        "test": "def check(candidate):\n    assert candidate(1234) == 2468",
    }
    rows = extend(server, tmp_path, CODE, [(0, row)])
    assert {(it.answer, it.text_answer, it.right) for it in rows} == {(1, 1, 1), (1, 2, 1), (2, 3, 0)}
    assert len(rows) == 18 and rows[0].input_tokens == 3
    drawn = [body["messages"] for body in server.requests]

    server.reset()
    [live] = extend(server, tmp_path, CODE, [(0, row)], LiveRun, drawing.live_run)
    assert live.right == 1
    assert all(body["messages"] in drawn for body in server.requests)
    assert "1234" not in str(drawn)


@pytest.mark.parametrize("study", plan.STUDIES.values(), ids=plan.STUDIES)
def test_the_committed_tables_follow_the_seeded_order(study):
    shared_file(f"{study.name}.jsonl")
    order = [number for number, _ in study.questions(SHARED)]
    assert len(order) >= plan.QUESTIONS and min(order) >= study.first_row
    drawn = [question[0].question for question in Figures(study, tables.FOLDER).questions]
    assert drawn == order[: len(drawn)]
