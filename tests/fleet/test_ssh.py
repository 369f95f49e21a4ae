"""Pairing, pushing and pulling, against real OpenSSH."""

import getpass
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from platformdirs import user_config_path

import unlens
from tests.conftest import missing_rig, need_program
from tests.device.rigs import until
from tests.fleet.rigs import PSF, Sshd, free_port, new_key, showing, start_device, tiny_model
from unlens.cli import main
from unlens.errors import UnlensError
from unlens_device.models.fit import psf_likeness
from unlens_device.models.keys import KeyRing
from unlens_host.fleet.address import resolve
from unlens_host.fleet.link import Link
from unlens_host.fleet.roster import Device, Roster

ME = getpass.getuser()


def states(result):
    return [row["state"] for row in json.loads(result.stdout)]


def test_a_code_pairs_once_and_only_with_the_right_fingerprint(sshd, device, unlens_cli):
    def pair(code, fingerprint=sshd.fingerprint):
        return unlens_cli("pair", f"{ME}@{sshd.host}", "--code", code, "--fingerprint", fingerprint)

    ring = KeyRing(device.state, device.state)
    code = ring.invite()
    assert "not the one you gave" in pair(code, "SHA256:other").output
    assert "code is wrong" in pair("AAAA-BBBB-CCCC").output
    assert not ring.paired()
    assert pair(code.lower().replace("-", " ")).exit_code == 0
    assert "code is wrong" in pair(code).output

    (listed,) = json.loads(unlens_cli("devices", "--paired", "--json").output)
    assert (listed["host"], listed["health"], listed["model"]) == (sshd.host, "ok", "wiener")
    assert listed["version"] and listed["camera"].startswith("still") and listed["fps"] > 0

    ring.revoke(ring.paired()[0]["fingerprint"])
    assert "does not let this computer in" in unlens_cli("devices", "--paired").output
    assert unlens_cli("pair", "--forget", sshd.host).exit_code == 0
    assert "No device" in unlens_cli("devices", "--paired").output


def test_an_old_code_is_refused(sshd, device, unlens_cli, monkeypatch):
    monkeypatch.setattr("unlens_device.models.keys.CODE_LIFETIME_S", -5)
    code = KeyRing(device.state, device.state).invite()
    words = "--code", code, "--fingerprint", sshd.fingerprint
    assert "too old" in unlens_cli("pair", f"{ME}@{sshd.host}", *words).output


def test_pairing_by_login_follows_the_users_config_and_agent(sshd, device, home, monkeypatch):
    own_line = new_key(home / "in-agent")
    sshd.keys.write_text(own_line)
    (home / ".ssh/config").write_text("Include more/*\nHost *\n  Port 1\n")
    (home / ".ssh/more").mkdir()
    (home / ".ssh/more/lab").write_text(f"Host bench\n HostName 127.0.0.1\n Port {sshd.port}\n")
    monkeypatch.setenv(
        "SSH_AUTH_SOCK", f"/tmp/unlens-agent-{os.getpid()}"
    )  # a socket's path is short
    command = [need_program("ssh-agent"), "-D", "-a", os.environ["SSH_AUTH_SOCK"]]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as agent:
        try:
            agent.stdout.readline()
            subprocess.run(["ssh-add", "-q", home / "in-agent"], check=True)
            words = ["pair", "bench", "--state", str(device.state)]
            refused = CliRunner().invoke(main, words, input="n\n")
            assert sshd.fingerprint in refused.output and sshd.keys.read_text() == own_line
            assert "Paired" in CliRunner().invoke(main, words, input="y\n").output
        finally:
            agent.terminate()
    assert sshd.keys.read_text().startswith(own_line)
    with Link.to("bench", Roster()) as link:
        assert link.ask({"do": "status"})["model"] == "wiener"


