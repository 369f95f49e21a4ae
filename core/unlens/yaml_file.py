"""YAML that people type: plans, settings and recipes. Every complaint names its line."""

import difflib
import re
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from unlens.errors import InputError, naming
from unlens.files import as_text, read_at_most
from unlens.formats import RecordT

MAX_BYTES = 64 * 1024
MAX_VALUES = 5000

Values = dict[str, Any]
Place = tuple[str, ...]

_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.000")
_PASTED_SPACE = re.compile(r"(?<![^\s:,#-])\xa0|\xa0(?=[\s#])")
"""Text copied from a web page is laid out with no-break spaces."""
_HINTS = {
    r"'\\t'": "Indent with spaces, not tabs.",
    "escape": "Put a Windows path in single quotes, or in none.",
}


class FieldError(ValueError):
    """Lets a check of several fields blame one of them."""

    def __init__(self, place: Sequence[str], problem: str) -> None:
        super().__init__(problem)
        self.place = tuple(place)


def read_yaml(
    kind: type[RecordT], path: Path, expand: Callable[[Values], Values] = dict
) -> RecordT:
    """`expand` may change the values before they are checked. One left blank takes its default."""
    with naming(path):
        return parse_yaml(kind, read_text(path), expand)


def read_text(path: Path) -> str:
    return as_text(read_at_most(path, MAX_BYTES))


def parse_yaml(
    kind: type[RecordT], text: str, expand: Callable[[Values], Values] = dict
) -> RecordT:
    document = _Document(text)
    values = _without_blanks(expand(document.values))
    if str(values.get("format_version")).isdecimal():  # so that a newer one is refused first
        values["format_version"] = int(values["format_version"])
    try:
        record = kind.model_validate(values)
    except ValidationError as error:
        problems = [_explain(problem, document, kind) for problem in error.errors()[:5]]
        raise InputError("\n".join(problems)) from None
    for place, typed in document.thousands.items():
        if isinstance(_value_at(record, place), int):
            either = f"write {typed.replace('.', '')} or {typed.partition('.')[0]}, not {typed}"
            raise InputError(document.complaint(place, either))
    return record


def yaml_values(text: str) -> Values:
    """Unchecked, for an `expand` that merges files. Scalars are text, and blanks are None."""
    return _Document(text).values


class _Document:
    """Scalars stay text, for their field to read: YAML would make 010 eight, and `no` false."""

    def __init__(self, text: str) -> None:
        if len(text.encode(errors="replace")) > MAX_BYTES:
            raise InputError(f"The text is longer than the limit of {MAX_BYTES >> 10} KiB.")
        self.thousands: dict[Place, str] = {}
        self._lines: dict[Place, int] = {}
        self._counter = count()
        try:
            root = yaml.compose(_PASTED_SPACE.sub(" ", text), yaml.SafeLoader)
            values = root and self._read(root, ())
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            hints = (hint for sign, hint in _HINTS.items() if re.search(sign, str(error.problem)))
            raise InputError(f"line {line}: {error.problem}.", next(hints, "")) from None
        except yaml.YAMLError:
            raise InputError("This is not a text file.") from None
        except RecursionError:
            raise InputError("The settings are nested without end.") from None
        if not isinstance(values, dict | None):
            raise InputError("The file holds no `name: value` settings.")
        self.values: Values = values or {}

    def complaint(self, place: Place, words: str) -> str:
        typed: Place = ()  # a union's place also holds the name of its member
        for part in place:
            typed += (part,) * ((*typed, part) in self._lines)
        line = typed and f"line {self._lines[typed]}"
        return ": ".join(filter(None, [line or "", ".".join(place), f"{words}."]))

    def _read(self, node: yaml.Node, place: Place) -> object:
        if next(self._counter) > MAX_VALUES:  # aliases can multiply a short file
            raise InputError(f"The file has more than {MAX_VALUES:,} settings.")
        if isinstance(node, yaml.SequenceNode):
            return [self._child((*place, str(n)), item, item) for n, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        if _THOUSANDS.fullmatch(node.value):
            self.thousands[place] = node.value
        return None if node.tag.endswith(":null") else node.value.strip()

    def _mapping(self, node: yaml.MappingNode, place: Place) -> Values:
        values: Values = {}
        for key, item in node.value:
            if key.id != "scalar" or key.value in values:
                words = f"{key.value} is given twice" if key.id == "scalar" else "a name is missing"
                raise InputError(f"line {key.start_mark.line + 1}: {words}.")
            values[key.value] = self._child((*place, key.value), key, item)
        merged = values.pop("<<", {})
        for shared in merged if isinstance(merged, list) else [merged]:
            values = (shared if isinstance(shared, dict) else {"<<": shared}) | values
        return values

    def _child(self, place: Place, start: yaml.Node, node: yaml.Node) -> object:
        self._lines[place] = start.start_mark.line + 1
        return self._read(node, place)


def _without_blanks(values: Any) -> Any:
    if isinstance(values, dict):
        return {key: _without_blanks(value) for key, value in values.items() if value is not None}
    return list(map(_without_blanks, values)) if isinstance(values, list) else values


def _value_at(value: Any, place: Place) -> object:
    for part in place:
        value = value.get(part) if isinstance(value, dict) else getattr(value, part, None)
    return value


def _explain(problem: ErrorDetails, document: _Document, kind: type[BaseModel]) -> str:
    place = tuple(str(part) for part in problem["loc"] if part != "[key]")
    words = problem["msg"].removeprefix("Value error, ").removesuffix(".")
    if isinstance(cause := problem.get("ctx", {}).get("error"), FieldError):
        place += cause.place
    if problem["type"] == "extra_forbidden":
        alike = difflib.get_close_matches(place[-1], _field_names(kind), 1)
        words = "no setting has this name here" + "".join(
            f" (did you mean {name}?)" if name != place[-1] else " (check its indent)"
            for name in alike
        )
    elif problem["type"] in ("model_type", "dict_type"):
        words = "this takes `name: value` settings, indented below it"
    return document.complaint(place, words)


def _field_names(annotation: object) -> list[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = annotation.model_fields
        return [*fields, *(n for field in fields.values() for n in _field_names(field.annotation))]
    return [name for inner in get_args(annotation) for name in _field_names(inner)]
