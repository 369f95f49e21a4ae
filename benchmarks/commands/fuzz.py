"""Each reader on damaged files, under a memory cap. It must read one or refuse it, and quickly.

python -m benchmarks.commands.fuzz [TRIALS [SEED [READER...]]]
"""

import resource
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

from tests.core.readers import READERS

from unlens.errors import InputError

MEMORY_CAP = 3 << 30


def fuzz(name: str, home: Path, trials: int, seed: int) -> int:
    reader, outcomes, slowest = READERS[name], Counter(), 0.0
    for path in reader.trials(home, trials, seed):
        began = time.process_time()
        try:
            reader.read(path)
            outcomes["read"] += 1
        except InputError:
            outcomes["refused"] += 1
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            outcomes[f"\n  FAULT {error!r:.150} in {place.name}, line {place.lineno}"] += 1
        slowest = max(slowest, time.process_time() - began)
    counts = ", ".join(f"{outcome}: {count}" for outcome, count in sorted(outcomes.items())[::-1])
    print(f"{name:16}slowest {slowest:.2f} s, {counts}", flush=True)
    return outcomes.total() - outcomes["read"] - outcomes["refused"]


if __name__ == "__main__":
    trials, seed = map(int, [*sys.argv[1:3], *[500, 1][len(sys.argv) - 1 :]])
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        faults = sum(fuzz(name, Path(scratch), trials, seed) for name in sys.argv[3:] or READERS)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(f"{faults} faults; at most {peak:.0f} MB resident")
    sys.exit(faults > 0)
