import asyncio

import pytest
import torch

from guided_graph import create_guided_graph, local_model
from guided_graph.errors import InputError
from tests.models.local.tiny import tiny_chat_model
from tests.support import QUESTION

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny_chat_model(tmp_path_factory.mktemp("model"))


@pytest.mark.parametrize("dtype", [None, "float16", "float32"])
def test_a_graph_runs_on_the_gpu_and_a_seed_repeats_it(folder, dtype):
    model = local_model(folder, dtype=dtype, max_tokens=80)
    weights = model.llm.pipeline.model
    assert (weights.device.type, weights.dtype) == ("cuda", getattr(torch, dtype or "bfloat16"))
    graph = create_guided_graph(model, samples_per_concept=8, seed=0)
    question = QUESTION | {"given_concepts": ["Counting", "Algebra"]}
    results = [graph.invoke(question), asyncio.run(graph.ainvoke(question))]
    first, again = ([it["text"] for it in result["candidates"]] for result in results)
    assert len(set(first)) == 16
    assert first == again


def test_8_bits_are_refused_on_the_gpu(folder):
    with pytest.raises(InputError, match='device="cpu"'):
        local_model(folder, dtype="int8")
