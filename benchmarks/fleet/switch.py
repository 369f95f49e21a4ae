"""The live stream's gaps while a full-size model is pushed and rolled back, three times.

python -m benchmarks.fleet.switch
"""

import tempfile
import time
from pathlib import Path
from statistics import median

from tests.fleet.tutorials import reader_in, watching

with tempfile.TemporaryDirectory() as folder, reader_in(Path(folder)) as reader:
    reader.do("unlens serve --camera sim --state device")
    reader.do('unlens pair localhost --state "$PWD/device"')
    for step in 3 * ["unlens push demo localhost", "unlens rollback localhost"]:
        with watching(reader.url) as gaps_s:
            began = time.monotonic()
            reader.do(step)
            took_s = time.monotonic() - began
        print(
            f"{step:28}{took_s:5.1f} s   between {len(gaps_s):3} frames: "
            f"median {1000 * median(gaps_s):.0f} ms, longest {1000 * max(gaps_s):.0f} ms",
            flush=True,
        )
