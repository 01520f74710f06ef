"""JSON Schemas from a function's type hints, and a check of arguments against them."""

import functools
import inspect
import json
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from ..errors import InvalidArgument

Schema = dict[str, Any]

_NAMES = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
_WORDS = {
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "string": "a string",
    "array": "a list",
    "object": "an object",
}
_BOUNDS: dict[str, tuple[Callable[[Any, Any], bool], str]] = {
    "enum": (lambda value, choices: value in choices, "one of {}"),
    "minimum": (lambda value, bound: value >= bound, "at least {}"),
    "maximum": (lambda value, bound: value <= bound, "at most {}"),
    "minItems": (lambda value, bound: len(value) >= bound, "a list of at least {}"),
    "maxItems": (lambda value, bound: len(value) <= bound, "a list of at most {}"),
}


@dataclass(frozen=True)
class Range:
    """In `Annotated`, bounds a number or the length of a list. Both ends are included."""

    least: float | None = None
    most: float | None = None


def _noted(schema: Schema, note: object) -> Schema:
    if isinstance(note, Range):
        keys = ("minItems", "maxItems") if "items" in schema else ("minimum", "maximum")
        ends = zip(keys, (note.least, note.most), strict=True)
        return schema | {key: end for key, end in ends if end is not None}
    return schema | ({"description": note} if isinstance(note, str) else {})


def _schema_of(hint: Any) -> Schema:
    origin, parts = get_origin(hint) or hint, get_args(hint)
    if hint is Any:
        return {}
    if origin is Annotated:
        return functools.reduce(_noted, parts[1:], _schema_of(parts[0]))
    if origin is Literal:
        return _schema_of(type(parts[0])) | {"enum": list(parts)}
    if origin in (Union, types.UnionType) and parts[1:] == (types.NoneType,):
        return _schema_of(parts[0])
    if origin is list:
        return {"type": "array", "items": _schema_of(parts[0] if parts else Any)}
    if origin in _NAMES:
        return {"type": _NAMES[origin]}
    raise TypeError(f"{hint} cannot be given as JSON")


def parameters_of(function: Callable[..., Any], skipped: int) -> Schema:
    """An object with a key for each named parameter after the first `skipped`."""
    hints = get_type_hints(function, include_extras=True)
    properties, required = {}, []
    for name, parameter in list(inspect.signature(function).parameters.items())[skipped:]:
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        try:
            properties[name] = _schema_of(hints.get(name, Any))
        except TypeError as error:
            raise TypeError(f"{function.__qualname__}: {name}: {error}") from None
        if parameter.default is parameter.empty:
            required.append(name)
        elif parameter.default is not None:
            properties[name]["default"] = parameter.default
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return schema | ({"required": required} if required else {})


def _checked(schema: Schema, value: Any, name: str) -> Any:
    def refuse(expected: str) -> InvalidArgument:
        return InvalidArgument(f"{name}: expected {expected}, not {json.dumps(value)[:100]}")

    kind = schema.get("type")
    if kind == "integer" and isinstance(value, float) and value.is_integer():
        value = int(value)
    given = _NAMES.get(type(value))
    if kind and given != kind and (given, kind) != ("integer", "number"):
        raise refuse(_WORDS[kind])
    for key, (holds, words) in _BOUNDS.items():
        if key in schema and not holds(value, schema[key]):
            raise refuse(words.format(json.dumps(schema[key])))
    if "items" in schema:
        return [_checked(schema["items"], item, f"{name}[{at}]") for at, item in enumerate(value)]
    return value


def checked_arguments(parameters: Schema, arguments: dict[str, Any]) -> dict[str, Any]:
    """Refuses what does not fit. As everywhere in Hutch, a null stands for an absent key."""
    known = parameters["properties"]
    given = {name: value for name, value in arguments.items() if value is not None}
    for name in given:
        if name not in known:
            keys = f"the keys are {', '.join(known)}" if known else "it takes none"
            raise InvalidArgument(f'unknown key "{name[:100]}"; {keys}')
    for name in parameters.get("required", ()):
        if name not in given:
            raise InvalidArgument(f'"{name}" is required')
    return {name: _checked(known[name], value, name) for name, value in given.items()}
