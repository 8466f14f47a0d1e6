"""A row's names and values, however their source spells them."""

import ast
import json
import math
import re
import warnings
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

Cells = dict[str, Any]

_to_json = json.JSONEncoder(ensure_ascii=False).encode


class Row(NamedTuple):
    place: str
    fields: Any
    fault: str | None = None
    decimal_comma: bool = False
    """Whether the file is of a sort whose numbers may be written 0,5."""

    @property
    def flaw(self) -> str | None:
        """Why it has no cells to read, if so."""
        return self.fault or (None if isinstance(self.fields, Mapping) else "not an object with named fields")


@lru_cache(4096)
def column_key(name: str) -> str:
    """Equal for `Final Answer`, `final_answer` and `finalAnswer`."""
    return re.sub(r"[\s_-]+", "", name.casefold())


def name_words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def filled(value: object) -> bool:
    if isinstance(value, str):
        return bool(value) and not value.isspace()
    return value not in (None, [], {}) and value == value  # NaN differs from itself.


def as_text(value: object) -> str:
    return value if isinstance(value, str) else _to_json(value)


def folded(text: str) -> str:
    """Equal whatever the letter case, and for 2 and the 2.0 that a column of floats makes of it."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", text.casefold())


def as_structure(cell: Any) -> Any:
    """A spreadsheet holds a list or an object as text, in JSON's or Python's spelling."""
    if not isinstance(cell, str) or not re.match(r"\s*[\[{]", cell):
        return cell
    try:
        return json.loads(cell)
    except ValueError, RecursionError:
        pass
    try:
        with warnings.catch_warnings(action="ignore"):
            return plain(ast.literal_eval(cell.strip()))
    except ValueError, TypeError, SyntaxError, RecursionError, MemoryError:
        return cell


def plain(value: Any) -> Any:
    """JSON data from what numpy, pandas and pyarrow hand over. Their missing values become None."""
    if value is None or type(value) in (str, int, bool):
        return value
    if type(value) is float:
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, Mapping):
        return {str(key): plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [plain(part) for part in value]
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=str)
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if hasattr(value, "tolist") and type(converted := value.tolist()) is not type(value):
        return plain(converted)
    return str(value)
