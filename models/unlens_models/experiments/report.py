"""An experiment's table, plot and pictures."""

import csv
import io
from itertools import groupby
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from unlens.files import atomic_open, write_atomically
from unlens.imaging.read import read_photo
from unlens.imaging.sheet import contact_sheet
from unlens.imaging.write import encode_png
from unlens_models.experiments.plans import Experiment, Trial
from unlens_models.experiments.runner import Outcome

Results = list[tuple[Trial, Outcome]]

_SCORES = {"psnr": "PSNR (dB)", "ssim": "SSIM", "lpips": "LPIPS, lower is better"}
_PICTURES_A_ROW = 4


def records(results: Results) -> list[dict[str, object]]:
    return [
        {"recipe": trial.recipe, "value": trial.value}
        | outcome.model_dump(exclude={"format", "format_version", "picture"})
        | {"paper": trial.paper}
        for trial, outcome in results
    ]


def table(experiment: Experiment, results: Results) -> str:
    """In Markdown, without the columns that are empty."""
    rows = [
        {
            "Recipe": trial.recipe,
            experiment.varies: "" if trial.value is None else str(trial.value),
            "Protocol": outcome.protocol,
            "PSNR": f"{outcome.psnr:.2f}",
            "SSIM": f"{outcome.ssim:.3f}",
            "LPIPS": "" if outcome.lpips is None else f"{outcome.lpips:.3f}",
            "Parameters": f"{outcome.parameters:,}",
            "ms": f"{outcome.milliseconds:.1f}",
            "Paper": trial.paper,
        }
        for trial, outcome in results
    ]
    columns = [[name, *(row[name] for row in rows)] for name in rows[0]]
    columns = [column for column in columns if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    head, *body = zip(*columns, strict=True)
    lines = head, ["-" * width for width in widths], *body
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)


def write_report(stem: Path, trials: Path, experiment: Experiment, results: Results) -> None:
    write_atomically(stem.with_suffix(".md"), table(experiment, results).encode())
    rows, text = records(results), io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    write_atomically(stem.with_suffix(".csv"), text.getvalue().encode())
    with atomic_open(stem.with_suffix(".png")) as file:
        _plot(experiment, results).savefig(file, format="png", dpi=90)

    pictures = [read_photo(trials / outcome.picture) for _, outcome in results]
    titles = [t.recipe if t.value is None else f"{t.recipe}, {t.value}" for t, _ in results]
    width = len(results) // len({trial.recipe for trial, _ in results})
    width = width if width > 1 else _PICTURES_A_ROW
    starts = range(0, len(results), width)
    sheet = contact_sheet(
        [pictures[n : n + width] for n in starts], [titles[n : n + width] for n in starts], 240
    )
    write_atomically(stem.with_name(f"{stem.name}-pictures.png"), encode_png(sheet))


def _plot(experiment: Experiment, results: Results) -> Figure:
    scores = [name for name in _SCORES if getattr(results[0][1], name) is not None]
    figure = Figure((4 * len(scores), 4), layout="constrained")
    figure.suptitle(experiment.title)
    panels = figure.subplots(1, len(scores), sharey=not experiment.varies)
    for axes, name in zip(panels, scores, strict=True):
        (_curves if experiment.varies else _bars)(axes, results, name)
        axes.set(title=_SCORES[name], xlabel=experiment.varies)
        axes.spines[["top", "right"]].set_visible(False)
    if not experiment.varies:
        panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def _curves(axes: Axes, results: Results, name: str) -> None:
    for recipe, group in groupby(results, lambda result: result[0].recipe):
        points = [(trial.value, getattr(outcome, name)) for trial, outcome in group]
        axes.plot(*zip(*points, strict=True), "o-", label=recipe)


def _bars(axes: Axes, results: Results, name: str) -> None:
    """Scores of different protocols do not compare, so each has its own colour."""
    for protocol, group in groupby(results, lambda result: result[1].protocol):
        bars = {trial.recipe: getattr(outcome, name) for trial, outcome in group}
        axes.barh(list(bars), list(bars.values()), label=protocol)