def test_a_jump_host_in_the_config_is_used(sshd, host, home, running, tmp_path):
    jump = running.enter_context(Sshd(tmp_path / "jump"))
    jump.keys.write_text(new_key(home / "key"))
    (home / "known").write_text(f"[127.0.0.1]:{jump.port} {jump.host_key}\n")
    (home / ".ssh/config").write_text(
        f"Host jump\n HostName 127.0.0.1\n Port {jump.port}\n IdentityFile {home}/key\n"
        f" UserKnownHostsFile {home}/known\nHost 127.0.0.1\n ProxyJump jump\n"
    )
    with Link.to(host, Roster()) as link:
        assert link.ask({"do": "status"})["model"] == "wiener"
    jump.__exit__()
    with pytest.raises(UnlensError, match="Cannot reach"):
        Link.to(host, Roster())


def test_the_paired_key_can_do_nothing_else(sshd, host, home, tmp_path):
    (home / "known").write_text(f"[127.0.0.1]:{sshd.port} {sshd.host_key}\n")
    key = user_config_path("unlens") / "push-key"
    ssh = [
        "ssh",
        "-F",
        "none",
        "-i",
        key,
        "-o",
        f"UserKnownHostsFile={home}/known",
        "-p",
        str(sshd.port),
    ]

    def run(*words, say=""):
        return subprocess.run(
            [*ssh, *words], input=say, capture_output=True, text=True, timeout=120
        )

    assert "only manage models" in run("127.0.0.1", f"touch {tmp_path}/made", say="ls\n").stdout
    assert "only manage models" in run("-s", "127.0.0.1", "sftp", say="ls\n").stdout
    assert "prohibited" in run("-W", sshd.host, "127.0.0.1").stderr
    assert not (tmp_path / "made").exists()
    another = {"do": "enrol", "code": "none", "key": new_key(home / "another")}
    with Link.to(host, Roster()) as link, pytest.raises(UnlensError, match="code is wrong"):
        link.ask(another)


def test_the_installed_account_is_held_to_the_gate_whatever_its_keys_say(tmp_path):
    settings = (Path(__file__).parents[2] / "systemd/sshd.conf").read_text()
    with Sshd(tmp_path / "home", extra=settings) as sshd:
        config = sshd.host_key_file.with_name("config")
        command = [sshd.process.args[0], "-T", "-f", config, "-C"]
        ours, other = (
            subprocess.check_output([*command, f"user={user},host=x,addr=127.0.0.1"], text=True)
            for user in ("unlens", "pi")
        )
    assert "unlens_device.models.gate /var/lib/unlens" in ours and "disableforwarding yes" in ours
    assert "forcecommand none" in other


def test_unknown_and_changed_host_keys_are_refused(device, home, unlens_cli, model_file):
    model = model_file("model")
    with Sshd(device.state) as first:
        assert "not paired" in unlens_cli("push", model, first.host).output
        first.pair(device.state)
    with Sshd(device.state, first.port) as second:
        result = unlens_cli("push", model, first.host)
        assert result.exit_code == 1 and "host key has changed" in result.output
        (home / ".ssh/known_hosts").write_text(f"junk\n[127.0.0.1]:{first.port} {first.host_key}\n")
        result = unlens_cli("pair", first.host, "--fingerprint", second.fingerprint)
        assert "differs from the one in your known_hosts" in result.output
    assert showing(device) == "wiener"


def test_a_fleet_is_tried_one_first_and_each_is_reported(
    device, host, running, tmp_path, unlens_cli, model_file
):
    other = start_device(running, tmp_path / "other")
    other_host = running.enter_context(Sshd(other.state)).pair(other.state).host
    Roster().add(off := f"127.0.0.1:{free_port()}", Device(user=ME, host_key="x"))
    hosts = off, host, other_host

    result = unlens_cli("push", model_file("bad", mask=1), *hosts, "--json")
    assert states(result) == ["unreachable", "failed", "skipped"]
    result = unlens_cli("push", model_file("good"), *hosts, host, "--json")
    assert states(result) == ["unreachable", "done", "done"] and result.exit_code == 1
    assert showing(device) == showing(other) == "good"
    result = unlens_cli("rollback", other_host)
    assert result.exit_code == 0 and "without an installed model" in result.output
    until(lambda: showing(other) == "any-psf")
    assert showing(device) == "good"


