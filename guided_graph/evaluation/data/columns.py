"""Decide which column is which, once for a data set, from the values as well as the names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from string import ascii_lowercase
from typing import Any, NotRequired

from guided_graph.errors import InputError
from guided_graph.evaluation.data import evalplus, usual
from guided_graph.evaluation.data.cells import (
    Cells,
    as_structure,
    as_text,
    column_key,
    filled,
    folded,
    name_words,
)
from guided_graph.evaluation.data.golds import final_answer, is_mathematical, is_worked_solution
from guided_graph.evaluation.data.options import FORM_FIELDS, Options, read_options, readings
from guided_graph.evaluation.data.survey import Survey, is_identifier, is_more_than_a_label, is_prose, most
from guided_graph.records import Problem

FIELDS = (
    *"question context options answer test entry_point unit tolerance keep".split(),
    *FORM_FIELDS,
)

_PROGRAM = re.compile(r"\b(?:assert|def |import )|==|\w\(|^\s*[\[{]")
_SPEAKS_OF_CODE = re.compile(r"\b(?:fix|bugs?|debug|refactor|(?:this|following) (?:code|function))\b", re.I)
_UNIT_WORD = re.compile(
    r"newton|joule|watt|volt|amp|ohm|pascal|hertz|kelvin|celsius|fahrenheit|coulomb|tesla|degree|radian|mole"
    r"|met(?:er|re)s?\b|lit(?:er|re)s?\b|grams?\b|second|minute|hour|days|years|dollar|euro|cent|mile|feet"
    r"|inch|pound",
    re.I,
)


class Item(Problem):
    task: str
    answer: NotRequired[str]
    test: NotRequired[str]
    unit: NotRequired[str]
    tolerance: NotRequired[list[float]]
    columns: NotRequired[dict[str, Any]]
    """The row's other columns, under the file's names for them."""


@dataclass
class Layout:
    """Each field's columns. Where rows spell a field differently, a row's first filled one counts."""

    question: list[str] = field(default_factory=list)
    context: list[str] = field(default_factory=list)
    """All of these are shown."""
    options: list[str] = field(default_factory=list)
    option_columns: list[str] = field(default_factory=list)
    """One for each option."""
    wrong_options: list[str] = field(default_factory=list)
    answer: list[str] = field(default_factory=list)
    test: list[str] = field(default_factory=list)
    test_setup: list[str] = field(default_factory=list)
    entry_point: list[str] = field(default_factory=list)
    unit: list[str] = field(default_factory=list)
    tolerance: list[str] = field(default_factory=list)
    keep: list[str] = field(default_factory=list)
    """Kept whatever their size, and not shown."""

    def options_of(self, cells: Cells) -> Options:
        if (listed := first(cells, self.options)) is not None:
            return read_options(listed)
        listed = [cells.get(name) for name in self.option_columns]
        return read_options(listed) if listed else Options([], [])


def first(cells: Cells, names: list[str]) -> Any:
    for name in names:
        if filled(value := cells.get(name)):
            return value
    return None


class Columns:
    """What the user has said of the columns: `named` maps fields to them, and `gold` is the task's."""

    def __init__(self, named: Mapping[str, str], gold: str | None) -> None:
        self.gold = gold or "answer"
        if unknown := set(named) - {*FIELDS, self.gold}:
            raise InputError(f"There is no field {min(unknown)!r}. The fields are: {', '.join(FIELDS)}.")
        aliases = set(FORM_FIELDS) | ({self.gold} - set(FIELDS))
        if len(given := sorted(set(named) & {"answer", *aliases})) > 1:
            raise InputError(f"{' and '.join(given)} both name the answer's column. Keep one.")
        self.form = next((FORM_FIELDS[it] for it in named if it in FORM_FIELDS), None)
        self.named = {"answer" if it in aliases else it: str(name) for it, name in named.items()}
        question = [self.named["question"]] if "question" in named else usual.QUESTION_NAMES.split()
        self._question_keys = set(map(column_key, question))

    def names_the_question(self, column: str) -> bool:
        return column_key(column) in self._question_keys

    def layout(self, survey: Survey) -> Layout:
        return _Decision(self, survey).layout


