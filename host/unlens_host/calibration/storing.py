"""Keeping a calibration with its plan."""

import re
from contextlib import suppress
from pathlib import Path

import yaml

from unlens.errors import InputError
from unlens.yaml_file import read_text
from unlens_device.jobs import Job
from unlens_host.calibration.monitor import gamma_of
from unlens_host.calibration.result import RECORD, Calibration, Findings
from unlens_host.calibration.run import calibrate
from unlens_host.plan import Plan, calibration_name, write_plan
from unlens_host.rig import Rig

_HEADING = "# Found by calibration"
_OLD_NOTE = re.compile(rf"^(\r?\n)?{_HEADING}.*\n(#.*\n)*|^calibration:.*\n?", re.MULTILINE)


def stored_calibration(plan: Plan) -> Calibration | None:
    """The plan's calibration, unless there is none or it was made for other settings."""
    for folder in filter(None, [plan.calibration, plan.path and own_folder(plan.path)]):
        if (folder / RECORD).exists():
            calibration = Calibration.load(folder)
            if calibration.findings.rig == plan.rig_settings():
                return calibration
    return None


def own_folder(plan_path: Path) -> Path:
    return plan_path.with_name(calibration_name(plan_path))


def calibrate_into(rig: Rig, job: Job) -> Calibration:
    calibration, path = calibrate(rig, job), rig.plan.path
    assert path
    calibration.save(own_folder(path))
    _note_in_plan(path, calibration.findings)
    return calibration


def summary(findings: Findings) -> list[str]:
    gamma = gamma_of(findings.tone_curve)
    lines = [f"monitor: settles in {findings.settle_ms:g} ms, gamma {gamma:.2f}"]
    for name, box in findings.copies.items():
        lines.append(f"copy {name!r}: x {box.x}, y {box.y}, height {box.height}")
    for name, camera in findings.cameras.items():
        line = f"{name}: {camera.exposure.exposure_us / 1000:g} ms, gain {camera.exposure.gain:.3g}"
        if alignment := findings.streams[name].alignment:
            line += f", aligned within {camera.error_px:.2f} px" + ", mirrored" * alignment.mirror
        lines.append(line)
    return lines


def _note_in_plan(path: Path, findings: Findings) -> None:
    """Add to the end, so that the user's comments stay. The folder is found without it too."""
    old = read_text(path)
    lines = [f"{_HEADING}, {findings.time}:", *(f"#   {line}" for line in summary(findings))]
    lines.append(yaml.safe_dump({"calibration": calibration_name(path)}, width=1000))
    note = "\n\n" + "\n".join(lines)
    newline = "\r\n" if "\r\n" in old else "\n"
    with suppress(InputError):  # as with a plan in braces
        write_plan(path, _OLD_NOTE.sub("", old).rstrip() + note.replace("\n", newline))
