"""`unlens demo` and `unlens serve`."""

import ctypes
import logging
import os
import platform
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click
from platformdirs import user_data_path

from unlens.commands.options import (
    FILE,
    FOLDER,
    PATH,
    json_option,
    model_option,
    pixel_options,
    print_json,
)
from unlens.errors import InputError, UnlensError

if TYPE_CHECKING:
    from unlens.imaging.pixels import PixelSettings

CommandT = TypeVar("CommandT", bound=Callable[..., None])

_MALLOC_SETTINGS = {
    -8: 1,  # M_ARENA_MAX: or each of the server's threads keeps a heap, and none of them shrinks
    -3: 4 << 20,  # M_MMAP_THRESHOLD: a still's large arrays go back to the system at once
    -1: 16 << 20,  # M_TRIM_THRESHOLD: a live frame's small ones do not
}
DEFAULT_PORT = 8000
PORT = click.IntRange(0, 65535)


def server_options(command: CommandT) -> CommandT:
    """Add --state, --host and --port."""
    state = click.option(
        "--state",
        type=FOLDER,
        default=lambda: user_data_path("unlens"),
        help="Where settings, accounts and results are kept.",
    )
    host = click.option(
        "--host",
        default="127.0.0.1",
        show_default=True,
        help="The address to listen on. 0.0.0.0 opens it to the network, with TLS.",
    )
    port = click.option("--port", type=PORT, default=DEFAULT_PORT, show_default=True)
    return state(host(port(command)))


def _camera_spec(context: click.Context, option: click.Parameter, spec: str | None) -> str | None:
    from unlens_device.cameras import split_spec

    try:
        return spec and ":".join(split_spec(spec)).removesuffix(":")
    except InputError as error:
        raise click.BadParameter(str(error)) from error


def _prepare_to_serve() -> None:
    if platform.libc_ver()[0] == "glibc":
        for setting in _MALLOC_SETTINGS.items():
            ctypes.CDLL(None).mallopt(*setting)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("unlens_device").setLevel(logging.INFO)


@click.command()
@click.option(
    "--camera",
    metavar="SPEC",
    callback=_camera_spec,
    help="pi, basler[:SERIAL], sim or replay:DIR. By default, the one chosen in the browser.",
)
@click.option(
    "--psf",
    "psfs",
    type=PATH,
    multiple=True,
    help="The camera's picture of a point source. Several in order of distance, or a folder of "
    "them, give a focus slider.",
)
@model_option
@click.option("--still-model", metavar="MODEL", help="A slower, better model for stills.")
@server_options
@click.option("--kiosk", is_flag=True, help="Booth mode: anyone on the network may watch.")
@click.option("--allow-host", metavar="NAME", multiple=True, help="Another name for this device.")
@pixel_options
def serve(
    camera: str | None,
    psfs: tuple[Path, ...],
    model: str | None,
    still_model: str | None,
    state: Path,
    host: str,
    port: int,
    kiosk: bool,
    allow_host: tuple[str, ...],
    pixels: "PixelSettings",
) -> None:
    """Run the camera and its web pages.

    The options for reading pixels describe the files of a replay.
    """
    from unlens.imaging.folders import list_images
    from unlens_device.appliance import Appliance
    from unlens_device.equipment import Given
    from unlens_device.install import watchdog
    from unlens_device.web.app import create_app
    from unlens_device.web.server import run_server

    if pixels.downsample:
        raise click.UsageError("The live view chooses its own size: leave out --downsample.")
    _prepare_to_serve()
    given = Given(camera, tuple(list_images(psfs)), model, pixels, still_model)
    with Appliance(state, given, kiosk=kiosk) as appliance:
        app = create_app(appliance, host=host, allowed_hosts=allow_host)
        if problem := appliance.warm_up():
            # At a terminal a wrong option ends the command. A service waits; its page says why.
            named = psfs or model or still_model
            blames_option = (
                camera if appliance.worker.error else named and isinstance(problem, InputError)
            )
            if blames_option and "WATCHDOG_USEC" not in os.environ:
                raise problem
            click.echo(str(problem), err=True)
        run_server(app, host, port, when_ready=watchdog.ready)


@click.command()
@click.option("--port", type=PORT, help=f"By default {DEFAULT_PORT}, or else any free one.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option(
    "--check",
    type=FILE,
    metavar="[PNG]",
    is_flag=False,
    flag_value="unlens-check.png",
    help="Score this installation, save its pictures beside the expected ones, and end.",
)
@json_option
def demo(port: int | None, no_browser: bool, check: Path | None, as_json: bool) -> None:
    """Watch a simulated lensless camera, live. It needs no hardware, files or sign-in."""
    if check:
        _check_installation(check, as_json)
        return
    if as_json:
        raise click.UsageError("--json goes with --check.")
    from unlens_device.appliance import Appliance
    from unlens_device.equipment import Given
    from unlens_device.web.app import create_app
    from unlens_device.web.server import run_server

    _prepare_to_serve()
    # Every demo starts afresh, but its shots are kept.
    gallery = user_data_path("unlens") / "demo-gallery"
    with (
        tempfile.TemporaryDirectory(prefix="unlens-demo-") as state,
        Appliance(Path(state), Given("sim"), gallery=gallery) as appliance,
    ):
        app = create_app(appliance, sign_in=False)
        if problem := appliance.warm_up():
            raise problem
        port = _default_port_if_free() if port is None else port
        run_server(app, "127.0.0.1", port, open_browser=not no_browser)


def _default_port_if_free() -> int:
    try:
        socket.create_server(("127.0.0.1", DEFAULT_PORT)).close()
    except OSError:
        return 0
    return DEFAULT_PORT


def _check_installation(sheet: Path, as_json: bool) -> None:
    from unlens.files import write_atomically
    from unlens.imaging.sheet import contact_sheet
    from unlens.imaging.write import encode_png
    from unlens_device.simulation.check import EXPECTED_DB, run_trials

    trials, expected = run_trials(), f"at least {EXPECTED_DB:g} dB"
    rows = [(trial.raw, trial.picture, trial.expected) for trial in trials]
    titles = [("Sensor", f"Yours: {t.score_db:.1f} dB", f"Expected: {expected}") for t in trials]
    write_atomically(sheet, encode_png(contact_sheet(rows, titles)), durable=False)
    passed = all(trial.score_db >= EXPECTED_DB for trial in trials)
    if as_json:
        scores = {trial.name: round(trial.score_db, 2) for trial in trials}
        print_json({"passed": passed, "psnr": scores, "expected": EXPECTED_DB, "picture": sheet})
    else:
        for trial in trials:
            click.echo(f"{trial.name:10}{trial.score_db:5.1f} dB   expected {expected}")
        click.echo(f"{'All is well. ' * passed}Your pictures and the expected ones are in {sheet}.")
    if not passed:
        raise UnlensError("The pictures are worse than they should be.", "Run `unlens doctor`.")
