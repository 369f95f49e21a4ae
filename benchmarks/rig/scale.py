"""A dataset of 100,000 small triples: opening, resuming, memory, and time for each sample.

The real capture loop, with its checks and syncs, takes the first 2,000 samples and the last 10,000,
from stand-in cameras that never wait. Those between get real lines and hard-linked files, unless
`all` is given. Opening and resuming are timed through the `unlens` command, from its start.

    python -m benchmarks.rig.scale [all]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.rig.replay import render, replaying_rig
from tests.host.trials import simulated, write_photos, write_plan

from unlens.datasets.writer import DatasetWriter
from unlens_device.jobs import Job
from unlens_host.calibration.storing import calibrate_into
from unlens_host.collection.run import collect
from unlens_host.sources import PhotoList

TOTAL, DISTINCT, WINDOW = 100_000, 50, 1000
UNLENS = Path(sys.executable).with_name("unlens")


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def run(rig, folder: Path) -> None:
    marks, job = {}, Job("collection")

    def mark(done, total):
        if done % WINDOW == 0:
            marks[done] = time.monotonic(), time.process_time(), resident_mb()

    job.progress, rig.wait = mark, lambda seconds: None
    with rig:
        collect(rig, folder, job)
    ends = [end for end in marks if end - WINDOW in marks]
    for end in sorted({*ends[:2], *ends[9::10], ends[-1]}):
        (wall, cpu, _), (wall_end, cpu_end, memory) = marks[end - WINDOW], marks[end]
        print(
            f"Samples {end - WINDOW:,} to {end:,}: {1000 * (wall_end - wall) / WINDOW:.2f} ms each "
            f"({1000 * (cpu_end - cpu) / WINDOW:.2f} ms of CPU), {memory:.1f} MB resident",
            flush=True,
        )


def link_samples(folder: Path, plan, samples: range) -> None:
    with DatasetWriter(folder, durable=False) as dataset:
        entry, entries = dataset.index[0], []
        for sample in samples:
            for name in entry.frames:
                path = dataset.path(sample, name)
                path.unlink(missing_ok=True)
                if sample % 1000 == 0:
                    path.parent.mkdir(exist_ok=True)
                    shutil.copy(dataset.path(0, name), path)
                else:
                    path.hardlink_to(dataset.path(sample - 1, name))
            changes = {"id": sample, "split": plan.splits.of(sample)}
            entries.append(entry.model_copy(update=changes))
            if len(entries) == WINDOW or sample == samples[-1]:
                dataset.commit(*entries)
                entries.clear()


def time_commands(plan, folder: Path, count: int) -> None:
    began = time.monotonic()
    subprocess.run([UNLENS, "dataset", "info", folder], check=True, capture_output=True)
    opened = time.monotonic()
    command = [UNLENS, "collect", plan.path, "-o", folder, "--count", str(count + 1)]
    index = folder / "metadata.jsonl"
    size = index.stat().st_size
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as resumed:
        while index.stat().st_size == size and resumed.poll() is None:
            time.sleep(0.01)
        stored = time.monotonic()
    assert resumed.returncode == 0
    print(
        f"At {count:,}: `dataset info` takes {opened - began:.2f} s, and a resumed `collect` has "
        f"stored a sample after {stored - opened:.2f} s",
        flush=True,
    )


def main(home: Path, whole: bool) -> None:
    photos = write_photos(home / "photos", DISTINCT)
    for number in range(DISTINCT, TOTAL + 1):
        (photos / f"photo{number}.png").hardlink_to(photos / f"photo{number % DISTINCT}.png")
    settings = {"simulator": {"sensor_height": 80, "monitor_height": 180}, "downsample": 1}
    plan = write_plan(
        home / "plan.yaml", settings, {"bit_depth": 8, "photos": {"folder": "photos"}}
    )
    world, rig = simulated(plan)
    with rig:
        findings = calibrate_into(rig, Job("calibration")).findings
    listed, folder = PhotoList.of(photos), home / "set"
    pictures = (listed.load(n, findings.picture_shape, "crop").pixels for n in range(DISTINCT))
    frames = render(world, findings, pictures)

    run(replaying_rig(plan.with_photos(None, 2000), findings, frames), folder)
    time_commands(plan, folder, 2000)
    if not whole:
        link_samples(folder, plan, range(2000, TOTAL - 10_000))
    run(replaying_rig(plan.with_photos(None, TOTAL), findings, frames), folder)
    time_commands(plan, folder, TOTAL)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1:] == ["all"])
