"""A LangChain agent that hands hard questions to the graph: python agent_tool.py URL

Needs the `langchain` package, and a server with tool calling switched on.
"""

import sys

from langchain.agents import create_agent

from guided_graph import create_guided_tool, vllm_model

model = vllm_model(sys.argv[1])
agent = create_agent(model, [create_guided_tool(model)], system_prompt="Use your tool for any math question.")

for message in agent.invoke({"messages": [("user", "What is the sum of the divisors of 20?")]})["messages"]:
    print(f"{message.type}: {message.text[:200]}")
