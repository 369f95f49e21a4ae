"""Calibrates random simulated rigs, and compares each result with the simulator's hidden truth.

The view is 300×480 and the monitor has 1080 lines. The 8-bit sensors are 960×600, which is cheaper
to render than the paper's 1920×1200 and gathers a quarter of the light; DOWNSAMPLE 4 uses those.

    python -m benchmarks.rig.calibration [RIGS] [FIRST_SEED] [DOWNSAMPLE]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from tests.host.trials import alignment_errors, simulated, write_plan

from unlens_device.jobs import Job
from unlens_host.calibration.monitor import gamma_of
from unlens_host.calibration.run import calibrate


def main(rigs: int = 20, first_seed: int = 100, downsample: int = 2) -> None:
    means, worst = [], []
    for seed in range(first_seed, first_seed + rigs):
        simulator = {"seed": seed, "sensor_height": 300 * downsample, "monitor_height": 1080}
        with tempfile.TemporaryDirectory() as folder:
            settings = {"simulator": simulator, "bit_depth": 8, "downsample": downsample}
            world, rig = simulated(write_plan(Path(folder, "plan.yaml"), settings))
        began = time.process_time()
        with rig:
            findings = calibrate(rig, Job("calibration")).findings
        errors = {name: alignment_errors(world, findings, name) for name in rig.plan.lensless}
        means += [np.sqrt(np.mean(error**2)) for error in errors.values()]
        worst += [error.max() for error in errors.values()]
        print(
            f"seed {seed}:",
            *(
                f"{name} {np.sqrt(np.mean(error**2)):.3f} px (worst {error.max():.3f}, "
                f"reported {findings.cameras[name].error_px:.3f}),"
                for name, error in errors.items()
            ),
            f"gamma {gamma_of(findings.tone_curve):.2f} of {world.monitor.gamma:.2f},",
            f"settle {findings.settle_ms:.0f} of {1000 * world.monitor.settle_s:.0f} ms,",
            f"{time.process_time() - began:.0f} CPU s",
            *findings.warnings,
            flush=True,
        )
    print(f"RMS error: median {np.median(means):.3f} px, worst camera {max(means):.3f} px")
    print(f"Worst pixel of any picture: {max(worst):.3f} px")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
