"""Read the rows of a file, each with the place where it stands."""

import gzip
import json
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TextIO

from guided_graph.errors import InputError, needs_extra
from guided_graph.evaluation.data.cells import Row as Row
from guided_graph.evaluation.data.cells import plain
from guided_graph.evaluation.data.tables import table_rows

_TEXT_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv")
_APPS_FILES = {
    "question": "question.txt",
    "starter_code": "starter_code.py",
    "input_output": "input_output.json",
    "metadata": "metadata.json",
}


def unzipped_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def read_rows(path: Path, names_the_question: Callable[[str], bool]) -> Iterator[Row]:
    suffix = unzipped_name(path).suffix.lower()
    try:
        if path.is_dir():
            yield from _problem_folders(path)
        elif path.suffix.lower() == ".parquet":
            yield from _parquet(path)
        elif suffix not in _TEXT_SUFFIXES:
            raise InputError(f"{path.name} is not a .jsonl, .json, .csv, .tsv or .parquet file.")
        else:
            with _open(path) as file:
                if suffix in (".csv", ".tsv"):
                    yield from table_rows(file, path.name, names_the_question, tsv=suffix == ".tsv")
                elif suffix == ".json" or _begins_a_list(file):
                    yield from _json(file, path, names_the_question)
                else:
                    yield from _json_lines(file)
    except UnicodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path.name}: {error}.") from None


def _open(path: Path) -> TextIO:
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding="utf-8-sig")
    return path.open(encoding="utf-8-sig")


def _begins_a_list(file: TextIO) -> bool:
    start = file.read(1)
    file.seek(0)
    return start == "["


def _json_lines(file: TextIO) -> Iterator[Row]:
    for number, line in enumerate(file, 1):
        try:
            if line.strip():
                yield Row(f"line {number}", json.loads(line))
        except (ValueError, RecursionError) as error:
            yield Row(f"line {number}", None, f"not JSON ({getattr(error, 'msg', error)})")


def _json(file: TextIO, path: Path, names_the_question: Callable[[str], bool]) -> Iterator[Row]:
    text = file.read()
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise InputError(f"{path.name}, line {error.lineno}: not JSON ({error.msg}).") from None
        file.seek(0)
        yield from _json_lines(file)
        return
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path.name} is not JSON that can be read ({error}).") from None
    if isinstance(document, dict):
        document = _rows_in(document, path, names_the_question)
    for number, fields in enumerate(document if isinstance(document, list) else [document], 1):
        yield Row(f"row {number}", fields)


def _rows_in(document: dict[str, Any], path: Path, names_the_question: Callable[[str], bool]) -> list[Any]:
    """An object is one row, or holds its rows in a list, or under their ids."""
    lists = {
        key: rows
        for key, rows in document.items()
        if isinstance(rows, list) and rows and isinstance(rows[0], dict) and key not in ("choices", "options")
    }
    if any(map(names_the_question, document.keys() - lists.keys())):
        lists = {key: rows for key, rows in lists.items() if any(map(names_the_question, rows[0]))}
    elif not lists and document and all(isinstance(row, dict) for row in document.values()):
        return list(document.values())
    if len(lists) > 1:
        raise InputError(f"{path.name} holds several lists ({', '.join(lists)}). Keep one.")
    if not lists:
        return [document]
    # Text beside the list, such as a passage, may belong to every question.
    shared = {key: text for key, text in document.items() if isinstance(text, str) and " " in text}
    [rows] = lists.values()
    return [{**row, **shared, **row} if isinstance(row, dict) else row for row in rows]


def _parquet(path: Path) -> Iterator[Row]:
    with needs_extra("datasets"):
        import pyarrow
        import pyarrow.parquet
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            rows = (fields for batch in file.iter_batches(1024) for fields in batch.to_pylist())
            for number, fields in enumerate(rows, 1):
                yield Row(f"row {number}", plain(fields))
    except pyarrow.ArrowInvalid as error:
        raise InputError(f"{path.name} is not a Parquet file ({error}).") from None


def _problem_folders(path: Path) -> Iterator[Row]:
    """APPS's archive has a folder for each problem."""
    folders = sorted(question.parent for question in path.glob("*/question.txt"))
    if not folders:
        raise InputError(f"{path} is a folder, and holds no folders with a question.txt. Name a file.")
    for folder in folders:
        files = {column: folder / name for column, name in _APPS_FILES.items()}
        fields = {column: file.read_text("utf-8-sig") for column, file in files.items() if file.is_file()}
        try:
            metadata = dict(json.loads(fields.pop("metadata", "{}")))
        except ValueError, TypeError:
            yield Row(folder.name, None, "metadata.json is not a JSON object")
        else:
            yield Row(folder.name, {"problem_id": folder.name, **metadata, **fields})
