"""`unlens devices`, `pair`, `push`, `rollback` and `pull`."""

import re
import shlex
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

import click

from unlens.commands.options import FOLDER, Between, Command, json_option, print_json
from unlens.errors import UnlensError, naming
from unlens_device.models.cli import bundle_bytes, force_option, to_option

if TYPE_CHECKING:
    from unlens_host.fleet.rollout import Rollout


def timeout_option(default_s: float) -> Callable[[Command], Command]:
    return click.option(
        "--timeout",
        "timeout_s",
        type=Between(0, 1e5, min_open=True),
        default=default_s,
        show_default=True,
        metavar="SECONDS",
        help="For all devices together.",
    )


def hosts_options(command: Command) -> Command:
    every = click.option("--all", "every", is_flag=True, help="Every paired device.")
    return click.argument("hosts", metavar="HOST...", nargs=-1)(every(timeout_option(300)(command)))


def _printable(text: object) -> str:
    """A device's words must not steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", "" if text is None else str(text))


def _print_table(rows: list[list[object]]) -> None:
    cells = [[_printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


@click.command()
@click.option("--paired", is_flag=True, help="Do not search the network for others.")
@click.option(
    "--interface",
    "interfaces",
    multiple=True,
    metavar="ADDRESS",
    help="Search only from this address of this computer.",
)
@timeout_option(15)
@json_option
def devices(paired: bool, interfaces: tuple[str, ...], timeout_s: float, as_json: bool) -> None:
    """List the paired devices with their health, and others that announce themselves."""
    from unlens_host.fleet.discovery import announced
    from unlens_host.fleet.roster import Roster
    from unlens_host.fleet.survey import strangers, survey

    roster = Roster()
    with ThreadPoolExecutor() as threads:
        search = None if paired else threads.submit(announced, interfaces)
        rows = survey(roster, timeout_s)
    try:
        rows += strangers(search.result() if search else {}, roster.devices())
    except UnlensError as error:
        click.echo(error, err=True)
    if as_json:
        print_json(rows)
    elif rows:
        columns = "host", "version", "camera", "model", "fps", "health", "problem"
        heading: list[object] = [*map(str.upper, columns[:-1]), ""]
        _print_table([heading, *([row[column] for column in columns] for row in rows)])
    else:
        click.echo("No device was found. Pair one by name or address: unlens pair HOST")


@click.command()
@click.argument("host")
@click.option("--code", help="The pairing code from the device's Models page.")
@click.option("--fingerprint", help="The one on that page. Without it, you are asked to compare.")
@click.option("--state", metavar="DIR", help="With your own login: the device's state folder.")
@click.option("--program", default="unlens", metavar="PATH", help="And its unlens command.")
@click.option("--forget", is_flag=True, help="Remove HOST from this computer's list.")
@json_option
def pair(
    host: str,
    code: str | None,
    fingerprint: str | None,
    state: str | None,
    program: str,
    forget: bool,
    as_json: bool,
) -> None:
    """Give this computer a key to HOST that can manage its models, and nothing else.

    An installed device shows a code for this. One that runs under your own account is paired
    through your SSH login.
    """
    from unlens_host.fleet.pairing import Introduction
    from unlens_host.fleet.roster import Roster
    from unlens_host.fleet.ssh import LoginError

    if forget:
        Roster().forget(host)
        words = f"Forgot {host}. To take this computer's key off it, use its Models page."
        print_json({"host": host, "paired": False}) if as_json else click.echo(words)
        return
    device = Introduction(host, Roster())
    if fingerprint is not None:
        device.compare(fingerprint)
    else:
        if device.has_changed:
            click.echo("Take care: its key has CHANGED since it was last paired.", err=True)
        click.echo(f"The SSH fingerprint of {host} is\n\n    {device.fingerprint}\n", err=True)
        click.confirm("Does its Models page show the same?", abort=True, err=True)
    if code is None:
        try:
            device.pair_by_login(state, program)
        except LoginError as error:
            if state:
                raise UnlensError(
                    error.message, "Check that `ssh` logs you in with a key."
                ) from error
            click.echo(f"Your own login will not do. {_printable(error.message)}", err=True)
            code = click.prompt("Pairing code from its Models page", err=True)
    if code is not None:
        device.pair_by_code(code)
    name = device.address.name
    if as_json:
        print_json({"host": name, "paired": True, "fingerprint": device.fingerprint})
    else:
        click.echo(f"Paired. Next: unlens push MODEL {name}")


@click.command()
@click.argument("model")
@hosts_options
@force_option
@json_option
def push(
    model: str, hosts: tuple[str, ...], every: bool, timeout_s: float, force: bool, as_json: bool
) -> None:
    """Send MODEL to paired devices, which check it and switch to it between two frames.

    The first device goes ahead alone. If it fails, the others are left as they are.
    """
    rollout, bundle = _rollout(hosts, every), bundle_bytes(model)
    _follow(rollout, lambda tick: rollout.push(bundle, force, timeout_s, tick), as_json)


@click.command()
@hosts_options
@to_option
@json_option
def rollback(
    hosts: tuple[str, ...], every: bool, timeout_s: float, to: str | None, as_json: bool
) -> None:
    """Take paired devices back to the model before."""
    rollout = _rollout(hosts, every)
    _follow(rollout, lambda tick: rollout.roll_back(to, timeout_s, tick), as_json)


@click.command()
@click.argument("host")
@click.option("-o", "--output", type=FOLDER, required=True, help="The folder to fill.")
@click.option(
    "--shots",
    type=click.IntRange(0, 1000),
    default=100,
    show_default=True,
    help="How many of the gallery's newest captures.",
)
@json_option
def pull(host: str, output: Path, shots: int, as_json: bool) -> None:
    """Fetch a paired device's calibration and captures, to train a model for that very camera."""
    from unlens.progress import progress_bar
    from unlens_host.fleet import pulling
    from unlens_host.fleet.link import Link
    from unlens_host.fleet.roster import Roster

    roster = Roster()
    with naming(host), Link.to(host, roster) as link, progress_bar("Pulling") as progress:
        pulled = pulling.pull(link, roster.find(host)[0], output, shots, progress)
    psf = output / pulling.PSF
    if as_json:
        print_json(pulled.model_dump(exclude={"format", "format_version"}) | {"psf": psf})
    else:
        click.echo(f"Wrote the calibration and {pulled.captures} captures to {output}.")
        click.echo(f"Next: unlens train --psf {shlex.quote(psf.as_posix())} -o mine.unlens")