def test_a_silent_device_ends_at_the_time_out(unlens_cli, model_file):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        Roster().add(host := f"127.0.0.1:{silent.getsockname()[1]}", Device(user=ME, host_key="x"))
        result = unlens_cli("push", model_file("model"), host, "--timeout", 0.3)
    assert "unreachable  It had not finished after 0.3 s" in result.output


def test_a_second_push_is_turned_away_and_a_cut_link_frees_the_turn(device, host):
    def interfere(done, total):
        with Link.to(host, Roster()) as second, pytest.raises(UnlensError, match="Another model"):
            second.install(tiny_model("second"))
        first.close()

    with Link.to(host, Roster()) as first, pytest.raises(UnlensError, match="connection broke"):
        first.install(tiny_model("first", ballast=500_000), progress=interfere)
    assert showing(device) == "wiener"

    def pushed():
        with Link.to(host, Roster()) as link:
            try:
                return link.install(tiny_model("third"))
            except UnlensError as error:
                assert "Another model" in error.message

    until(pushed)
    assert showing(device) == "third"


def test_a_pull_brings_what_training_needs_and_respects_a_booths_promise(
    device, host, tmp_path, unlens_cli
):
    live = until(device.live.current)
    shot = device.gallery.add("snapshot", live.raw.frame, live.developer, live.picture)
    result = json.loads(unlens_cli("pull", host, "-o", tmp_path / "pulled", "--json").output)
    assert result["captures"] == 2
    assert psf_likeness(unlens.read_psf(result["psf"]), PSF) > 0.99
    capture = unlens.read_image(tmp_path / f"pulled/captures/{shot.id}.png")
    np.testing.assert_allclose(capture, live.raw.measurement, atol=1e-4)

    device.change_settings({"kiosk": True})
    assert unlens_cli("pull", host, "-o", tmp_path / "booth").exit_code == 0
    assert not (tmp_path / "booth/captures/live.png").exists()
    assert "holds other files" in unlens_cli("pull", host, "-o", device.state).output


@pytest.mark.parametrize("typed", ["", "-oProxyCommand=x", "a b", "a;b", "x:0", "x:99999", "$(x)"])
def test_only_a_host_name_reaches_the_ssh_config(typed):
    with pytest.raises(UnlensError, match="is not a host"):
        resolve(typed)


def test_a_config_saved_on_windows_reads_the_same_and_a_broken_one_is_named(home):
    config = home / ".ssh/config"
    config.write_bytes(b"\xef\xbb\xbfHost pi\r\n\tHostName=127.0.0.9\r\n  port 2200  \r\n")
    assert (resolve("pi").host, resolve("pi").port) == ("127.0.0.9", 2200)
    config.write_text("ConnectTimeout soon")
    with pytest.raises(UnlensError, match=r"config: .*soon"):
        resolve("pi")


ANNOUNCE_AND_LIST = """
import subprocess, sys, zeroconf
from unlens.cli import main
subprocess.run("ip link set lo up multicast on".split(), check=True)
kind = "_unlens._tcp.local."
with zeroconf.Zeroconf(interfaces=["127.0.0.1"]) as mdns:
    for name, address in ("booth", "127.0.0.2"), ("known", "127.0.0.3"):
        where = {"port": 443, "server": f"{name}.local.", "parsed_addresses": [address]}
        service = zeroconf.ServiceInfo(kind, f"unlens on {name}.{kind}", **where)
        mdns.register_service(service, cooperating_responders=True)
    from unlens_host.fleet import discovery
    listen = discovery.announced
    discovery.announced = lambda interfaces: listen(interfaces, 3)
    main(["devices", "--json"])
"""


def test_announced_devices_are_found_in_a_network_of_our_own():
    isolated = [need_program("unshare"), "--net", "--map-root-user"]
    if subprocess.run([*isolated, "true"]).returncode:
        missing_rig("this machine allows no network namespace")
    Roster().add("127.0.0.3", Device(user=ME, host_key="x"))
    rows = json.loads(subprocess.check_output([*isolated, sys.executable, "-c", ANNOUNCE_AND_LIST]))
    found = [(row["host"], row["health"]) for row in rows]
    assert found == [("127.0.0.3", "unreachable"), ("booth.local", "not paired")]
