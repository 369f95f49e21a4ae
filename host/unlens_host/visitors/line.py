"""The visitors' photos that wait for the operator. They are only ever in memory."""

import io
import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import PIL.Image

from unlens.arrays import Picture8, shape_of
from unlens.errors import InputError
from unlens.imaging.read import read_photo
from unlens.imaging.resize import fit_within
from unlens_device.errors import BusyError, NotFoundError
from unlens_device.web.throttle import Throttle
from unlens_host.sources import scaled

MOST_BYTES, MOST_PIXELS = 4 << 20, 16_000_000
MOST_WAITING = 20
WAIT_S, RESULT_S = 900.0, 120.0
_KEPT_PIXELS = 1024 * 1024


@dataclass
class Ticket:
    photo: Picture8 | None
    id: str = field(default_factory=secrets.token_urlsafe)
    state: Literal["waiting", "showing", "done", "declined"] = "waiting"
    pictures: dict[str, str] = field(default_factory=dict)
    expiry: threading.Timer | None = None


class Line:
    def __init__(self) -> None:
        self.invitation: str | None = None
        """The secret in the visitors' address. None, as at every start, is closed."""
        self.last_shown: Ticket | None = None
        self._tickets: dict[str, Ticket] = {}
        self._throttle = Throttle("Let someone else have a turn.", each_minute=3, each_hour=12)
        self._lock, self._decoding = threading.RLock(), threading.Lock()

    def open(self) -> None:
        self.invitation = self.invitation or secrets.token_urlsafe(9)

    def close(self) -> None:
        with self._lock:
            self.invitation = None
            for ticket in self.tickets():
                self._forget(ticket)

    def admit(self, invitation: str) -> None:
        if not (
            self.invitation and secrets.compare_digest(ascii(invitation), ascii(self.invitation))
        ):
            raise NotFoundError("This booth is not taking photos.", "Scan its code again, or ask.")

    def join(self, invitation: str, address: str, receive: Callable[[], bytes]) -> Ticket:
        """A refused photo never waits in memory for its turn to be decoded."""
        self._check_room(invitation)
        self._throttle.attempt(address)
        data = receive()
        with self._decoding:  # one at a time, so that a crowd cannot fill the memory
            ticket = Ticket(_small_photo(data))
        with self._lock:
            self._check_room(invitation)
            self._tickets[ticket.id] = ticket
            self._expire(ticket, WAIT_S)
        return ticket

    def tickets(self, state: str | None = None) -> list[Ticket]:
        """The oldest first."""
        with self._lock:
            return [ticket for ticket in self._tickets.values() if state in (None, ticket.state)]

    def get(self, ticket_id: str) -> Ticket:
        if (ticket := self._tickets.get(ticket_id)) is None:
            raise NotFoundError("This photo has been deleted.")
        return ticket

    def finish(self, ticket: Ticket, pictures: dict[str, str] | None) -> None:
        """The photo goes at once, and what the camera made of it a little later. None declines."""
        with self._lock:
            if ticket.id not in self._tickets:
                return
            self.last_shown = ticket if pictures else self.last_shown
            ticket.photo, ticket.pictures = None, pictures or {}
            ticket.state = "done" if pictures else "declined"
            self._expire(ticket, RESULT_S)

    def _check_room(self, invitation: str) -> None:
        self.admit(invitation)
        if len(self.tickets("waiting")) >= MOST_WAITING:
            raise BusyError("The queue is full.", "Try again in a few minutes.")

    def _expire(self, ticket: Ticket, after_s: float) -> None:
        if ticket.expiry:
            ticket.expiry.cancel()
        ticket.expiry = threading.Timer(after_s, self._forget, [ticket])
        ticket.expiry.daemon = True
        ticket.expiry.start()

    def _forget(self, ticket: Ticket) -> None:
        with self._lock:
            self._tickets.pop(ticket.id, None)
            ticket.photo, ticket.pictures = None, {}
            if ticket.expiry:
                ticket.expiry.cancel()


def _small_photo(data: bytes) -> Picture8:
    """Only the pixels are kept, so the place and time that a phone records are not."""
    try:
        width, height = PIL.Image.open(io.BytesIO(data), formats=("JPEG", "PNG", "WEBP")).size
    except (OSError, ValueError, PIL.Image.DecompressionBombError) as error:
        raise InputError("That is not a JPEG, PNG or WebP photo.") from error
    if width * height > MOST_PIXELS:
        raise InputError(f"A photo may have at most {MOST_PIXELS // 10**6} megapixels.")
    photo = read_photo(data)
    return scaled(photo, fit_within(shape_of(photo), _KEPT_PIXELS))
