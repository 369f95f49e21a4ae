"""`unlens card`, and the script that it leaves for the Pi. benchmarks/install boots such a card."""

import json
import os
import subprocess
import zipfile
from pathlib import Path

import pytest

from tests.hardware.benches import fake_program
from unlens_device.install.wheel import own_source

REPOSITORY = Path(__file__).parents[2]
STOCK = "console=tty1 root=PARTUUID=8acef004-02 rootwait cfg80211.ieee80211_regdom=GB"
IMAGER_RUN = (
    " systemd.run=/boot/firstrun.sh systemd.run_success_action=reboot"
    " systemd.unit=kernel-command-line.target"
)
WHEEL = "unlens-1.0-py3-none-any.whl"


@pytest.fixture
def boot(tmp_path):
    boot = tmp_path / "bootfs"
    boot.mkdir()
    for name in ("config.txt", "kernel8.img", "initramfs8"):
        (boot / name).touch()
    (boot / "cmdline.txt").write_text(STOCK + "\n")
    (boot / "user-data").write_text("#cloud-config\n#hostname: raspberrypi\n")
    return boot


@pytest.fixture
def card(boot, tmp_path, unlens_cli, monkeypatch):
    """Runs the command, for a copy of unlens that was installed from a wheel."""
    with zipfile.ZipFile(tmp_path / WHEEL, "w") as wheel:
        for path in [REPOSITORY / "install.sh", *REPOSITORY.glob("systemd/*")]:
            wheel.write(path, f"unlens-1.0.data/data/share/unlens/{path.relative_to(REPOSITORY)}")
    monkeypatch.setattr("unlens_device.install.cli.own_source", lambda: str(tmp_path / WHEEL))
    return lambda *options: unlens_cli("card", boot, *options)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def options_on(boot):
    return (boot / "unlens/options").read_text().splitlines()


def test_a_fresh_card_gets_the_installer_and_the_user_gets_its_code(card, boot):
    printed = card().stdout
    code = (boot / "unlens/setup-code").read_text()
    for text in printed, (boot / "unlens/README.txt").read_text():
        assert code in text and "http://unlens.local" in text and "network cable" in text
    assert options_on(boot) == [
        "--name=unlens",
        f"/boot/firmware/unlens/{WHEEL}",
        "--code-file=/boot/firmware/unlens/setup-code",
    ]
    assert (boot / "unlens/install.sh").read_bytes() == (REPOSITORY / "install.sh").read_bytes()


@pytest.mark.parametrize(
    "settings",
    [
        {"firstrun.sh": "imager_custom set_hostname Booth-1\nimager_custom set_wlan 'home' 'x'"},
        {"user-data": "#cloud-config\r\nhostname: 'booth-1'\r\n", "network-config": "  wifis:\n"},
    ],
    ids=["bookworm", "trixie"],
)
def test_imagers_settings_are_used_and_left_as_they_are(card, boot, settings):
    for name, text in settings.items():
        (boot / name).write_bytes(text.encode())
    printed = card().stdout
    assert "http://booth-1.local" in printed and "cable" not in printed
    assert not any(option.startswith("--name") for option in options_on(boot))
    assert all((boot / name).read_bytes() == text.encode() for name, text in settings.items())


@pytest.mark.parametrize("saved", ["{}", "{}\n", "\ufeff{}\r\n\r\n", "{}" + IMAGER_RUN + "\n"])
def test_the_first_boot_takes_its_hook_out_again(card, boot, tmp_path, monkeypatch, saved):
    cmdline = boot / "cmdline.txt"
    cmdline.write_bytes(saved.format(STOCK).encode())
    card()
    hooked = cmdline.read_text()
    card()
    assert cmdline.read_text() == hooked and hooked.startswith(STOCK) and hooked.count("\n") == 1
    assert hooked.count("systemd.unit=") == hooked.count("first-boot.sh") == 1

    for program in "systemctl", "install", "sync":
        fake_program(tmp_path, monkeypatch, program, f'echo {program} "$@"')
    ran = subprocess.check_output(["bash", boot / "unlens/first-boot.sh"], text=True)
    assert cmdline.read_text() == STOCK + "\n"
    assert "enable unlens-first-boot" in ran
    assert ("systemctl start" in ran) == (IMAGER_RUN not in saved)  # Imager's run reboots first


def test_a_password_reaches_the_installer_as_typed_and_a_failure_keeps_the_card_ready(card, boot):
    password = '--it\'s $(a) "b" = *'
    facts = json.loads(card("--hotspot-password", password, "--screen", "--json").stdout)
    assert facts["hotspot_password"] == password
    (boot / "unlens/install.sh").write_text('printf "%s\\n" "$@"; exit 1')
    script = ["bash", boot / "unlens/first-boot.sh", "install"]
    assert subprocess.run(script, capture_output=True).returncode == 1
    assert (boot / "unlens/install.log").read_text().splitlines() == options_on(boot)
    assert f"--hotspot-password={password}" in options_on(boot)


def test_a_second_run_before_any_boot_keeps_what_it_does_not_name(card, boot):
    card("--name", "booth", "--hotspot", "--screen")
    first = set(options_on(boot))
    facts = json.loads(card("--push", "--no-screen", "--json").stdout)
    assert set(options_on(boot)) == first - {"--screen"} | {"--push", "--no-screen"}
    assert facts["address"] == "http://booth.local"
    assert f"--hotspot-password={facts['hotspot_password']}" in first


def test_a_card_in_use_changes_only_what_is_asked(card, boot):
    def start_the_pi():
        (boot / "unlens/installed").touch()
        for name in "options", "setup-code", WHEEL:
            (boot / "unlens" / name).unlink(missing_ok=True)

    card()
    start_the_pi()
    assert card().exit_code == 2
    assert json.loads(card("--upgrade", "--json").stdout)["setup_code"] is None
    assert options_on(boot) == [f"/boot/firmware/unlens/{WHEEL}"]
    assert not (boot / "unlens/setup-code").exists()
    start_the_pi()
    assert "setup code" in card("--new-code", "--no-screen").stdout
    assert options_on(boot) == ["--no-screen", "--code-file=/boot/firmware/unlens/setup-code"]
    assert not (boot / "unlens" / WHEEL).exists()


@pytest.mark.parametrize(
    ("spoil", "options", "status", "words"),
    [
        (lambda boot: (boot / "cmdline.txt").unlink(), [], 1, "bootfs"),
        (lambda boot: (boot / "cmdline.txt").write_text(STOCK, "utf-16"), [], 1, "no root="),
        (lambda boot: (boot / "kernel7l.img").touch(), [], 1, "32-bit"),
        (lambda boot: (boot / "initramfs8").unlink(), [], 1, "older than Bookworm"),
        (lambda boot: os.truncate(boot.parent / WHEEL, 999), [], 1, "not a whole wheel"),
        (None, ["--source", "unlens"], 1, "not a checkout"),
        (None, ["--name", "my pi"], 2, "letters, digits"),
        (None, ["--hotspot-password", "long enough\n--purge"], 2, "8 to 63"),
    ],
)
def test_a_refusal_leaves_the_card_untouched(card, boot, spoil, options, status, words):
    if spoil:
        spoil(boot)
    before = contents(boot)
    result = card(*options)
    assert result.exit_code == status and words in result.stderr
    assert contents(boot) == before


def test_the_default_source_is_where_unlens_was_installed_from():
    assert (Path(own_source()) / "install.sh").is_file()
