"""The one place that knows how to get n samples from a chat model."""
