"""YAML that people type: every complaint names its line."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from unlens.errors import InputError
from unlens.formats import RecordT

MAX_BYTES = 64 * 1024
_MAX_VALUES = 5000

Place = tuple[str, ...]


class FieldError(ValueError):
    """Lets a check of several fields blame one of them."""

    def __init__(self, place: Sequence[str], problem: str) -> None:
        super().__init__(problem)
        self.place = tuple(place)


def read_yaml(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)


def parse_yaml(kind: type[RecordT], text: bytes) -> RecordT:
    if len(text) > MAX_BYTES:
        raise InputError(f"The file is larger than the limit of {MAX_BYTES >> 10} KiB.")
    lines: dict[Place, int] = {}
    try:
        root = yaml.compose(text, yaml.SafeLoader)
        if not isinstance(root, yaml.MappingNode):
            raise InputError("The file holds no `name: value` settings.")
        return kind.model_validate(_values(root, (), lines))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        if "\N{NO-BREAK SPACE}".encode() in text:
            hint = "The file has no-break spaces, as from a web page: retype them."
        raise InputError(f"line {line}: {error.problem}.", hint) from None
    except yaml.YAMLError:
        raise InputError("This is not UTF-8 text.", hint="Save it as UTF-8.") from None
    except RecursionError:
        raise InputError("The settings are nested without end.") from None
    except ValidationError as error:
        problems = [_explain(problem, lines, kind) for problem in error.errors()[:5]]
        raise InputError("\n".join(problems)) from None


def _values(node: yaml.Node, place: Place, lines: dict[Place, int]) -> object:
    """Scalars stay text, for their field to read: YAML would make 010 eight, and `no` false."""
    if len(lines) > _MAX_VALUES:
        raise InputError(f"The file has more than {_MAX_VALUES} settings.")
    if isinstance(node, yaml.SequenceNode):
        return []  # no setting is a list, and its field will say so
    if not isinstance(node, yaml.MappingNode):
        return node.value.strip()
    seen = set()
    for key, _ in node.value:
        if not isinstance(key, yaml.ScalarNode) or key.value in seen:
            problem = f"{key.value} is given twice" if key.id == "scalar" else "a name is missing"
            raise InputError(f"line {key.start_mark.line + 1}: {problem}.")
        seen.add(key.value)
    yaml.constructor.SafeConstructor().flatten_mapping(node)
    values = {}
    for key, value in node.value:
        lines[*place, key.value] = key.start_mark.line + 1
        if not value.tag.endswith(":null"):
            values[key.value] = _values(value, (*place, key.value), lines)
    return values


def _explain(problem: ErrorDetails, lines: dict[Place, int], kind: type[BaseModel]) -> str:
    place = tuple(str(part) for part in problem["loc"] if part != "[key]")
    words = problem["msg"].removeprefix("Value error, ")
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
    known = (lines.get(place[:length]) for length in range(len(place), 0, -1))
    where = [f"line {line}" for line in known if line][:1]
    return ": ".join(filter(None, [*where, ".".join(place), f"{words}."]))


def _field_names(annotation: object) -> list[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = annotation.model_fields
        return [*fields, *(n for field in fields.values() for n in _field_names(field.annotation))]
    return [name for inner in get_args(annotation) for name in _field_names(inner)]
