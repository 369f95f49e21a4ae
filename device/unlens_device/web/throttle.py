"""Slows down whoever guesses at passwords, or sends photo after photo."""

from limits import RateLimitItemPerHour, RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter
from werkzeug.exceptions import TooManyRequests


class Throttle:
    """Counts by address, so that a stranger cannot lock others out."""

    def __init__(self, refusal: str, each_minute: int, each_hour: int) -> None:
        self._refusal, self._limiter = refusal, MovingWindowRateLimiter(MemoryStorage())
        self._limits = {
            "a minute": RateLimitItemPerMinute(each_minute),
            "an hour": RateLimitItemPerHour(each_hour),
        }

    def attempt(self, address: str) -> None:
        for wait, limit in self._limits.items():
            if not self._limiter.hit(limit, address):
                raise TooManyRequests(
                    f"{self._refusal} Try again in {wait}.", retry_after=limit.get_expiry()
                )

    def forgive(self, address: str) -> None:
        """Take back the count of the past minute. The hour's stays, or one account could hide
        its guesses at another."""
        self._limiter.clear(self._limits["a minute"], address)
