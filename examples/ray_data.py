"""Map the graph over a Ray Data set: python ray_data.py URL QUESTIONS.jsonl OUT_FOLDER

Needs `ray[data]`, and guided_graph installed on every node.
"""

import sys

import ray

from guided_graph import create_guided_graph, vllm_model


class Solve:
    """Each worker builds a graph of its own, and runs a batch's questions side by side."""

    def __init__(self, url: str) -> None:
        self.graph = create_guided_graph(vllm_model(url), stop_early=True)

    def __call__(self, batch: dict) -> dict:
        results = self.graph.batch([{"question": question} for question in batch["question"]])
        return {
            "question": batch["question"],
            "answer": [result["answer"] for result in results],
            "decided": [result["agreement"]["decided"] for result in results],
        }


url, questions, out = sys.argv[1:]
ray.data.read_json(questions).select_columns(["question"]).map_batches(
    Solve,
    fn_constructor_args=[url],
    batch_size=64,
    compute=ray.data.ActorPoolStrategy(size=2),
    num_cpus=0,  # An actor mostly waits for the endpoint, and a small node needs its CPU to read and write.
).write_json(out)
