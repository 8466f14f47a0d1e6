"""Split questions by a column of their data set."""

import re
from collections import defaultdict
from collections.abc import Mapping

from guided_graph.display.terminal import shorten
from guided_graph.errors import InputError
from guided_graph.evaluation.run.grading import row_of
from guided_graph.evaluation.run.runlog import Entry

MAX_GROUPS = 200
EMPTY = "(empty)"


class Groups:
    """A question has one group in all runs, so a log that lacks the column borrows it from another."""

    def __init__(self, column: str | None) -> None:
        self._column = column
        self._values: dict[str, str] = {}
        self._known: set[str] = set()

    def note(self, entry: Entry) -> None:
        if self._column is None:
            return
        row = row_of(entry.item)
        self._known.update(name for name, value in row.items() if value is not None)
        if (value := row.get(self._column)) not in (None, ""):
            self._values.setdefault(entry.id, shorten(str(value), 200))

    def check(self) -> None:
        if self._column is not None and not self._values:
            known = ", ".join(sorted(self._known))
            raise InputError(f"No logged question has a column {self._column!r}. They have: {known}.")
        if (count := len(set(self._values.values()))) > MAX_GROUPS:
            raise InputError(
                f"{self._column!r} has {count} values; a report has at most {MAX_GROUPS} groups."
            )

    def split[T](self, by_question: Mapping[str, T]) -> dict[str, list[T]]:
        groups = defaultdict(list)
        for question_id, value in by_question.items() if self._column is not None else ():
            groups[self._values.get(question_id, EMPTY)].append(value)
        return {name: groups[name] for name in sorted(groups, key=natural_order)}


def natural_order(name: str) -> str:
    """Puts "Level 2" before "Level 10"."""
    return re.sub(r"\d+", lambda number: number[0].zfill(9), name)
