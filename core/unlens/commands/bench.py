"""`unlens bench`."""

import platform
from typing import Any

import click

from unlens.commands.options import Between, json_option, print_json


@click.command()
@click.option(
    "--seconds", type=Between(0, 60), default=0.5, show_default=True, help="For each measurement."
)
@json_option
def bench(seconds: float, as_json: bool) -> None:
    """Time each method and built-in model on one core of this machine."""
    from unlens.benchmark import cases, seconds_each
    from unlens.progress import progress_bar

    results: list[dict[str, Any]] = []
    with progress_bar("Timing") as progress:
        for case in (every := cases()):
            each = seconds_each(case, seconds)
            results.append({"name": case.name, "ms": 1000 * each, "per_second": 1 / each})
            progress(len(results), len(every))
    if as_json:
        print_json({"machine": platform.machine(), "threads": 1, "results": results})
        return
    click.echo(f"{'One core of this ' + platform.machine():40}{'ms':>8}{'a second':>10}")
    for result in results:
        click.echo("{name:40}{ms:8.1f}{per_second:10.1f}".format(**result))
