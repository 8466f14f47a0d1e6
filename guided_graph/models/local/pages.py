"""Where each token's keys and values lie in the cache's pages."""

from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch.nn.functional import embedding_bag

PAGE = 64
"""Tokens."""


def pages_for(tokens: int) -> int:
    return -(-tokens // PAGE)


@dataclass(eq=False)
class Sequence:
    """Tokens that the model has read. Full pages may be shared with other sequences."""

    tokens: list[int] = field(default_factory=list)
    pages: list[int] = field(default_factory=list)

    def shared_with(self, tokens: list[int]) -> int:
        """How many tokens the two begin with alike."""
        pairs = enumerate(zip(self.tokens, tokens, strict=False))
        return next((place for place, (a, b) in pairs if a != b), min(len(self.tokens), len(tokens)))


class Layout:
    """A batch as the model sees it: one sequence a row, padded on the left so that all end together."""

    def __init__(self, sequences: list[Sequence], device: torch.device) -> None:
        lengths = torch.tensor([len(it.tokens) for it in sequences], device=device)[:, None]
        self.width = max(len(it.tokens) for it in sequences)
        positions = lengths + torch.arange(-self.width, 0, device=device)
        self.is_token = positions >= 0
        # Padding repeats the first token: unwritten memory may hold a NaN, which no mask would hide.
        self.positions = positions.clamp(min=0)
        padded = [it.pages + it.pages[:1] * (pages_for(self.width) - len(it.pages)) for it in sequences]
        self.page_of = torch.tensor(padded, device=device).gather(1, self.positions // PAGE)
        self.column_of = self.positions % PAGE
        self._sequences = sequences

    @cached_property
    def held_pages(self) -> HeldPages:
        return HeldPages(self._sequences, self.width)


class HeldPages:
    """The same batch as one row's pages after another's. With no padding, a long row slows no other."""

    def __init__(self, sequences: list[Sequence], width: int) -> None:
        counts = torch.tensor([len(it.pages) for it in sequences])
        self.number = torch.tensor([page for it in sequences for page in it.pages])
        self.row = torch.repeat_interleave(counts)
        self._every_page = torch.arange(len(self.number))
        self._first_of_row = counts.cumsum(dim=0) - counts
        starts = [start for it in sequences for start in range(width - len(it.tokens), width, PAGE)]
        places = torch.tensor(starts)[:, None] + torch.arange(PAGE)
        self.is_token = places < width
        self.place = places.clamp(max=width - 1)
        """Of each page's columns in the padded batch."""
        self.lookups: dict[tuple[int, ...], tuple[torch.Tensor, torch.Tensor]] = {}
        """What attention works out from all this, kept for the next layer of the same shape."""

    def by_row(self, reduction: str, by_page: torch.Tensor) -> torch.Tensor:
        """The "sum" or the "max" over each row's pages."""
        return embedding_bag(self._every_page, by_page, self._first_of_row, mode=reduction)
