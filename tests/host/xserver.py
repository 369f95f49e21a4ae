"""A real X server with no monitor."""

import os
import subprocess
from contextlib import contextmanager


@contextmanager
def xvfb(width, height):
    """Gives its display name."""
    read, write = os.pipe()
    command = ["Xvfb", "-displayfd", str(write), "-screen", "0", f"{width}x{height}x24"]
    command += ["-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, pass_fds=[write], stderr=subprocess.DEVNULL) as server:
        os.close(write)
        try:
            with os.fdopen(read) as pipe:
                yield f":{int(pipe.readline())}"
        finally:
            server.terminate()
