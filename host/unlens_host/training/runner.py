"""Looks after one `unlens train`: `python -m unlens_host.training.runner FOLDER ARGUMENT...`.

It speaks only through files in FOLDER, so the dashboard may stop and start while it runs.
"""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from unlens.files import write_atomically

LOCK, STOP, STATUS, REPORT, LOG = "running.lock", "stop", "exit-status", "report.json", "log.txt"
_UNLENS = (
    sys.executable,
    "-P",
    "-Xutf8",
    "-c",
    "from unlens.cli import main; main(prog_name='unlens')",
)


def supervise(folder: Path, arguments: list[str]) -> None:
    with (
        FileLock(folder / LOCK),
        (folder / REPORT).open("wb") as report,
        (folder / LOG).open("wb") as log,
        subprocess.Popen([*_UNLENS, *arguments], stdout=report, stderr=log) as training,
    ):
        while training.returncode is None:
            if (folder / STOP).exists():
                training.terminate()
            with suppress(subprocess.TimeoutExpired):
                training.wait(0.3)
        write_atomically(folder / STATUS, str(training.returncode).encode())


if __name__ == "__main__":
    supervise(Path(sys.argv[1]), sys.argv[2:])
