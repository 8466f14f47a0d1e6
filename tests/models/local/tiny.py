"""Small random models, and what transformers itself makes of them."""

import torch
import transformers

from guided_graph.models.local.decoder import Request
from tests.support import SMALL_MODEL

SHAPE = {
    "vocab_size": 99,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "eos_token_id": None,
    "pad_token_id": None,
    "bos_token_id": None,
    "initializer_range": 0.3,
}
PLENTY = 10**9


def tiny(kind="llama", **changes):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **SHAPE | changes)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def tiny_chat_model(folder):
    """SmolLM2's tokenizer and chat template, on one small random layer."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(SMALL_MODEL)
    config.update({"num_hidden_layers": 1, "hidden_size": 36, "intermediate_size": 32, "head_dim": 4})
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(SMALL_MODEL).save_pretrained(folder)
    return str(folder)


def greedy(prompt, max_tokens, n=1, **options):
    return Request(prompt, n, seed=0, temperature=0, top_p=1, max_tokens=max_tokens, **options)


def generated(model, prompt, max_tokens):
    tokens = torch.tensor([prompt], device=model.device)
    return model.generate(tokens, max_new_tokens=max_tokens, do_sample=False)[0, len(prompt) :].tolist()
