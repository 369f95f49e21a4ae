"""`unlens doctor`."""

from contextlib import suppress
from pathlib import Path

import click
import platformdirs

from unlens.commands.options import FOLDER, json_option, model_option, print_json
from unlens.errors import UnlensError
from unlens_device.doctor import Check, run_checks
from unlens_device.doctor.linearity import check_linearity
from unlens_device.install import service
from unlens_device.models.store import ModelStore

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


@click.command()
@click.option("--state", type=FOLDER, help="The folder of settings and shots to check.")
@model_option
@click.option(
    "--linearity", is_flag=True, help="Also sweep each camera's exposure, under steady light."
)
@json_option
def doctor(state: Path | None, model: str | None, linearity: bool, as_json: bool) -> None:
    """Find what is wrong with this installation, and say how to fix it.

    Exits with 1 if there is a problem. Warnings do not count.
    """
    installed = service.unit_properties()
    state = state or (service.STATE if installed else platformdirs.user_data_path("unlens"))
    with suppress(UnlensError, PermissionError):  # the service's folder is closed to other accounts
        model = model or ModelStore(state).active_file()
    checks = run_checks(state, model=model) + (check_linearity() if linearity else [])
    if as_json:
        print_json([check.model_dump() for check in checks])
    else:
        _print(checks)
    if problems := sum(check.status == "problem" for check in checks):
        raise click.ClickException(f"{problems} of {len(checks)} checks found a problem.")


def _print(checks: list[Check]) -> None:
    """Lines are never wrapped, so that a command can be copied whole."""
    width = max(len(check.name) for check in checks)
    for check in checks:
        status = click.style(f"{check.status:8}", fg=_COLOURS[check.status], bold=True)
        click.echo(f"{status} {check.name:{width}}  {check.finding}")
        if check.fix:
            click.secho(f"{'':8} {'':{width}}  {check.fix}", bold=True)
