"""`unlens card`."""

import re
import secrets
import tempfile
from pathlib import Path

import click

from unlens.commands.options import FOLDER, json_option, print_json
from unlens_device.install.card import ON_THE_PI, Card
from unlens_device.install.wheel import build_wheel, installer_files, own_source
from unlens_device.setup_code import new_setup_code

_DEFAULT_NAME = "unlens"


def _host_name(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    if name is not None:
        name = name.strip().lower().removesuffix(".local")
        if not re.fullmatch("[a-z0-9]([a-z0-9-]{0,30}[a-z0-9])?", name):
            raise click.BadParameter("use up to 32 letters, digits and inner dashes.")
    return name


def _wifi_password(_: click.Context, __: click.Parameter, password: str | None) -> str | None:
    if password is not None and not re.fullmatch("[ -~]{8,63}", password):
        raise click.BadParameter("use 8 to 63 ASCII characters.")
    return password


@click.command()
@click.argument("boot", type=FOLDER)
@click.option(
    "--name",
    callback=_host_name,
    help="The Pi answers at http://NAME.local. Default: the name set in Imager, or unlens.",
)
@click.option("--source", help="A checkout, wheel or URL. Default: where this unlens came from.")
@click.option("--basler", is_flag=True, help="Add the library for Basler cameras.")
@click.option("--push", is_flag=True, help="Switch SSH on, so that models can be pushed.")
@click.option("--screen/--no-screen", default=None, help="Show the booth on the HDMI screen.")
@click.option(
    "--hotspot/--no-hotspot",
    default=None,
    help="Open a Wi-Fi network wherever the Pi finds none that it knows.",
)
@click.option("--hotspot-password", callback=_wifi_password, help="Default: a random one.")
@click.option("--upgrade", is_flag=True, help="Replace the unlens on a card that is in use.")
@click.option("--new-code", is_flag=True, help="Make a setup code, for a forgotten password.")
@json_option
def card(
    boot: Path,
    name: str | None,
    source: str | None,
    basler: bool,
    push: bool,
    screen: bool | None,
    hotspot: bool | None,
    hotspot_password: str | None,
    upgrade: bool,
    new_code: bool,
    as_json: bool,
) -> None:
    """Make a freshly flashed Raspberry Pi OS card install unlens at its first boot.

    BOOT is the card's drive called bootfs. On a card that already runs unlens, only what the
    options name changes, and pictures and settings stay.
    """
    target = Card(boot)
    fresh, waiting = not target.installed, target.waiting
    name, upgrade = name or waiting.get("name"), upgrade or any(target.folder.glob("*.whl"))
    if hotspot is not False:
        hotspot_password = hotspot_password or waiting.get("hotspot-password")
    if fresh and not target.hostname:
        name = name or _DEFAULT_NAME
    if hotspot and not hotspot_password:
        hotspot_password = secrets.token_hex(5)
    code = new_setup_code() if fresh or new_code or "code-file" in waiting else None
    values = {"name": name, "hotspot-password": hotspot_password}
    options = [f"--{option}={value}" for option, value in values.items() if value]
    switches = {
        "basler": basler or None,
        "push": push or None,
        "screen": screen,
        "hotspot": hotspot,
    }
    for key, on in switches.items():
        if on is None:
            options += [f"--{earlier}" for earlier in (key, f"no-{key}") if earlier in waiting]
        else:
            options.append(f"--{key}" if on else f"--no-{key}")
    if not (options or code or upgrade or source):
        raise click.UsageError(
            "This card already runs unlens. Say what to change, as in --upgrade."
        )

    with tempfile.TemporaryDirectory() as scratch:
        wheel = build_wheel(source or own_source(), Path(scratch))
        files = installer_files(wheel)
        if fresh or upgrade or source:
            files[wheel.name] = wheel.read_bytes()
            options.append(f"{ON_THE_PI}/{wheel.name}")
    if code:
        files["setup-code"] = code.encode()
        options.append(f"--code-file={ON_THE_PI}/setup-code")
    host = name or (target.hostname if fresh else None)
    facts = {
        "address": f"http://{host}.local" if host else None,
        "setup_code": code,
        "hotspot_password": None if hotspot is False else hotspot_password,
    }
    steps = _instructions(facts, needs_cable=fresh and not target.has_wifi)
    files["README.txt"] = steps.encode()
    target.write(files, options)
    if as_json:
        print_json(facts)
    else:
        click.echo(
            f"The card is ready. These steps are also on it, in unlens/README.txt.\n\n{steps}"
        )


def _instructions(facts: dict[str, str | None], needs_cable: bool) -> str:
    code, password = facts["setup_code"], facts["hotspot_password"]
    steps = [
        "Eject the card, and put it in the Pi with the camera connected.",
        needs_cable and "Plug in a network cable: this card has no Wi-Fi settings.",
        "Switch on, and wait a few minutes. Installing needs the internet.",
        f"Open {facts['address'] or 'its page'} on a phone or computer on the same network.",
        code and f"Enter the setup code {code} and choose a password.",
        password
        and f"Away from known Wi-Fi, join the Pi's own with the password {password}"
        " and open http://10.42.0.1",
    ]
    numbered = [f"{number}. {step}\n" for number, step in enumerate(filter(None, steps), 1)]
    return "".join(numbered) + "\nIf no page comes, unlens/install.log on the card says why."
