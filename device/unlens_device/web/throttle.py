"""Slows down whoever guesses at passwords or the setup code."""

from limits import parse_many
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter
from werkzeug.exceptions import TooManyRequests

_LIMITS = parse_many("5 per minute; 30 per hour")


class Throttle:
    """Counts by address, so that a stranger cannot lock the owner out."""

    def __init__(self) -> None:
        self._limiter = MovingWindowRateLimiter(MemoryStorage())

    def attempt(self, address: str) -> None:
        for limit in _LIMITS:
            if not self._limiter.hit(limit, address):
                wait = "a minute" if limit is _LIMITS[0] else "an hour"
                raise TooManyRequests(
                    f"Too many attempts. Try again in {wait}.", retry_after=limit.get_expiry()
                )

    def forgive(self, address: str) -> None:
        """Take back the count of the past minute. The hour's stays, or one account could hide
        its guesses at another."""
        self._limiter.clear(_LIMITS[0], address)
