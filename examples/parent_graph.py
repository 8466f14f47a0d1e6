"""The guided graph as one node of a pipeline with a state of its own: python parent_graph.py URL"""

import sys
from typing import TypedDict

from langgraph.graph import START, StateGraph

from guided_graph import create_guided_graph, vllm_model


class Ticket(TypedDict, total=False):
    request: str
    # Keys that the two graphs share flow in and out by name.
    question: str
    answer: str | None
    agreement: dict
    reply: str


def read(ticket: Ticket) -> Ticket:
    return {"question": ticket["request"].removeprefix("Please solve: ")}


def write(ticket: Ticket) -> Ticket:
    decided = ticket["agreement"]["decided"]
    return {"reply": f"The answer is {ticket['answer']}." if decided else "A person will look at this."}


pipeline = StateGraph(Ticket)
pipeline.add_sequence([read, ("solve", create_guided_graph(vllm_model(sys.argv[1]), stop_early=True)), write])
pipeline.add_edge(START, "read")

print(pipeline.compile().invoke({"request": "Please solve: What is the sum of the divisors of 20?"})["reply"])
