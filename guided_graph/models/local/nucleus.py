"""Exact top-p sampling without sorting the vocabulary, with a random stream of its own for each row."""

import random

import torch

_LOGITS_AT_ONCE = 1 << 19  # On a CPU, whose cache then holds them through all the passes.


def draw_tokens(
    logits: torch.Tensor, temperatures: list[float], top_ps: list[float], rngs: list[random.Random]
) -> list[int]:
    size = max(_LOGITS_AT_ONCE // logits.shape[1], 1) if logits.is_cpu else len(rngs)
    parts = [slice(start, start + size) for start in range(0, len(rngs), size)]
    return [token for it in parts for token in _draw(logits[it], temperatures[it], top_ps[it], rngs[it])]


def _draw(
    logits: torch.Tensor, temperatures: list[float], top_ps: list[float], rngs: list[random.Random]
) -> list[int]:
    """Draw a token; if the likelier ones already fill the nucleus, draw again among those alone."""

    def column(values: list[float]) -> torch.Tensor:
        return torch.tensor(values, device=logits.device)[:, None]

    chances = torch.softmax(logits.float() / column(temperatures).clamp(min=1e-6), dim=-1)
    tokens = [0] * len(rngs)
    rows = list(range(len(rngs)))
    while rows:
        cumulative = chances.cumsum(dim=-1)
        targets = column([1 - rngs[row].random() for row in rows]) * cumulative[:, -1:]
        drawn = torch.searchsorted(cumulative, targets).clamp(max=chances.shape[1] - 1)
        chances = chances * (chances > chances.gather(1, drawn))
        masses = chances.sum(dim=-1).tolist()
        for row, token in zip(rows, drawn[:, 0].tolist(), strict=True):
            tokens[row] = token
        outside = [place for place, row in enumerate(rows) if masses[place] >= top_ps[row]]
        rows, chances = [rows[place] for place in outside], chances[outside]
    return tokens
