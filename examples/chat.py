"""A chat that remembers its turns: python chat.py URL"""

import sys

from langgraph.checkpoint.memory import InMemorySaver

from guided_graph import create_chat_graph, vllm_model

chat = create_chat_graph(vllm_model(sys.argv[1]), checkpointer=InMemorySaver())
thread = {"configurable": {"thread_id": "demo"}}

for question in ["How many divisors does 20 have?", "And what is their sum?"]:
    reply = chat.invoke({"messages": [("user", question)]}, thread)["messages"][-1]
    print(question, "->", reply.response_metadata["answer"])
