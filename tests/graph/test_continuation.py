import itertools
import json

import pytest

from guided_graph import InputError, create_guided_graph, create_repeated_graph, vllm_model
from tests.simulator import Simulator, prompt_of
from tests.support import QUESTION, boxed, in_turn, solutions


def test_only_what_the_budget_lacks_is_drawn(server, model):
    graph = create_guided_graph(model, max_concepts=2, samples_per_concept=3, seed=0)
    first = graph.invoke(QUESTION)
    stored = json.dumps(first)
    more = graph.invoke(QUESTION | {"previous_result": first}, context={"samples_per_concept": 5})
    assert json.dumps(first) == stored
    assert [it["text"] for it in more["candidates"][:6]] == [it["text"] for it in first["candidates"]]
    assert [branch["samples"] for branch in more["by_concept"]] == [5, 5]
    assert [body.get("n", 1) for body in server.requests] == [1, 1, 3, 3, 2, 2]
    assert {key: more["usage"][key] for key in server.usage} == server.usage
    seeds = [(prompt_of(body), body["seed"] + i) for body in server.solving for i in range(body["n"])]
    assert len(set(seeds)) == 10


def test_more_concepts_are_added_to_those_kept(model):
    graph = create_guided_graph(model, max_concepts=2, samples_per_concept=2)
    first = graph.invoke(QUESTION)
    more = graph.invoke(
        QUESTION | {"previous_result": json.loads(json.dumps(first))}, context={"max_concepts": 3}
    )
    assert (more["concepts"][:2], len(more["candidates"]), more["usage"]["requests"]) == (
        first["concepts"],
        6,
        6,
    )


def test_another_verifier_votes_again_and_the_same_one_is_not_asked_twice(server, model):
    server.behaviour.reply = in_turn(boxed(1), boxed(1), boxed(7))
    asked = []

    def is_seven(_, candidate):
        asked.append(candidate["answer"])
        return candidate["answer"] == "7"

    result = create_repeated_graph(model, samples=3, verifier=lambda _, it: it["answer"] == "1").invoke(
        QUESTION
    )
    for samples in (3, 6):
        graph = create_repeated_graph(model, samples=samples, verifier=is_seven)
        result = graph.invoke(QUESTION | {"previous_result": result})
        assert (result["answer"], sorted(asked), len(server.requests)) == ("7", ["1", "7"], samples // 3)
    unverified = create_repeated_graph(model, samples=6).invoke(QUESTION | {"previous_result": result})
    assert (unverified["answer"], "score" in unverified["winner"]) == ("1", False)


def test_an_undecided_early_stop_goes_on_until_it_is_decided(server, model):
    answers = itertools.cycle("12")
    server.behaviour.reply = solutions(lambda *_: boxed(next(answers)))
    graph = create_guided_graph(model, stop_early=True)
    first = graph.invoke(QUESTION)
    assert not first["agreement"]["decided"]
    server.behaviour.reply = in_turn(boxed(2))
    more = graph.invoke(QUESTION | {"previous_result": first}, context={"budget": 200})
    assert (more["answer"], more["agreement"]["decided"]) == ("2", True)
    with Simulator() as idle:  # An aborted request may still be on its way to the first server.
        again = create_guided_graph(vllm_model(idle.url), stop_early=True)
        assert again.invoke(QUESTION | {"previous_result": more})["answer"] == "2"
        assert not idle.solving


@pytest.mark.parametrize("change", [{"question": "Q2"}, {"context": "Other"}, {"options": ["a", "b"]}])
def test_a_result_of_another_question_is_refused(server, model, change):
    graph = create_repeated_graph(model, samples=1)
    first = graph.invoke(QUESTION)
    with pytest.raises(InputError, match="another question"):
        graph.invoke(QUESTION | change | {"previous_result": first})
    with pytest.raises(InputError, match="whole result"):
        graph.invoke(QUESTION | {"previous_result": {"answer": "1"}})
    assert len(server.requests) == 1
