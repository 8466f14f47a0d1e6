"""The ways to spend samples, each played over one question's pools in one order."""

import math
import random
from collections import Counter
from functools import cache
from statistics import fmean
from typing import NamedTuple

from benchmarks.evidence import plan, tables
from guided_graph.method.replay import Recorded, replay
from guided_graph.settings import Settings

ORDERS = 40
BETA_CONFIDENCE = 0.95


class Deal(NamedTuple):
    """A question's pools in one order. No sample is used twice, except as a stand-in on an easy question."""

    plain: list
    guided: list
    """A list for each concept."""
    programs: list
    input_tokens: int
    exploration_tokens: int
    seed: float


class Outcome(NamedTuple):
    right: float
    tokens: float

    def plus(self, tokens):
        return Outcome(self.right, self.tokens + tokens)


def arms_of(question):
    """Its first plain samples, the fresh ones, the guided ones and the programs."""
    names = [("plain", 0), ("plain", 1), ("guided", 0), ("program", 0)]
    return [[it for it in question if (it.arm, it.fresh) == name] for name in names]


def deals(study, question, usual_exploration):
    """The first plain samples stay first, since they alone decided whether there are any others."""
    first, fresh, guided, programs = arms_of(question)
    rng = random.Random(question[0].question)
    concepts = sorted({it.concept for it in guided})

    def mixed(samples):
        return rng.sample(samples, len(samples))

    for _ in range(ORDERS):
        plain = mixed(first)
        if tables.is_easy(first):
            plain += mixed(first)
            shares = [rng.sample(first, study.per_concept) for _ in range(plan.CONCEPTS)]
            exploration = usual_exploration
        else:
            plain += mixed(fresh)
            shares = [mixed([it for it in guided if it.concept == concept]) for concept in mixed(concepts)]
            exploration = question[0].exploration_tokens
        yield Deal(plain, shares, mixed(programs), question[0].input_tokens, exploration, rng.random())


def play(study, questions, method):
    """For each question, the method's mean outcome over the orders."""
    explored = [it[0].exploration_tokens for it in questions if it[0].exploration_tokens]
    usual = round(fmean(explored or [0]))
    outcomes = ([method(deal) for deal in deals(study, question, usual)] for question in questions)
    return [Outcome(*map(fmean, zip(*each, strict=True))) for each in outcomes]


def _vote(samples, column="text_answer"):
    """The first sample of the largest group. A tie goes to the group that came first."""
    votes = Counter(getattr(it, column) for it in samples)
    voters = [it for it in samples if getattr(it, column) is not None]
    if not voters and column == "answer":  # As in the graph, where every program is out.
        return _vote(samples)
    winner = max(voters, key=lambda it: votes[getattr(it, column)], default=None)
    return Outcome(winner.right if winner else 0, sum(it.tokens for it in samples))


def self_consistency(deal, budget):
    return _vote(deal.plain[:budget])


def executed(deal, budget):
    """A fixed budget of plain samples, where programs vote by behaviour."""
    return _vote(deal.plain[:budget], "answer").plus(deal.input_tokens)


def beta_rule(deal, budget):
    """One sample at a time, until the leader is likely enough to stay ahead of the second."""
    votes = Counter()
    for count, sample in enumerate(deal.plain[:budget], 1):
        votes[sample.text_answer] += sample.text_answer is not None
        first, second, *_ = *sorted(votes.values(), reverse=True), 0
        trials = first + second + 1
        if 1 - sum(math.comb(trials, it) for it in range(second + 1)) / 2**trials >= BETA_CONFIDENCE:
            return _vote(deal.plain[:count])
    return _vote(deal.plain[:budget])


def paper(deal, per_concept):
    """Algorithm 1. The share of a concept that was not found goes to plain samples."""
    guided = [it for share in deal.guided for it in share[:per_concept]]
    samples = guided + deal.plain[: plan.CONCEPTS * per_concept - len(guided)]
    return _vote(samples).plus(deal.exploration_tokens)


class _Vote(str):
    """A group's name that remembers its sample, since the programs of a group need not all be right."""

    right = 0


@cache
def _settings(budget, concepts, **others):
    return Settings(stop_early=True, budget=budget, max_concepts=concepts, **others)


def default(deal, budget, concepts=plan.CONCEPTS, **settings):
    """The library's own strategy under `stop_early=True, run_code=True`."""

    def recorded(sample):
        if sample.answer is None:
            return Recorded(None, sample.tokens)
        # Ties go by name, so each order names the groups anew.
        vote = _Vote(hash((deal.seed, sample.answer)))
        vote.right = sample.right
        return Recorded(vote, sample.tokens)

    # An exploration that found nothing is paid for all the same.
    shares = {None: deal.plain} | {str(index): it for index, it in enumerate(deal.guided or [[]])}
    pools = {concept: [recorded(it) for it in samples] for concept, samples in shares.items()}
    run = replay(pools, _settings(budget, concepts, **settings), exploration_tokens=deal.exploration_tokens)
    right = _vote(deal.plain[: run.samples]).right if run.answer is None else run.answer.right
    return Outcome(right, run.tokens + deal.input_tokens)


def hasty(deal, budget):
    """The default, if two votes in agreement were enough and no spare sample ran."""
    return default(deal, budget, lead=2, first_wave=2)


def blind_to_length(deal, budget):
    """The default, if a sample's length said nothing of its answer."""
    lengths = random.Random(deal.seed).sample([it.tokens for it in deal.plain], len(deal.plain))
    plain = [it._replace(tokens=length) for it, length in zip(deal.plain, lengths, strict=True)]
    return default(deal._replace(plain=plain), budget)


def one_program(deal):
    return _vote(deal.programs[:1])


def program_first(deal, budget):
    """Stop if one program and one prose solution agree. Otherwise the default gets the rest of the budget."""
    prose, program = deal.plain[0], deal.programs[0]
    agree = prose.answer is not None and prose.answer == program.answer
    rest = Outcome(prose.right, 0) if agree else default(deal._replace(plain=deal.plain[1:]), budget - 2)
    return rest.plus(prose.tokens + program.tokens)
