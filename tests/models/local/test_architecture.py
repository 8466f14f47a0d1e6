import random

import pytest
import torch

from guided_graph.errors import InputError
from guided_graph.models.local import linear
from guided_graph.models.local.architecture import context_length
from guided_graph.models.local.decoder import Decoder
from guided_graph.models.local.hardware import best_device
from tests.models.local.tiny import PLENTY, generated, greedy, tiny

MIXED = ["sliding_attention", "full_attention"]
LONG_ROPE = {
    "max_position_embeddings": 512,
    "original_max_position_embeddings": 128,
    "rope_parameters": {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4},
}
ARCHITECTURES = {
    "llama": {},
    "qwen2": {},
    "mistral": {"sliding_window": 6},
    "gemma2": {"sliding_window": 6, "head_dim": 8},
    "phi3": LONG_ROPE,
    "gpt2": {},
    "gemma4_text": {
        "num_hidden_layers": 4,
        "layer_types": MIXED * 2,
        "num_kv_shared_layers": 2,
        "sliding_window": 6,
        "head_dim": 8,
        "global_head_dim": 16,
        "vocab_size_per_layer_input": 99,
        "hidden_size_per_layer_input": 8,
    },
    "deepseek_v3": {
        "num_key_value_heads": 4,
        "kv_lora_rank": 12,
        "q_lora_rank": 16,
        "qk_rope_head_dim": 4,
        "qk_nope_head_dim": 8,
        "v_head_dim": 6,
        "first_k_dense_replace": 1,
        "moe_intermediate_size": 16,
        "n_routed_experts": 4,
        "num_experts_per_tok": 2,
        "n_group": 1,
        "topk_group": 1,
    },
}


@pytest.mark.parametrize("device", sorted({"cpu", best_device()}))
@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_batched_decoding_equals_transformers_own(kind, device):
    """Rows of uneven prompts and lengths come and go, across the edges of pages."""
    model = tiny(kind, **ARCHITECTURES[kind]).to(device)
    rng = random.Random(0)
    start = rng.choices(range(99), k=70)
    jobs = [
        ([*start[:shared], *rng.choices(range(99), k=own)], size)
        for shared, own, size in [(0, 1, 9), (70, 5, 4), (64, 1, 12), (55, 3, 20), (70, 30, 3), (3, 9, 15)]
    ]
    expected = [generated(model, prompt, size) for prompt, size in jobs]
    decoder = Decoder(model, None, 5, PLENTY)
    futures = [decoder.submit(greedy(prompt, size, n=2)) for prompt, size in jobs]
    assert [[row.tokens for row in future.result()] for future in futures] == [[it, it] for it in expected]


@pytest.mark.parametrize(
    ("kind", "in_place"), [("llama", True), ("gemma4_text", True), ("deepseek_v3", False)]
)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_16_bit_model_gets_the_fastest_cache_that_suits_it(kind, in_place, dtype):
    model = tiny(kind, **ARCHITECTURES[kind], initializer_range=0.05).to(dtype)
    assert Decoder(model, None, 5, PLENTY)._cache.in_place == in_place


def test_no_row_reaches_the_length_at_which_rope_would_change_the_others():
    assert context_length(tiny("phi3", **LONG_ROPE)) == 128
    assert context_length(tiny("phi3", max_position_embeddings=512)) == 512


@pytest.mark.parametrize(
    ("kind", "shape"), [("mamba", {}), ("rwkv", {}), ("lfm2", {"layer_types": ["conv", "full_attention"]})]
)
def test_models_with_another_kind_of_memory_are_refused(kind, shape):
    with pytest.raises(InputError, match=f"cannot run this {kind} model.*vLLM"):
        Decoder(tiny(kind, **shape), None, 5, PLENTY)


def test_a_slight_dependence_on_the_batch_is_refused_in_float32_on_a_cpu():
    model = tiny()
    model.lm_head.register_forward_hook(lambda _, __, logits: logits * (1.01 if len(logits) > 1 else 1))
    with pytest.raises(InputError, match="rows differ"):
        Decoder(model, None, 5, PLENTY)


def test_a_model_whose_rows_depend_on_the_batch_is_refused():
    model = tiny("gpt2")
    model.base_model.register_forward_pre_hook(
        lambda _, args, keywords: (args, keywords | {"position_ids": None}), with_kwargs=True
    )
    with pytest.raises(InputError, match="rows differ"):
        Decoder(model, None, 5, PLENTY)


@pytest.mark.skipif(not linear.has_half_kernel(), reason="needs FBGEMM")
@pytest.mark.parametrize("kind", ["qwen2", "gemma4_text", "deepseek_v3"])
def test_16_bit_weights_give_the_tokens_of_float32(kind):
    narrow, wide = (tiny(kind, **ARCHITECTURES[kind]).bfloat16() for _ in range(2))
    linear.widen(narrow)
    [row] = Decoder(narrow, None, 5, PLENTY).submit(greedy([5, 6, 7], 20)).result()
    assert row.tokens == generated(wide.float(), [5, 6, 7], 20)
