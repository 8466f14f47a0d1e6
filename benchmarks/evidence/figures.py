"""The comparisons, as Markdown. Intervals are over questions."""

from functools import cache
from itertools import compress
from statistics import fmean

import numpy as np

from benchmarks.evidence import methods, plan, tables
from benchmarks.evidence.methods import Outcome
from guided_graph.evaluation.reporting.metrics import estimate, paired_difference

SELF_CONSISTENCY, BETA_RULE, PAPER = "Plain self-consistency", "Beta rule", "The paper's method"
EXECUTED, DEFAULT = "Plain, voting by behaviour", "Our default"


class Figures:
    def __init__(self, study, folder):
        self.study = study
        self.samples = tables.read(tables.samples_path(folder, study), tables.Sample)
        self.live = tables.read(tables.live_path(folder, study), tables.LiveRun)
        self.questions = tables.by_question(self.samples)
        self.play = cache(self._play)

    def _play(self, method, *arguments):
        return methods.play(self.study, self.questions, lambda deal: method(deal, *arguments))

    def curves(self):
        """For each method, the questions' outcomes at each of its budgets."""
        study = self.study
        budgets = range(1, study.full_vote + 1)
        ways = {
            SELF_CONSISTENCY: (methods.self_consistency, budgets),
            BETA_RULE: (methods.beta_rule, budgets[3::2]),
            PAPER: (methods.paper, range(1, study.per_concept + 1)),
            EXECUTED: (methods.executed, budgets if study.task == "code" else ()),
            DEFAULT: (methods.default, self._default_budgets()),
        }
        return {name: [self.play(way, it) for it in sizes] for name, (way, sizes) in ways.items() if sizes}

    def _default_budgets(self):
        return range(4, self.study.budget + 1, 2)

    def at_equal_tokens(self, outcomes):
        """Self-consistency between two budgets, for the same mean tokens. None past the full vote's."""
        curve = self.curves()[SELF_CONSISTENCY]
        costs, wanted = [mean(it).tokens for it in curve], mean(outcomes).tokens
        if wanted > costs[-1]:
            return None
        return [
            Outcome(*(np.interp(wanted, costs, values) for values in zip(*question, strict=True)))
            for question in zip(*curve, strict=True)
        ]

    def markdown(self):
        heading = f"### {self.study.title}: {len(self.questions)} of {plan.QUESTIONS} questions"
        if not self.questions:
            return f"{heading}\n\nNothing is measured yet."
        planned = [self._pools(), self._methods(), self._effects(), self._hard(), self._live()]
        return "\n\n".join(filter(None, [heading, *planned, self._halving()]))

    def _hard_questions(self):
        return [arms for arms in map(methods.arms_of, self.questions) if not tables.is_easy(arms[0])]

    def _pools(self):
        samples = self.samples
        return (
            f"Hard questions: {len(self._hard_questions())}. The pools hold {len(samples):,} samples of "
            f"{fmean(it.tokens for it in samples):.0f} tokens on average, and the limit cut off "
            f"{fmean(it.cut_off for it in samples):.1%} of them."
        )

    def _methods(self):
        study, play = self.study, self.play
        full, guided = play(methods.self_consistency, study.full_vote), plan.CONCEPTS * study.per_concept
        ways = {
            "One sample": play(methods.self_consistency, 1),
            f"{SELF_CONSISTENCY}, {study.full_vote} samples": full,
            f"{BETA_RULE}, up to {study.full_vote}": play(methods.beta_rule, study.full_vote),
            f"{PAPER}, {guided}": play(methods.paper, study.per_concept),
            f"{DEFAULT}, up to {study.budget}": play(methods.default, study.budget),
        }
        if study.programs:
            ways["One program"] = play(methods.one_program)
            ways["A program and prose, then our default"] = play(methods.program_first, study.budget)
        rows = []
        for name, outcomes in ways.items():
            equal = self.at_equal_tokens(outcomes)
            is_plain = name.startswith(("One sample", SELF_CONSISTENCY))
            against_full = ["", ""] if outcomes is full else _against(outcomes, full)
            against_equal = "" if is_plain or equal is None else _gain(_rights(outcomes), _rights(equal))
            accuracy = _percent(estimate(_rights(outcomes)))
            rows.append([name, accuracy, f"{mean(outcomes).tokens:,.0f}", *against_full, against_equal])
        header = ["Method", "Right, %", "Tokens", "Points over the full vote", "Its tokens, %"]
        return _table([*header, "Points over self-consistency at equal tokens"], rows)

    def _effects(self):
        study, play = self.study, self.play
        executed, default = play(methods.executed, study.full_vote), play(methods.default, study.budget)
        stopped = play(methods.default, study.full_vote, 0)
        steps = {
            "Execution": (executed, play(methods.self_consistency, study.full_vote)),
            "Stopping": (stopped, executed),
            "Concepts, with the budget that they add": (default, stopped),
            "Counting the shortest first": (default, play(methods.blind_to_length, study.budget)),
        }
        if study.programs:
            del steps["Execution"]
            steps["A program first"] = (play(methods.program_first, study.budget), default)
        rows = [[name, *_against(*pair)] for name, pair in steps.items()]
        return _table(["Effect of", "Points", "Tokens, % of those without it"], rows)

    def _hard(self):
        hard = [arms for arms in self._hard_questions() if arms[2]]
        failed = [arms for arms in hard if not any(it.right for it in arms[0])]
        rows = []
        for name, questions in {"Hard": hard, "Never right at first": failed}.items():
            if questions:
                fresh, guided = ([fmean(_rights(arms[it])) for arms in questions] for it in (1, 2))
                rates = [_percent(estimate(it)) for it in (fresh, guided)]
                rows.append([f"{name}: {len(questions)}", *rates, _gain(guided, fresh)])
        header = ["Questions with concepts", "Fresh plain samples right, %", "Guided ones, %", "Points"]
        return rows and _table(header, rows)

    def _live(self):
        numbers = (question[0].question for question in self.questions)
        replayed = dict(zip(numbers, self.play(methods.default, self.study.budget), strict=True))
        live = [it for it in self.live if it.question in replayed]
        if not live:
            return "No live run has checked the replay yet."
        same = [replayed[it.question] for it in live]
        ways = {"Replayed": same, f"Live, on {len(live)} of {plan.LIVE_QUESTIONS} questions": live}
        rows = [
            [name, f"{100 * mean(it).right:.1f}", f"{mean(it).tokens:,.0f}"]
            + (_against(live, same) if it is live else ["", ""])
            for name, it in ways.items()
        ]
        return _table([DEFAULT, "Right, %", "Tokens", "Points over the replay", "Its tokens, %"], rows)

    def _halving(self):
        """Where the default saves tokens, and what saving more would cost. This was not in the plan."""
        study, play = self.study, self.play
        full, default = play(methods.self_consistency, study.full_vote), play(methods.default, study.budget)
        is_easy = [tables.is_easy(methods.arms_of(it)[0]) for it in self.questions]
        rows = []
        for name, chosen in {"easy": is_easy, "hard": [not it for it in is_easy]}.items():
            if any(chosen):
                ours, theirs = (list(compress(it, chosen)) for it in (default, full))
                share = sum(it.tokens for it in theirs) / sum(it.tokens for it in full)
                label = f"On the {len(ours)} {name} questions, where the full vote spends {share:.0%}"
                rows.append([label, *_against(ours, theirs)])
        half = mean(full).tokens / 2
        affordable = [it for it in self._default_budgets() if mean(play(methods.default, it)).tokens <= half]
        if affordable:
            label = f"Up to {affordable[-1]}, its largest budget within half the tokens"
            rows.append([label, *_against(play(methods.default, affordable[-1]), full)])
        rows.append(["With `lead=2, first_wave=2`", *_against(play(methods.hasty, study.budget), full)])
        return _table([f"{DEFAULT} (not planned)", "Points over the full vote", "Its tokens, %"], rows)


def mean(outcomes):
    return Outcome(fmean(_rights(outcomes)), fmean(it.tokens for it in outcomes))


def _rights(outcomes):
    return [it.right for it in outcomes]


def _against(ours, baseline):
    share = estimate([it.tokens for it in ours], over=[it.tokens for it in baseline])
    return [_gain(_rights(ours), _rights(baseline)), _percent(share, ".0f")]


def _gain(ours, baseline):
    gap = paired_difference(ours, baseline)
    return _percent(gap, "+z.1f") + {"better": ", better", "worse": ", worse"}.get(gap["verdict"], "")


def _percent(figure, form=".1f"):
    value, low, high = (format(100 * figure[it], form) for it in ("value", "low", "high"))
    return f"{value} [{low}, {high}]"


def _table(header, rows):
    first, *rest = (f"| {' | '.join(cells)} |" for cells in (header, *rows))
    return "\n".join([first, "|---" * len(header) + "|", *rest])
