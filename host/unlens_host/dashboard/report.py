"""The facts of a run report, gathered from the dataset alone."""

from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from rich.filesize import decimal

from unlens.datasets.inspection import describe_dataset
from unlens.datasets.manifest import CALIBRATION
from unlens_host.calibration.result import RECORD, read_findings
from unlens_host.calibration.storing import summary
from unlens_host.collection.estimate import duration
from unlens_host.dashboard.shelf import Shelf

_LISTED = 50
_PLOT_WIDTH, _PLOT_HEIGHT = 600, 120

Event = dict[str, Any]


class Chart(NamedTuple):
    title: str
    top: str
    bottom: str
    lines: dict[str, str]
    """Each camera's points, as SVG writes them."""


def report_of(shelf: Shelf, name: str) -> dict[str, Any]:
    dataset = shelf.open(name)
    events, about = list(dataset.events()), describe_dataset(dataset.folder)
    folder = dataset.folder / CALIBRATION
    findings = read_findings(folder) if (folder / RECORD).exists() else None
    alarms = [event for event in events if event["event"] == "alarm"]
    drifts = [event["drift"] for event in events if event["event"] == "reference"]
    skipped, ids = shelf.ids(dataset, status="skipped"), shelf.ids(dataset)
    return {
        "about": about,
        "size": decimal(about["bytes"]),
        "calibration": findings and summary(findings) + findings.warnings,
        "runs": _runs(events),
        "references": len(drifts),
        "charts": _charts(drifts) if len(drifts) > 1 else [],
        "alarms": alarms[-_LISTED:],
        "alarm_count": len(alarms),
        "skipped": [dataset.index[sample] for sample in skipped[:_LISTED]],
        "examples": ids[:: max(len(ids) // 3, 1)][:3],
    }


def _runs(events: list[Event]) -> list[Event]:
    runs: list[Event] = []
    for event in events:
        if event["event"] == "start":
            runs.append({"began": event["time"], "outcome": "still running, or cut off"})
        elif event["event"] == "stop" and runs:
            took = datetime.fromisoformat(event["time"]) - datetime.fromisoformat(runs[-1]["began"])
            runs[-1] |= event | {"took": duration(took.total_seconds())}
    return runs


def _charts(drifts: list[dict[str, list[float]]]) -> list[Chart]:
    by_camera = {name: np.array([drift[name] for drift in drifts]) for name in drifts[0]}
    brightness, position = np.abs(np.vstack(list(by_camera.values()))).max(axis=0).clip([0.02, 0.2])

    def lines(column: int, low: float, high: float) -> dict[str, str]:
        across = np.linspace(0, _PLOT_WIDTH, len(drifts))
        return {
            name: " ".join(
                f"{x:.1f},{_PLOT_HEIGHT * (high - value) / (high - low):.1f}"
                for x, value in zip(across, values[:, column], strict=True)
            )
            for name, values in by_camera.items()
        }

    return [
        Chart(
            "Brightness",
            f"+{brightness:.0%}",
            f"−{brightness:.0%}",
            lines(0, -brightness, brightness),
        ),
        Chart("Position", f"{position:.1f} px", "0", lines(1, 0, position)),
    ]
