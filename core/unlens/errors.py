"""Failures that users can act on. Any other exception is a bug."""

from collections.abc import Iterator
from contextlib import contextmanager


class UnlensError(Exception):
    """Says what happened and, in `hint`, what to do. Terminal and pages show the same words."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message, self.hint = message, hint

    def __str__(self) -> str:
        return f"{self.message} {self.hint}".strip()


class InputError(UnlensError, ValueError):
    """A file, array or setting cannot be used."""


class CameraError(UnlensError):
    """A camera cannot be opened, or has stopped delivering frames."""


class MissingExtraError(UnlensError):
    def __init__(self, what: str, extra: str, cause: ModuleNotFoundError) -> None:
        super().__init__(
            f"{what} needs {cause.name}, from the [{extra}] extra.",
            hint=f'In the unlens folder, run: pip install ".[{extra}]"',
        )


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of the file at fault before the message of any error raised inside."""
    try:
        yield
    except UnlensError as error:
        if not error.message.startswith(f"{source}: "):
            error.message = f"{source}: {error.message}"
        raise
    except OSError as error:
        raise InputError(f"{source}: {error.strerror or error}.") from error


@contextmanager
def blaming_the_file(message: str = "The file is truncated or damaged") -> Iterator[None]:
    """Each library has its own exceptions for a bad file; users get one."""
    try:
        yield
    except UnlensError:
        raise
    except Exception as error:
        raise InputError(f"{message} ({str(error)[:200] or type(error).__name__}).") from error
