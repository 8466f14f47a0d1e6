import random
from collections import Counter

import pytest
import torch

from guided_graph.models.local.hardware import best_device
from guided_graph.models.local.nucleus import draw_tokens


@pytest.mark.parametrize("device", sorted({"cpu", best_device()}))
def test_nucleus_sampling_has_the_right_distribution(device):
    rows = 6000
    logits = torch.tensor([0.15, 0.5, 0.05, 0.3], device=device).log().expand(rows, -1)
    counts = Counter(
        draw_tokens(logits, [1] * rows, [0.75] * rows, [random.Random(seed) for seed in range(rows)])
    )
    assert set(counts) == {1, 3}
    assert counts[1] / rows == pytest.approx(0.5 / 0.8, abs=0.02)


def test_each_row_keeps_its_own_settings_in_a_large_vocabulary():
    rows, logits = 9, torch.randn(9, 130_000, generator=torch.Generator().manual_seed(0))
    temperatures, top_ps = [0, 1, 2] * 3, [1, 1, 1, 0.5, 0.5, 0.5, 1e-6, 1e-6, 1e-6]
    together = draw_tokens(logits, temperatures, top_ps, [random.Random(it) for it in range(rows)])
    for row, token in enumerate(together):
        assert draw_tokens(logits[[row]], [temperatures[row]], [top_ps[row]], [random.Random(row)]) == [token]
