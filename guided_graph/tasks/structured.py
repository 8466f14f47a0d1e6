"""The task behind `response_format`: the answer is JSON that a schema accepts."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, TypeAdapter
from pydantic.errors import PydanticUserError

from guided_graph.errors import InputError, NoAnswerError
from guided_graph.records import Problem
from guided_graph.tasks.candidates import canonical_json
from guided_graph.tasks.general import GENERAL
from guided_graph.tasks.task import Row, Task

ResponseFormat = type | Mapping[str, Any]

# Each failed start may read on to the reply's end, so their number is bounded.
MAX_STARTS = 50
_START = re.compile(r"[{\[]")


def _not_json(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


_DECODER = json.JSONDecoder(parse_constant=_not_json)


def structured_task(response_format: ResponseFormat, vote_on: Sequence[str] | None = None) -> Task:
    """Samples vote on the whole parsed value, or on its fields in `vote_on`."""
    schema, validated = _schema_and_validator(response_format)
    fields = _checked_fields(vote_on, response_format, schema)

    def extract(reply: str, _: Problem) -> str | None:
        problem = None
        for value in reversed(list(_json_values(reply))):
            try:
                return canonical_json(validated(value))
            except (ValueError, RecursionError) as error:
                problem = problem or error
        raise NoAnswerError(f"The reply does not fit response_format: {problem or 'it holds no JSON'}")

    def voted_part(answer: str) -> Any:
        value = json.loads(answer)
        return value if fields is None else {name: value.get(name) for name in fields}

    def grade(answer: str, row: Row) -> bool:
        """The gold is the whole value, the fields that matter, or the value of the one voted field."""
        ours, gold = json.loads(answer), row["answer"]
        if isinstance(gold, str):
            written = gold
            gold = (
                next(_json_values(written), written) if written.lstrip().startswith(("{", "[")) else written
            )
        if isinstance(gold, dict) and isinstance(ours, dict):
            names = [name for name in gold if fields is None or name in fields]
            if not names:
                raise InputError(f"The gold answer has none of the fields in vote_on: {canonical_json(gold)}")
            return all(canonical_json(ours.get(name)) == canonical_json(gold[name]) for name in names)
        if isinstance(ours, dict):
            if len(voted := voted_part(answer)) != 1:
                raise InputError(
                    "The gold answer is no JSON object, so vote_on must name the one field it is for."
                )
            [ours] = voted.values()
        return gold in (ours, canonical_json(ours))

    return Task(
        "structured",
        extract,
        key=lambda answer: canonical_json(voted_part(answer)),
        instructions="Reply with JSON alone: one value that fits this JSON schema.\n"
        + json.dumps(schema, ensure_ascii=False),
        grade=grade,
        free_form=lambda answer: holds_prose(voted_part(answer)),
        schema=schema,
    )


def holds_prose(value: Any) -> bool:
    """Whether a JSON value has a string so long that another sample would hardly repeat it."""
    if isinstance(value, dict | list):
        return any(map(holds_prose, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and GENERAL.free_form(value)


def _json_values(reply: str) -> Iterator[Any]:
    """The reply as JSON, or else the outermost objects and arrays in it."""
    try:
        yield _DECODER.decode(reply.strip().removeprefix("```json").strip("`"))
        return
    except ValueError, RecursionError:
        position = 0
    for _ in range(MAX_STARTS):
        if not (start := _START.search(reply, position)):
            return
        try:
            value, position = _DECODER.raw_decode(reply, start.start())
        except json.JSONDecodeError as error:
            position = max(error.pos, start.end())  # A part of a broken value is not the answer.
        except ValueError, RecursionError:
            return
        else:
            yield value


def _schema_and_validator(response_format: ResponseFormat) -> tuple[dict[str, Any], Callable[[Any], Any]]:
    """The validator gives plain data, or raises ValueError."""
    if isinstance(response_format, Mapping):
        return _json_schema(dict(response_format))
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(response_format)
        schema = adapter.json_schema()
    except (PydanticUserError, TypeError, NameError) as error:
        raise InputError(f"response_format must be a pydantic model or a JSON schema. {error}") from None

    def validated(value: Any) -> Any:
        parsed = adapter.validate_json(json.dumps(value))
        return adapter.dump_python(parsed, mode="json", by_alias=True, round_trip=True)

    return schema, validated


def _json_schema(schema: dict[str, Any]) -> tuple[dict[str, Any], Callable[[Any], Any]]:
    import jsonschema  # Slow to import, and needed for this alone.
    from referencing import Registry

    # OpenAI's wrappings: a response format, and a function.
    schema = schema.get("json_schema", schema)
    if "type" not in schema:
        schema = schema.get("schema") or schema.get("parameters") or schema
    kind = jsonschema.validators.validator_for(schema)
    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise InputError(f"response_format is not a valid JSON schema: {error.message}") from None
    if not schema.keys() & {"type", "properties", "enum", "const", "anyOf", "oneOf", "allOf", "$ref"}:
        raise InputError(
            'response_format accepts anything. A JSON schema looks like {"type": "object", ...}.'
        )
    validator = kind(schema, registry=Registry())  # An empty registry fetches no remote $ref.

    def validated(value: Any) -> Any:
        if error := next(validator.iter_errors(value), None):
            raise ValueError(error.message)
        return value

    return schema, validated


def _checked_fields(
    vote_on: Sequence[str] | None, response_format: ResponseFormat, schema: dict[str, Any]
) -> list[str] | None:
    if vote_on is None:
        return None
    top = schema.get("$defs", {}).get(schema.get("$ref", "").rpartition("/")[2], schema)
    known = list(top.get("properties", {}))
    is_model = isinstance(response_format, type) and issubclass(response_format, BaseModel)
    aliases = {name: it.alias for name, it in response_format.model_fields.items()} if is_model else {}  # type: ignore[union-attr]
    fields = [aliases.get(name) or name for name in ([vote_on] if isinstance(vote_on, str) else vote_on)]
    if not fields or set(fields) - set(known):
        raise InputError(
            f"vote_on must name fields of response_format, which has: {', '.join(known) or 'none'}."
        )
    return fields
