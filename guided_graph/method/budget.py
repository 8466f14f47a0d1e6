"""Divide a budget of samples: among concepts, and over time in waves."""

from collections.abc import Sequence

from guided_graph.method.voting import Ballot
from guided_graph.settings import Settings

Share = tuple[str | None, int]

# Up to here, a wave is the least that could settle the question. Later ones double what is drawn.
FRUGAL_WAVES = 2


def shares(concepts: Sequence[str], settings: Settings, *, given: bool) -> list[Share]:
    """Samples for each concept, then for None, which stands for unguided."""
    if not concepts:
        return [(None, settings.samples)]
    places = len(concepts) if given else max(len(concepts), settings.max_concepts)
    budget = settings.budget or places * settings.samples_per_concept
    split = _evenly(budget, len(concepts) if settings.spare_budget == "even" else places)
    result: list[Share] = list(zip(concepts, split, strict=False))
    spare = sum(split[len(concepts) :])
    return [*result, (None, spare)] if spare and settings.spare_budget == "unguided" else result


def _evenly(total: int, parts: int) -> list[int]:
    return [total // parts + (index < total % parts) for index in range(parts)]


def spread(size: int, quotas: Sequence[int], drawn: Sequence[int]) -> list[int]:
    """Deal a wave out in rounds, beginning with the shares that have drawn the least."""
    wave = [0] * len(quotas)
    turns = ((turn, index) for index, quota in enumerate(quotas) for turn in range(drawn[index], quota))
    for _, index in sorted(turns)[:size]:
        wave[index] += 1
    return wave


def votes_to_settle(ballot: Ballot, settings: Settings, *, concepts: int, samples_left: int) -> int:
    """The fewest further samples that could settle the vote; 0 if it is settled."""
    out_of_reach = (samples_left - ballot.margin) // 2 + 1
    needed = max(min(settings.lead - ballot.margin, out_of_reach), 0)
    return max(needed, min(concepts, 2) - ballot.concepts if concepts > 1 else 0)


def wave_size(settings: Settings, *, needed: int, waves_done: int, drawn: int) -> int:
    if waves_done == 0:
        return settings.first_wave or needed
    if not settings.stop_early:
        return max(2 * drawn, needed)
    return needed if waves_done < FRUGAL_WAVES else max(needed, drawn)


def fit_to_tokens(
    size: int, *, tokens_left: int, prompt: int, longest: int, usual: int | None
) -> tuple[int, int]:
    """The samples in a wave and their `max_tokens`, such that even the worst case stays within the cap."""
    if tokens_left < prompt + (usual or 1):
        return 0, 0
    allowance = longest if usual is None else min(longest, 3 * usual)
    size = max(1, min(size, tokens_left // (prompt + allowance)))
    return size, min(longest, tokens_left // size - prompt)
