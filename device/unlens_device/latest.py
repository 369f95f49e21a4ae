"""A slot for the newest value: slow readers skip values, so nothing ever queues."""

import threading
from typing import Generic, TypeVar

T = TypeVar("T")


class Latest(Generic[T]):
    """Holds the newest value put into it, with a number that counts up from 1."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._newest: tuple[int, T] | None = None

    @property
    def number(self) -> int:
        return self._newest[0] if self._newest else 0

    def put(self, value: T) -> None:
        with self._changed:
            self._newest = self.number + 1, value
            self._changed.notify_all()

    def newest(self) -> tuple[int, T] | None:
        return self._newest

    def wait(self, after: int, timeout_s: float) -> tuple[int, T] | None:
        """The newest value numbered above `after`, or None if none comes in time."""
        with self._changed:
            arrived = self._changed.wait_for(lambda: self.number > after, timeout_s)
            return self._newest if arrived else None
