"""`unlens model`."""

import os
import sys
from pathlib import Path
from typing import Any

import click
from platformdirs import user_data_path

from unlens.commands.options import FOLDER, json_option, print_json
from unlens.errors import InputError, naming
from unlens.files import read_at_most
from unlens_device.install.service import STATE
from unlens_device.models.wire import MOST_BUNDLE_BYTES

state_option = click.option(
    "--state",
    type=FOLDER,
    default=lambda: STATE if STATE.exists() else user_data_path("unlens"),
    help="The device's state folder. By default the installed service's, or else your own.",
)
force_option = click.option(
    "--force", is_flag=True, help="Even if it is slow, or does not match the calibration."
)
to_option = click.option("--to", metavar="ID", help="Any kept model, in place of the one before.")


def bundle_bytes(name: str) -> bytes:
    from unlens.bundle.archive import find_bundle

    with naming(name):
        return read_at_most(find_bundle(name), MOST_BUNDLE_BYTES)


def describe_switch(result: dict[str, Any]) -> str:
    tense = "Running" if result["live"] else "From its next start, unlens runs"
    if (entry := result["model"]) is None:
        return f"{tense} without an installed model."
    return f"{tense} {entry['name']} ({entry['id']}), at {entry['frame_ms']:g} ms a frame."


def _become_owner(state: Path) -> None:
    """Under sudo, or the service could not replace the files written here."""
    if sys.platform != "win32" and state.exists():
        owner = state.stat()
        if os.geteuid() == 0 and owner.st_uid != 0:
            os.setgroups([])
            os.setgid(owner.st_gid)
            os.setuid(owner.st_uid)
        elif not os.access(state, os.W_OK):
            raise InputError(
                f"{state} belongs to another account.",
                hint="Use sudo, or the device's Models page.",
            )


@click.group()
def model() -> None:
    """Manage the models of the device that this runs on. The camera may be running."""


@model.command()
@click.argument("bundle", metavar="MODEL")
@force_option
@state_option
@json_option
def install(bundle: str, force: bool, state: Path, as_json: bool) -> None:
    """Check MODEL, and switch to it."""
    from unlens_device.models.gate import install_locally

    data = bundle_bytes(bundle)
    _become_owner(state)
    with naming(bundle):
        result = install_locally(state, data, force)
    print_json(result) if as_json else click.echo(describe_switch(result))


@model.command("list")
@state_option
@json_option
def list_models(state: Path, as_json: bool) -> None:
    """List the kept models, and mark the active one."""
    from unlens_device.models.store import ModelStore

    _become_owner(state)
    rows = ModelStore(state).read().listing()
    if as_json:
        print_json(rows)
        return
    for row in rows:
        line = "{id}  {added:.10}  {frame_ms:6g} ms  {name}  {failure}".format(**row)
        click.echo(("* " if row["active"] else "  ") + line.rstrip())
    if not rows:
        click.echo("No model is installed.")


@model.command()
@to_option
@state_option
@json_option
def rollback(to: str | None, state: Path, as_json: bool) -> None:
    """Go back to the model before."""
    from unlens_device.models import intake

    _become_owner(state)
    result = intake.rollback(state, to)
    print_json(result) if as_json else click.echo(describe_switch(result))


@model.command(hidden=True)
@state_option
def trust(state: Path) -> None:
    """For `unlens pair`: let the public key on standard input manage models, as this account."""
    from unlens_device.models.keys import KeyRing

    if state.exists() and not os.access(state, os.W_OK):
        raise InputError(f"{state} belongs to another account.")
    KeyRing(Path.home(), state).trust(sys.stdin.readline())
