import asyncio
import itertools
import json
import threading
import time

import pytest
from langchain_core.runnables import RunnableLambda

from guided_graph import InputError, create_guided_graph, create_repeated_graph, model_judge
from guided_graph.graph.judge import read_rating
from tests.simulator import is_short
from tests.support import QUESTION, boxed, in_turn, solutions


async def is_seven(question, candidate):
    return 0.9 if candidate["answer"] == "7" else 0.5


@pytest.mark.parametrize(
    "verifier",
    [
        lambda question, it: it["answer"] == "7",
        is_seven,
        RunnableLambda(lambda it: it["candidate"]["answer"] == "7"),
    ],
)
def test_a_verifier_outranks_the_vote_and_stops_at_the_first_accepted(server, model, verifier):
    graph = create_repeated_graph(model, samples=30, verifier=verifier)
    server.behaviour.reply = in_turn(boxed(1), boxed(1), boxed(7))
    result = asyncio.run(graph.ainvoke(QUESTION))
    assert (result["answer"], result["agreement"]["decided"], len(result["candidates"])) == ("7", True, 30)
    result = graph.invoke(QUESTION, context={"stop_early": True})
    assert (result["answer"], result["stop_reason"]) == ("7", "verified")
    assert len(result["candidates"]) < 30


def test_a_verifiers_annotations_may_name_what_only_a_type_checker_imports(model):
    def verifier(question: str, candidate: NotImported) -> bool:  # noqa: F821
        return True

    result = create_repeated_graph(model, samples=1, verifier=verifier).invoke(QUESTION)
    assert result["winner"]["score"] == 1


def test_a_verifier_that_rejects_all_or_fails(server, model):
    server.behaviour.reply = in_turn(boxed(1), boxed(1), boxed(0), boxed(2), boxed(3))
    verdicts = {"1": False, "2": 7, "3": {"score": 0.4, "feedback": "close"}}
    result = create_repeated_graph(model, samples=5, verifier=lambda _, it: verdicts[it["answer"]]).invoke(
        QUESTION
    )
    assert (result["answer"], result["winner"]["feedback"], result["agreement"]["decided"]) == (
        "3",
        "close",
        False,
    )
    assert [it.get("verifier_error", "")[:8] for it in result["candidates"]] == [
        "",
        "",
        "KeyError",
        "ValueErr",
        "",
    ]
    assert [fault["stage"] for fault in result["errors"]] == ["verify"] * 2
    with pytest.raises(InputError, match="question, candidate"):
        create_guided_graph(model, verifier=lambda candidate: True)


@pytest.mark.parametrize(
    ("view", "calls"),
    [
        (lambda it: it["answer"], 2),
        (lambda it: it["text"], 4),
        (lambda it: it.get("text"), 4),
        (lambda it: "{text}".format(**it), 20),
        (lambda it: it["answer"] + it["concept"], 10),
        (json.dumps, 20),
        (str, 20),
    ],
)
def test_a_verifier_runs_once_for_each_thing_that_it_reads(server, model, view, calls):
    server.behaviour.reply = solutions(lambda _, i: f"Way {'ab'[i // 2 % 2]}. {boxed(i % 2)}")
    seen = []

    def verifier(_, candidate):
        seen.append(view(candidate))
        return {"score": 1, "feedback": view(candidate)}

    result = create_guided_graph(model, verifier=verifier).invoke(QUESTION)
    assert len(seen) == calls
    assert {candidate["feedback"] for candidate in result["candidates"]} == set(seen)


@pytest.mark.parametrize("asynchronous", [False, True])
def test_the_concurrency_limit_holds_across_the_runs_of_a_batch(server, model, asynchronous):
    server.behaviour.reply = solutions(lambda _, i: boxed(i))
    checkout = threading.Lock()

    def verifier(*_):
        assert checkout.acquire(blocking=False)
        time.sleep(0.002)
        checkout.release()
        return True

    async def averifier(*arguments):
        return await asyncio.to_thread(verifier, *arguments)

    graph = create_repeated_graph(
        model, samples=6, verifier=averifier if asynchronous else verifier, verifier_concurrency=1
    )
    for result in (*graph.batch([QUESTION] * 3), *asyncio.run(graph.abatch([QUESTION] * 3))):
        assert [it.get("score") for it in result["candidates"]] == [1] * 6


def test_an_async_verifier_may_invoke_another_graph(model):
    inner = create_repeated_graph(model, samples=1, verifier=is_seven)

    async def verifier(question, _):
        return bool(inner.invoke({"question": question})["candidates"])

    assert create_repeated_graph(model, samples=2, verifier=verifier).invoke(QUESTION)["winner"]["score"] == 1


def test_a_verifier_that_hangs_keeps_neither_the_deadline_nor_another_run_waiting(model):
    release = threading.Event()

    async def verifier(*_):
        return release.wait(60)

    try:
        result = create_repeated_graph(model, samples=3, verifier=verifier, deadline=1).invoke(QUESTION)
        assert (len(result["candidates"]), result["agreement"]["decided"]) == (3, False)
        assert create_guided_graph(model, verifier=is_seven).invoke(QUESTION)["winner"]["score"]
    finally:
        release.set()


def test_the_judge_reads_each_text_once_and_its_tokens_are_counted(server, model):
    texts = itertools.cycle(
        ["Final answer: rain", "Final answer: rain", "Final answer: snow", "Cold. Final answer: snow"]
    )
    server.behaviour.reply = lambda prompt, body, _: (
        ("9" if "Cold" in prompt else "Score: 2/10") if is_short(body) else next(texts)
    )
    result = create_repeated_graph(model, samples=4, task="general", verifier=model_judge(model)).invoke(
        QUESTION
    )
    assert (result["winner"]["text"], result["winner"]["score"]) == ("Cold. Final answer: snow", 0.9)
    assert {key: result["usage"][key] for key in server.usage} == server.usage
    assert len(server.requests) == 1 + 3


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("7", 0.7),
        ("**10**", 1),
        ("On a scale of 0 to 10, I rate it 3.", 0.3),
        ("1. First we", None),
        ("42", None),
        ("<think>9</think>0", 0),
    ],
)
def test_ratings(reply, score):
    assert read_rating(reply) == score
