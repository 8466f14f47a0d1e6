"""Attention for one new token a row, straight from the cache's pages, on a CPU.

Both of its products are weighted sums of a table's lines, which `embedding_bag` computes with no copy.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch.nn.functional import embedding_bag
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from guided_graph.models.local.pages import PAGE, HeldPages, Layout

_NAME = "guided_graph_paged"


@dataclass
class InPlace:
    """Stands in for a layer's keys or values. It is no tensor, so a model that works on them fails loudly."""

    pool: torch.Tensor
    """(page, head, column, feature). In memory, keys have their features before their columns."""
    layout: Layout

    def to(self, device: torch.device) -> InPlace:
        """Layers that share keys move them to their own device."""
        return self


def attend_in_place(model: Any) -> bool:
    """Let the model's attention take `InPlace` keys and values. Returns whether it does."""
    if model.device.type == "cpu" and model.config._attn_implementation == "sdpa":
        AttentionInterface.register(_NAME, _attention)
        AttentionMaskInterface.register(_NAME, sdpa_mask)
        model.set_attn_implementation(_NAME)
    return bool(model.config._attn_implementation == _NAME)


def _attention(
    module: Any,
    query: torch.Tensor,
    key: Any,
    value: Any,
    attention_mask: torch.Tensor | None,
    scaling: float | None = None,
    **kwargs: Any,
) -> tuple[torch.Tensor, None]:
    if not isinstance(key, InPlace):
        return sdpa_attention_forward(module, query, key, value, attention_mask, scaling=scaling, **kwargs)
    if kwargs.get("position_bias") is not None:
        raise NotImplementedError("attention in place takes no position bias")
    rows, heads, _, features = query.shape
    pages = key.layout.held_pages
    shape = (heads, key.pool.shape[1], features)
    if shape not in pages.lookups:
        pages.lookups[shape] = _lines(pages, *shape)
    key_lines, value_lines = pages.lookups[shape]
    # A page's scores are its lines of features, weighted by the query.
    scaled = query[:, :, 0] * (scaling or features**-0.5)
    scores = _weighted_sums(key.pool.transpose(2, 3), key_lines, scaled[pages.row]).float()
    seen = pages.is_token
    if attention_mask is not None:
        seen = seen & attention_mask[pages.row[:, None], 0, 0, pages.place]
    scores.masked_fill_(~seen[:, None], -torch.inf)
    # A softmax over all of a row's pages.
    highest = pages.by_row("max", scores.amax(dim=-1))
    weights = scores.sub_(highest[pages.row, :, None]).exp_()
    totals = pages.by_row("sum", weights.sum(dim=-1))
    chances = weights.div_(totals[pages.row, :, None]).to(query.dtype)
    by_page = _weighted_sums(value.pool, value_lines, chances)
    return pages.by_row("sum", by_page.flatten(1)).view(rows, 1, heads, -1), None


def _lines(
    pages: HeldPages, heads: int, stored_heads: int, features: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """The lines of keys and values to read: for each page and head, its features or its columns."""
    stored_head = torch.arange(heads) // (heads // stored_heads)
    blocks = (pages.number[:, None] * stored_heads + stored_head)[..., None].int()
    # Unwritten memory may hold a NaN, which a weight of 0 would not hide.
    columns = torch.arange(PAGE, dtype=torch.int32) * pages.is_token
    return blocks * features + torch.arange(features, dtype=torch.int32), blocks * PAGE + columns[:, None]


def _weighted_sums(pool: torch.Tensor, lines: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    sums = embedding_bag(
        lines.flatten(end_dim=-2),
        pool.view(-1, pool.shape[-1]),
        per_sample_weights=weights.flatten(end_dim=-2).contiguous(),
        mode="sum",
    )
    return sums.view(*lines.shape[:-1], -1)
