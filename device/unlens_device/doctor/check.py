"""What the doctor is told, and what it reports."""

from typing import Literal, NamedTuple

from unlens.errors import UnlensError
from unlens.formats import Record


class CameraStatus(NamedTuple):
    label: str
    error: UnlensError | None


class Check(Record):
    name: str
    status: Literal["ok", "warning", "problem"]
    finding: str
    fix: str = ""


def ok(name: str, finding: str) -> Check:
    return Check(name=name, status="ok", finding=finding)


def warning(name: str, finding: str, fix: str) -> Check:
    return Check(name=name, status="warning", finding=finding, fix=fix)


def problem(name: str, finding: str, fix: str) -> Check:
    return Check(name=name, status="problem", finding=finding, fix=fix)
