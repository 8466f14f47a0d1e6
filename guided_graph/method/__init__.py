"""The rules of the method as pure functions: text in, decisions out. No LangGraph, and no model."""
