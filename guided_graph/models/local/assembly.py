"""Put a `LocalChatModel` together: the weights, their kernels, the decoder and the chat template."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import transformers
from langchain_core.messages import HumanMessage
from langchain_huggingface import HuggingFacePipeline

from guided_graph.errors import InputError
from guided_graph.models.local.chat import LocalChatModel
from guided_graph.models.local.decoder import Decoder, Request
from guided_graph.models.local.hardware import best_device, cache_memory
from guided_graph.models.local.loading import NO_DOWNLOADED_KERNELS, loading_model, require_chat_template
from guided_graph.models.local.precision import choose_precision
from guided_graph.models.local.prompting import ChatTemplate
from guided_graph.settings import Decoding
from guided_graph.tasks.thoughts import split_thoughts

_QUESTION = "What is 17 * 23?"


def load(
    name: str, decoding: Decoding, *, device: str | None, dtype: str | None, max_rows: int
) -> LocalChatModel:
    if max_rows < 1:
        raise InputError(f"max_rows must be at least 1, not {max_rows}.")
    device = device or best_device()
    precision = _aside(choose_precision, name, device, dtype)
    pipeline = _pipeline(name, device, precision.loaded_as)
    tokenizer = pipeline.tokenizer
    tokenizer.clean_up_tokenization_spaces = False  # It would take the space out of "a ." in a program.
    _aside(precision.apply, pipeline.model)
    decoder = _aside(Decoder, pipeline.model, tokenizer.eos_token_id, max_rows, cache_memory(pipeline.model))
    template = ChatTemplate(name, tokenizer)
    if not template.has_switch([{"role": "user", "content": _QUESTION}]):
        template.thinks_anyway = _thinks(template, decoder, tokenizer)
    template.encode([HumanMessage(_QUESTION)], None, decoding.thinking)  # Refuse now, not at the first call.
    return LocalChatModel(
        llm=HuggingFacePipeline(pipeline=pipeline, model_id=name),
        tokenizer=tokenizer,
        decoder=decoder,
        template=template,
        disable_streaming=True,
        **decoding.model_dump(),
    )


def _aside[Result](work: Callable[..., Result], *arguments: Any) -> Result:
    """Compute on a thread that ends, since a thread keeps its OpenMP workers for life.

    With more workers than cores, the decoder's own would go to sleep between any two operations.
    """
    with ThreadPoolExecutor(1) as short_lived:
        return short_lived.submit(work, *arguments).result()


def _pipeline(name: str, device: str, dtype: str) -> Any:
    with loading_model(name):
        pipeline = transformers.pipeline(
            "text-generation",
            model=name,
            device=device,
            dtype=dtype,
            model_kwargs=dict(NO_DOWNLOADED_KERNELS),
        )
    require_chat_template(name, pipeline.tokenizer)
    return pipeline


def _thinks(template: ChatTemplate, decoder: Decoder, tokenizer: Any) -> bool:
    """Ask the model. A vocabulary or a template may have thought markers that it never uses."""
    prompt = template.encode([HumanMessage(_QUESTION)], None, None)
    [row] = decoder.submit(Request(prompt, n=1, seed=0, temperature=0, top_p=1, max_tokens=5)).result()
    start = template.opened_thoughts(prompt) + tokenizer.decode(row.tokens)
    return bool(split_thoughts(f"{start}?")[0])
