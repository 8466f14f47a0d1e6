"""The run log: one append-only file of JSON lines. docs/formats.md describes its records."""

import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from guided_graph.errors import GuidedGraphError, InputError
from guided_graph.evaluation.data.columns import Item
from guided_graph.evaluation.data.datasets import digest
from guided_graph.evaluation.run.setup import Setup, differences, upgraded
from guided_graph.records import Result

LOG_FORMAT = 2
LOG_NAME = "run.jsonl"

Folder = str | os.PathLike[str]
Record = dict[str, Any]


@dataclass(frozen=True)
class Entry:
    """A finished question, with the latest of what was added to it."""

    id: str
    item: Item
    result: Result
    correct: list[bool | None] | None
    """For each candidate; None where the grader failed. None as a whole if it is not graded."""
    labels: list[str | None] | None
    hinted: Record | None


class RunLog:
    """Reads a run. Only the records' positions are held in memory."""

    def __init__(self, folder: Folder) -> None:
        self.folder = Path(folder)
        self.path = self.folder / LOG_NAME
        self.setup: Setup
        self.format = 0
        """Of the first record; 0 until that is read."""
        self.identity = ""
        """A digest of the setup as it is stored."""
        self.dataset = ""
        self.planned = 0
        self.items: dict[str, str] = {}
        """A digest of each finished question's row, by id."""
        self.failures: dict[str, str] = {}
        """Why each question that is still unfinished failed."""
        self.grader_failed: set[str] = set()
        self._positions: dict[str, dict[str, int]] = {}
        self._end = 0
        self._line_is_open = False
        self._index()

    def _index(self) -> None:
        if self.path.is_file():
            self._scan()
        if not self.format:
            raise InputError(
                f"{self.folder} holds no run. Expected the {LOG_NAME} that `guided-graph eval` writes."
            )

    def _scan(self) -> None:
        with self.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    if text := line.decode("utf-8-sig").strip():
                        self._note(json.loads(text))
                except InputError:
                    raise
                except ValueError, KeyError, TypeError:
                    if b'{"type":"'.startswith(line[:9]) and b"\n" not in line and b"\r" not in line:
                        break  # A write that a kill or a full disk cut short.
                    raise InputError(
                        f"{self.path}, line {number}, is damaged. Mend or delete that line."
                    ) from None
                self._line_is_open = not line.endswith(b"\n")
                self._end += len(line)

    def _note(self, record: Record) -> None:
        kind = record["type"]
        if bool(self.format) == (kind == "run"):
            raise InputError(
                f"{self.path} is not one run's log: its first line, and no other, is of type 'run'."
            )
        if kind == "run":
            if record["format"] > LOG_FORMAT:
                raise InputError(
                    f"{self.path} has format {record['format']}. Upgrade guided_graph to read it."
                )
            self.setup, self.identity = upgraded(record["setup"]), digest(record["setup"])
            self.format = record["format"]
        elif kind == "start":
            self.dataset, self.planned = record["dataset"], record["questions"]
        elif kind == "sent":
            self.setup["model_options"] = record["model_options"]
            self.setup["explorer_options"] = record["explorer_options"]
        elif kind == "failure":
            self.failures[record["id"]] = record["message"]
        else:
            self._positions.setdefault(kind, {})[record["id"]] = self._end
        if kind == "question":
            self.items[record["id"]] = digest(record["item"])
            self.failures.pop(record["id"], None)
        elif kind == "grades":
            (self.grader_failed.add if record["errors"] else self.grader_failed.discard)(record["id"])

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Entry]:
        """In the order of the ids, which does not depend on which question finished first."""
        return map(self.__getitem__, sorted(self.items))

    def __getitem__(self, question_id: str) -> Entry:
        question, grades, labels, hinted = (
            self.record(kind, question_id) for kind in ("question", "grades", "labels", "hinted")
        )
        return Entry(
            question_id,
            question["item"],
            question["result"],
            grades.get("correct"),
            labels.get("labels"),
            hinted or None,
        )

    def has(self, kind: str, question_id: str) -> bool:
        return question_id in self._positions.get(kind, {})

    def unsolved(self) -> list[str]:
        """The questions with samples that were graded wrong, and none that was right."""
        marks = ((key, self.record("grades", key).get("correct", [])) for key in sorted(self.items))
        return [key for key, correct in marks if False in correct and True not in correct]

    def awaiting_hints(self) -> list[str]:
        """The unsolved questions that STaR has not asked again."""
        return [key for key in self.unsolved() if not self.has("hinted", key)]

    def record(self, kind: str, question_id: str) -> Record:
        """The latest record of this type for the question; empty if there is none."""
        if not self.has(kind, question_id):
            return {}
        with self.path.open("rb") as file:
            file.seek(self._positions[kind][question_id])
            record: Record = json.loads(file.readline())
        return record


class RunWriter(RunLog):
    """Holds the folder's lock, and appends. With `setup` it starts a run, or checks it is the same one."""

    def __init__(self, folder: Folder, setup: Setup | None = None) -> None:
        self._wanted: Setup | None = json.loads(json.dumps(setup))
        self._resources = contextlib.ExitStack()
        try:
            super().__init__(folder)
        except BaseException:
            self._resources.close()
            raise

    def _index(self) -> None:
        if self._wanted is None and not self.path.is_file():
            super()._index()
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            self._resources.enter_context(FileLock(self.folder / ".lock", timeout=0, thread_local=False))
        except Timeout:
            raise InputError(
                f"Another run is writing to {self.folder}. Wait for it, or use another folder."
            ) from None
        self._file = self._resources.enter_context(self.path.open("ab", buffering=0))
        self._scan()
        # Until a question has finished, a mistyped setting should not claim the folder.
        if self._wanted is not None and not self.items:
            self.format, self.failures, self._end, self._line_is_open = 0, {}, 0, False
            self.append({"type": "run", "format": LOG_FORMAT, "setup": self._wanted})
        elif self._wanted is not None and (
            changes := list(differences(self.setup, self._wanted, self.format))
        ):
            raise InputError(
                f"{self.folder} was sampled with other settings: {'; '.join(changes)}. Change them "
                "back, or use another folder."
            )

    def append(self, record: Record) -> None:
        if self._line_is_open:
            self._write(b"\n")
            self._end, self._line_is_open = self._end + 1, False
        line = json.dumps(record, separators=(",", ":")).encode() + b"\n"
        self._write(line)
        self._note(record)
        self._end += len(line)

    def _write(self, line: bytes) -> None:
        try:
            self._file.truncate(self._end)  # Drops a line that was cut short, if there is one.
            written = 0
            while written < len(line):
                written += self._file.write(line[written:])
        except OSError as error:
            raise GuidedGraphError(
                f"Cannot write to {self.path}: {error.strerror}. What is finished is safe; "
                "mend that and run the same command again."
            ) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._resources, contextlib.suppress(OSError):
            os.fsync(self._file.fileno())
