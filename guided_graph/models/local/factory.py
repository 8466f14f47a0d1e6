"""`local_model`: a Hugging Face model in this process."""

from typing import TYPE_CHECKING

from guided_graph.errors import needs_extra
from guided_graph.settings import DEFAULT_MAX_TOKENS, DEFAULT_TEMPERATURE, DEFAULT_TOP_P, Decoding, validate

if TYPE_CHECKING:
    from guided_graph.models.local.chat import LocalChatModel

DEFAULT_LOCAL_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"


def local_model(
    name: str = DEFAULT_LOCAL_MODEL,
    *,
    temperature: float = DEFAULT_TEMPERATURE,
    top_p: float = DEFAULT_TOP_P,
    max_tokens: int = DEFAULT_MAX_TOKENS,
    seed: int | None = None,
    thinking: bool | None = None,
    device: str | None = None,
    dtype: str | None = None,
    max_rows: int = 64,
) -> "LocalChatModel":  # noqa: UP037 (unquoted, it would make `inspect.signature` fail)
    """Load a chat model by its Hugging Face name or from a folder. Needs the `local` extra.

    `thinking` turns a reasoning model's thinking on or off; None leaves that to its chat template.
    `device` defaults to CUDA, then MPS, then the CPU, and `dtype` to what is fast there. On an x86 CPU,
    `dtype="int8"` puts the linear layers in 8 bits.
    Up to `max_rows` samples are decoded together, or fewer if memory would not hold them.
    """
    sampling = {"temperature": temperature, "top_p": top_p, "max_tokens": max_tokens, "seed": seed}
    decoding = validate(Decoding, sampling | {"thinking": thinking})
    with needs_extra("local"):
        from guided_graph.models.local.assembly import load
    return load(str(name), decoding, device=device, dtype=dtype, max_rows=max_rows)
