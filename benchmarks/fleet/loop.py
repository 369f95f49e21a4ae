"""The technician's tutorial, measured: the live picture's gain, and the stream's gap at the switch.

python -m benchmarks.fleet.loop
"""

import tempfile
from pathlib import Path
from statistics import median

from tests.fleet.tutorials import close_the_loop

with tempfile.TemporaryDirectory() as folder:
    found = close_the_loop(Path(folder))
print(
    f"Live PSNR: wiener {found.wiener_db:.1f} dB, any-psf {found.any_psf_db:.1f} dB, "
    f"trained {found.trained_db:.1f} dB ({found.trained_db - found.wiener_db:+.1f} dB)"
)
gaps_ms = [1000 * gap for gap in found.gaps_s]
print(
    f"The push took {found.push_s:.1f} s. Between its {len(gaps_ms)} frames: "
    f"median {median(gaps_ms):.0f} ms, longest {max(gaps_ms):.0f} ms"
)