def _rollout(hosts: tuple[str, ...], every: bool) -> "Rollout":
    from unlens_host.fleet.rollout import Rollout
    from unlens_host.fleet.roster import Roster

    if bool(hosts) == every:
        raise click.UsageError("Name one or more hosts, or give --all.")
    roster = Roster()
    if every and not roster.devices():
        raise UnlensError("No device is paired.", hint="Run: unlens pair HOST")
    return Rollout(hosts or sorted(roster.devices()), roster)


def _follow(rollout: "Rollout", run: Callable[[Callable[[], None]], None], as_json: bool) -> None:
    """A bar for each device while it runs, and then a line for each."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    console, errands = Console(stderr=True), rollout.errands
    name, step = (
        TextColumn(f"{{task.{f}}}", markup=False) for f in ("description", "fields[step]")
    )
    quiet = not console.is_terminal
    with Progress(name, BarColumn(), step, console=console, transient=True, disable=quiet) as bars:
        tasks = [bars.add_task(errand.host, total=1, step="") for errand in errands]

        def tick() -> None:
            for task, errand in zip(tasks, errands, strict=True):
                words = errand.step if errand.state == "waiting" else errand.state
                bars.update(task, completed=errand.sent, step=_printable(words))

        run(tick)
    if as_json:
        print_json([errand.describe() for errand in errands])
    else:
        _print_table([[errand.host, errand.state, errand.message] for errand in errands])
    if left := sum(errand.state != "done" for errand in errands):
        raise UnlensError(f"{left} of {len(errands)} did not switch.")
