"""Which models the decoder runs, and how far: those whose rows come out the same in a batch as alone."""

from typing import Any

import torch

from guided_graph.errors import InputError
from guided_graph.models.local.attention import attend_in_place
from guided_graph.models.local.eight_bit import has_8_bit_layers
from guided_graph.models.local.kv_cache import PagedCache

# For these, a layer's only memory is a key and a value for each token, and masks go by distance alone.
_LAYER_TYPES = {"full_attention", "sliding_attention"}
_TRIAL_LENGTHS = (3, 7, 12)


def context_length(model: Any) -> int:
    """The longest row. LongRoPE turns a whole batch to other frequencies once one row outgrows the first."""
    config = model.config.get_text_config()
    rope = getattr(config, "rope_parameters", None) or {}
    by_layer_type = [it for it in rope.values() if isinstance(it, dict)] or [rope]
    switches = [
        it["original_max_position_embeddings"] for it in by_layer_type if it.get("rope_type") == "longrope"
    ]
    return int(min([getattr(config, "max_position_embeddings", None) or 1 << 20, *switches]))


@torch.inference_mode()
def proven_cache(model: Any, memory: int) -> PagedCache:
    """The fastest cache with which a trial batch gives the logits of the model's own forward pass."""
    config = model.config.get_text_config()
    if others := set(getattr(config, "layer_types", None) or ()) - _LAYER_TYPES:
        raise _refusal(model, f"it has layers of type {min(others)}, and only attention-only models run")
    failure = None
    for in_place in (True, False) if attend_in_place(model) else (False,):
        cache = PagedCache(model, memory, in_place=in_place)
        try:
            _try_out(model, cache)
        except Exception as error:
            failure = error
        else:
            return cache
    raise _refusal(model, f"a trial batch failed ({failure})") from failure


def _try_out(model: Any, cache: PagedCache) -> None:
    vocabulary = model.get_input_embeddings().weight.shape[0]
    tokens = [(vocabulary // 3 + 7 * place) % vocabulary for place in range(max(_TRIAL_LENGTHS) + 1)]
    logits = model(input_ids=torch.tensor([tokens], device=model.device), use_cache=False).logits
    alone = logits[0, list(_TRIAL_LENGTHS)].float()
    if alone.isnan().any():
        raise ValueError(f'the model overflows in {model.dtype}; try dtype="float32"')
    rows = [cache.open(tokens[:length]) for length in reversed(_TRIAL_LENGTHS)][::-1]
    batched = cache.step(rows, [tokens[length] for length in _TRIAL_LENGTHS]).float()
    for row in rows:
        cache.close(row)
    # Medians, since rounding alone can send one row to another expert.
    spread = (alone - alone.median(dim=1, keepdim=True).values).abs().median()
    error = (batched - alone).abs().median(dim=1).values.median()
    if not error <= spread * _tolerance(model):
        raise ValueError("its rows differ from the same rows alone")


def _tolerance(model: Any) -> float:
    if model.dtype.itemsize < 4 or has_8_bit_layers(model):
        return 0.25
    return 0.002 if model.device.type == "cpu" else 0.02  # A GPU may compute float32 in 19 bits.


def _refusal(model: Any, reason: str) -> InputError:
    return InputError(
        f"local_model cannot run this {model.config.model_type} model: {reason}. Serve it with vLLM instead."
    )
