"""`unlens rig` and `unlens collect`."""

from pathlib import Path

import click

from unlens.commands.options import FILE, FOLDER, json_option, print_json
from unlens.errors import InputError
from unlens_device.cli import server_options
from unlens_host.presets import PRESETS, preset_text

plan_argument = click.argument("plan_file", metavar="PLAN", type=FILE)


@click.group()
def rig() -> None:
    """Plan, calibrate and run a monitor with the cameras that watch it."""


@rig.command()
@click.option("-o", "--output", type=FILE, required=True, metavar="PLAN", help="The file to write.")
@click.option(
    "--preset",
    type=click.Choice(list(PRESETS)),
    help="; ".join(f"{name}: {words}" for name, words in PRESETS.items()) + ". [default: paper]",
)
@click.option("--sim", is_flag=True, help="Short for --preset sim.")
@json_option
def init(output: Path, preset: str | None, sim: bool, as_json: bool) -> None:
    """Write a commented plan."""
    from unlens.files import write_atomically

    if sim and preset not in (None, "sim"):
        raise click.UsageError("Give --sim or --preset, not both.")
    preset = "sim" if sim else preset or "paper"
    text = preset_text(preset).encode()
    if output.exists() and output.read_bytes() != text:
        raise InputError(f"{output}: The file exists.", hint="Name another, or delete it first.")
    write_atomically(output, text, mode=0o600 if preset == "hobby" else 0o666)
    if as_json:
        print_json({"plan": output, "preset": preset})
    else:
        fill_in = "Next" if preset == "sim" else "Fill in the cameras and photos, then"
        click.echo(f"Wrote {output}. {fill_in}: unlens rig calibrate {output}")


@rig.command(short_help="Measure the rig, from patterns on its monitor.")
@plan_argument
@json_option
def calibrate(plan_file: Path, as_json: bool) -> None:
    """Measure the rig, from patterns on its monitor, and keep the result with PLAN."""
    from unlens_host.calibration.result import OVERLAY
    from unlens_host.calibration.storing import calibrate_into, own_folder, summary
    from unlens_host.plan import load_plan
    from unlens_host.rig import assemble
    from unlens_host.terminal import run_in_terminal

    with assemble(load_plan(plan_file)) as assembled:
        findings = run_in_terminal(
            "Calibrating",
            lambda job: calibrate_into(assembled, job),
            "Stopped. Nothing was changed.",
        ).findings
    overlay = own_folder(plan_file) / OVERLAY
    if as_json:
        print_json(findings.model_dump(exclude={"rig"}) | {"overlay": overlay})
        return
    warnings = [f"Warning: {warning}" for warning in findings.warnings]
    click.echo("\n".join([*summary(findings), *warnings, f"Look at the overlay: {overlay}"]))


@rig.command(short_help="Run the rig from a browser.")
@plan_argument
@click.option("--datasets", type=FOLDER, help="Where datasets go. [default: beside PLAN]")
@server_options
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def dashboard(
    plan_file: Path, datasets: Path | None, state: Path, host: str, port: int, no_browser: bool
) -> None:
    """Edit PLAN, watch the cameras, calibrate and collect, in a browser."""
    from unlens_device.web.server import run_server
    from unlens_host.dashboard.app import create_app
    from unlens_host.dashboard.desk import Desk

    with Desk(plan_file, datasets or plan_file.parent) as desk:
        run_server(create_app(desk, state, host), host, port, open_browser=not no_browser)


@click.command()
@plan_argument
@click.option("-o", "--output", type=FOLDER, required=True, metavar="DATASET", help="Its folder.")
@click.option("--photos", type=FOLDER, help="The photos to show, in place of the plan's.")
@click.option(
    "--count", type=click.IntRange(1, 9_999_999), help="How many, in place of the plan's."
)
@json_option
def collect(
    plan_file: Path, output: Path, photos: Path | None, count: int | None, as_json: bool
) -> None:
    """Show photos on the rig's monitor, and store what its cameras see.

    Ctrl-C stops the run, and the same command resumes it.
    """
    from unlens_host.collection import run
    from unlens_host.plan import load_plan
    from unlens_host.rig import assemble
    from unlens_host.terminal import run_in_terminal

    with assemble(load_plan(plan_file).with_photos(photos, count)) as assembled:
        result = run_in_terminal(
            "Collecting",
            lambda job: run.collect(assembled, output, job),
            "Stopped. The same command resumes.",
        )
    if as_json:
        print_json(result)
        return
    click.echo(
        f"{output} has {result['samples']:,} samples: {result['collected']:,} new, "
        f"with {result['retakes']:,} retakes and {len(result['skipped']):,} skipped."
    )
