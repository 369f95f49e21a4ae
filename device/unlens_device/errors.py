"""Failures particular to a running device. The HTTP API gives each its own status."""

import errno

from unlens.errors import UnlensError


class BusyError(UnlensError):
    """The request is sound, but cannot be met in the device's present state."""


class NotFoundError(UnlensError):
    """No shot, job, account or token has that name."""


class StorageError(UnlensError):
    """The disk is too full to save more."""


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)
