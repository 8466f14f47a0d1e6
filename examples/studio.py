"""The graphs that `langgraph dev` serves: on the endpoint in `.env`, or else on the local model."""

import os

from guided_graph import create_chat_graph, create_guided_graph, local_model, vllm_model

name = os.environ.get("GUIDED_GRAPH_MODEL")
if url := os.environ.get("GUIDED_GRAPH_BASE_URL"):
    model, budget = vllm_model(url, name, api_key=os.environ.get("GUIDED_GRAPH_API_KEY")), {}
else:
    model = local_model(name) if name else local_model()
    budget = {"max_concepts": 3, "samples_per_concept": 4, "max_tokens": 384}

guided = create_guided_graph(model, **budget)
chat = create_chat_graph(model, **budget)