class _Decision:
    def __init__(self, columns: Columns, survey: Survey) -> None:
        self._survey, self._gold = survey, columns.gold
        named = {role: self._look_up(role, names) for role, names in columns.named.items()}
        if self._gold not in FIELDS and "answer" not in named and (own := survey.find(self._gold)):
            named["answer"] = own
        if len({column_key(name) for name in named.get("options", [])}) > 1:
            named |= {"options": [], "option_columns": named["options"]}
        self.layout = Layout(**named)
        self._taken = {name for names in named.values() for name in names}
        if "options" in named:
            named.setdefault("option_columns", [])
        # In this order: each may rely on those before it.
        finders = {
            "question": self._question,
            "options": self._options,
            "option_columns": self._option_columns,
            "wrong_options": lambda: self._matching(usual.WRONG_OPTION_COLUMN),
            "entry_point": lambda: self._free("entry_point"),
            "test": self._test,
            "test_setup": lambda: self._free(usual.TEST_SETUP_NAMES) if self.layout.test else [],
            "answer": self._answer,
            "unit": lambda: [name for name in self._free("unit units") if self._holds_units(name)],
            "tolerance": self._tolerance,
        }
        for role, find in finders.items():
            if role not in named:
                setattr(self.layout, role, found := find())
                self._taken.update(found)
        if named.get("context") != []:
            self.layout.context += [name for name in self._rest() if self._is_shown(name)]
            self._taken.update(self.layout.context)
            self._refuse_doubtful()

    def _look_up(self, role: str, names: str) -> list[str]:
        """One column, several with commas between them, or none."""
        found = []
        for name in [names] if self._survey.spellings(names) else filter(str.strip, names.split(",")):
            if not (spellings := self._survey.spellings(name)):
                raise self._missing(role, f" {name.strip()!r}")
            found += spellings
        if role == "question" and not found:
            raise self._missing(role)
        if role not in ("context", "options", "keep") and len(set(map(column_key, found))) > 1:
            raise InputError(f"{role} takes one column. Name the others with --column context=NAME,NAME.")
        return found

    def _missing(self, role: str, name: str = "") -> InputError:
        return InputError(
            f"There is no {role} column{name} among {listing([*self._survey.names])}. "
            f"Name it with --column {role}=NAME."
        )

    def _free(self, names: str) -> list[str]:
        return [name for name in self._survey.find(names) if name not in self._taken]

    def _rest(self) -> list[str]:
        return [name for name in self._survey.filled if name not in self._taken]

    def _matching(self, pattern: re.Pattern[str]) -> list[str]:
        return [name for name in self._rest() if pattern.fullmatch(column_key(name))]

    def _with_stand_ins(self, candidates: list[str]) -> list[str]:
        """The first, and those that only rows without it use."""
        chosen: list[str] = []
        for name in candidates:
            if not any(self._survey.together(name, other) for other in chosen):
                chosen.append(name)
        return chosen

    def _before(self, name: str, others: list[str]) -> bool:
        return bool(others) and self._survey.names[name] < self._survey.names[others[0]]

    def _question(self) -> list[str]:
        candidates = self._free(usual.QUESTION_NAMES)
        candidates.sort(key=lambda name: self._survey.mostly(name, is_identifier))
        empty = [name for it in usual.QUESTION_NAMES.split() for name in self._survey.spellings(it)]
        if not empty:
            raise self._missing("question")
        return self._with_stand_ins(candidates) or empty[:1]

    def _options(self) -> list[str]:
        found = self._free("options choices answer_choices answer_options alternatives endings")
        if not found and self._free("correct correct_answer correct_index answer_index label"):
            return [it for it in self._free("answers") if self._survey.mostly(it, _is_list_of_several)]
        return found

    def _option_columns(self) -> list[str]:
        families: dict[str, dict[str, str]] = {}
        for name in self._survey.names:
            if name not in self._taken and (match := usual.OPTION_COLUMN.fullmatch(column_key(name))):
                families.setdefault(match[3] or "", {})[match[2] or match[4]] = name
        for family in families.values():
            if "a" in family:
                labels = list(ascii_lowercase[: len(family)])
            else:
                start = 0 if "0" in family else 1
                labels = [str(start + step) for step in range(len(family))]
            count = next((place for place, label in enumerate(labels) if label not in family), len(labels))
            if count > 1:
                return [family[label] for label in labels[:count]]
        return []

    def _test(self) -> list[str]:
        """A `Test` column may also name an exam."""
        if inputs := [name for name in evalplus.COLUMNS if name in self._rest()]:
            return inputs
        expected = self._gold == "test" or bool(self.layout.entry_point)
        has_answers = bool(self._free(" ".join(usual.ANSWER_NAMES)))

        def holds_tests(name: str) -> bool:
            if any(_PROGRAM.search(as_text(cells[name])) for cells in self._survey.rows(name)):
                return True
            return not has_answers and self._survey.mostly(name, is_more_than_a_label)

        return self._with_stand_ins(
            [it for it in self._free(usual.TEST_NAMES) if expected or holds_tests(it)]
        )

    def _answer(self) -> list[str]:
        ranks = [
            [name for name in self._free(names) if self._may_be_gold(name)] for names in usual.ANSWER_NAMES
        ]
        rivals = next(filter(None, ranks), [])
        # A worked solution gives way to a bare answer, unless that is a `label` in words, such as a topic.
        bare = [name for name in rivals if not self._survey.mostly(name, is_worked_solution)]
        if any(column_key(name) != "label" or self._survey.mostly(name, is_mathematical) for name in bare):
            rivals = bare
        for other in rivals[1:]:
            for cells in self._survey.rows(rivals[0], other):
                if first(cells, self.layout.test) is None and not self._agree(cells, rivals[0], other):
                    raise InputError(
                        f"The columns {rivals[0]!r} and {other!r} could each be the answer, and they differ. "
                        "Name one with --column answer=NAME."
                    )
        return self._with_stand_ins([*rivals, *(it for rank in ranks for it in rank if it not in rivals)])

    def _may_be_gold(self, name: str) -> bool:
        """`correct` may say whether a model was, and `output` may be a whole reply to train on."""
        if column_key(name) == "correct":
            return not self._survey.mostly(name, lambda value: str(value).casefold() in ("true", "false"))
        return column_key(name) != "output" or not self._survey.mostly(name, is_worked_solution)

    def _agree(self, cells: Cells, one: str, other: str) -> bool:
        if folded(final_answer(cells[one])) == folded(final_answer(cells[other])):
            return True
        try:
            choices = self.layout.options_of(cells)
        except InputError:
            return True  # The row is reported later, by its line.
        meant = [set(readings(cells[name], choices).values()) for name in (one, other)]
        return bool(choices.texts and meant[0] & meant[1])

    def _holds_units(self, name: str) -> bool:
        """A `Unit` column may also name a part of a course."""
        leads = self._before(name, self.layout.question)

        def is_lesson(value: object) -> bool:
            text = as_text(value).strip()
            titled = re.match(r"[^\W\d_]{4}" if leads else r"[A-Z][a-z]{3}", text)
            numbered = is_identifier(text) and not re.fullmatch(r"[a-z]{1,2}[23]", text)
            return numbered or bool(titled and not _UNIT_WORD.search(text))

        return not self._survey.mostly(name, is_lesson)

    def _tolerance(self) -> list[str]:
        """An `error` column may also hold a message, or a code that dwarfs the answer."""

        def is_tolerance(cells: Cells, name: str) -> bool:
            try:
                return abs(float(cells[name])) < (abs(float(first(cells, self.layout.answer))) or 1)
            except TypeError, ValueError, OverflowError:
                return bool(re.fullmatch(r"[\d\s.,eE+\[\]-]+", as_text(cells[name])))

        errors = [
            it for it in self._free("error") if most(is_tolerance(row, it) for row in self._survey.rows(it))
        ]
        return self._with_stand_ins(self._free("tolerance") + errors)

    def _is_shown(self, name: str) -> bool:
        key, words = column_key(name), set(name_words(name))
        if key in ("context", "passage"):
            return True
        if words & (usual.NEVER_SHOWN | usual.MAY_GIVE_IT_AWAY) or self._repeats_the_question(name):
            return False
        if key == "input":
            return True
        if key == "code" and self.layout.test:
            return False  # MBPP's is the solution.
        if key in map(column_key, usual.QUESTION_NAMES.split()) or key == "code":
            return self._survey.mostly(name, is_more_than_a_label)
        if key in usual.PART_OF_QUESTION:
            return not self._survey.mostly(name, is_identifier)
        if words & usual.PART_OF_QUESTION:
            return self._survey.mostly(
                name, is_prose if words & usual.ABOUT_THE_ROW else is_more_than_a_label
            )
        return False

    def _with_questions(self, name: str) -> list[tuple[str, str]]:
        pairs = [(cells[name], first(cells, self.layout.question)) for cells in self._survey.rows(name)]
        return [(as_text(as_structure(value)).strip(), as_text(it).strip()) for value, it in pairs if it]

    def _repeats_the_question(self, name: str) -> bool:
        """As a filled-in template does, which may hold the answer too."""
        return all(question in text and len(question) > 8 for text, question in self._with_questions(name))

    def _refuse_doubtful(self) -> None:
        for name in self._rest():
            if self._may_be_part(name):
                column = listing([name])
                raise InputError(
                    f"The column {name!r} may be part of the question. Show it to the model with "
                    f"--column context={column} (or options={column}), or leave it out with "
                    f"--column keep={column}."
                )

    def _may_be_part(self, name: str) -> bool:
        """The questions speak of it, or only it tells them apart, or it has content ahead of the answer."""
        words, layout = name_words(name), self.layout
        if set(words) & (usual.NEVER_SHOWN | usual.ABOUT_THE_ROW) or self._repeats_the_question(name):
            return False
        questions = [question for _, question in self._with_questions(name)]
        if words == ["code"] and layout.test:
            return most(map(_SPEAKS_OF_CODE.search, questions))
        mention = re.compile(rf"(?:\b(?:the|this|these|following|given) |\{{){'.'.join(words)}\b", re.I)
        if (words and most(map(mention.search, questions))) or self._tells_questions_apart(name):
            return True
        leads = self._before(name, layout.question) or self._before(name, layout.test or layout.answer)
        if self._survey.mostly(name, _is_list_of_several):
            return leads or most(self._lists_the_answer(cells, name) for cells in self._survey.rows(name))
        return (leads or bool(set(words) & usual.PART_OF_QUESTION)) and self._survey.mostly(name, is_prose)

    def _lists_the_answer(self, cells: Cells, name: str) -> bool:
        """As options would: once, among other values that all differ."""
        values = [as_text(it) for it in as_structure(cells[name])] if _is_list_of_several(cells[name]) else []
        return as_text(first(cells, self.layout.answer)) in values and len(set(values)) == len(values)

    def _tells_questions_apart(self, name: str) -> bool:
        """Whether rows that look alike to the model differ in their answers and in this column."""
        layout = self.layout
        shown = layout.question + layout.context + layout.options + layout.option_columns
        rows = self._survey.rows(name)
        looks = [as_text([cells.get(it) for it in shown]) for cells in rows]
        answers = {
            (look, as_text(first(cells, layout.answer))) for look, cells in zip(looks, rows, strict=True)
        }
        values = {(look, as_text(cells[name])) for look, cells in zip(looks, rows, strict=True)}
        return min(len(answers), len(values)) >= 2 * len(set(looks))


def _is_list_of_several(value: object) -> bool:
    return isinstance(parts := as_structure(value), list) and len(parts) > 1


def listing(names: list[str], most_shown: int = 30) -> str:
    """Names from a file, made safe to print."""
    shown = [name if name.isprintable() else ascii(name) for name in names[:most_shown]]
    return ", ".join(shown) + (f" and {len(names) - most_shown} more" if len(names) > most_shown else "")
