"""Real OpenSSH servers on loopback, small devices and tiny models. The benchmarks use them too."""

import getpass
import io
import os
import shutil
import socket
import subprocess
import sys
import time
import zipfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
from onnx import TensorProto, helper

from tests.conftest import need_program
from tests.core.conftest import caustic_psf, scene_on_black
from tests.device.rigs import until
from unlens.bundle import Bundle, Manifest, Model
from unlens.bundle.manifest import NetworkSpec, WienerSpec
from unlens.frame import Frame
from unlens.imaging.forward import simulate
from unlens.imaging.write import encode_npy
from unlens_device.appliance import Appliance
from unlens_device.cameras.base import Camera, Exposure, SensorMode
from unlens_device.equipment import Given
from unlens_device.models.keys import KeyRing, fingerprint
from unlens_host.fleet.roster import Device, Roster

SHAPE = 60, 96
PSF = caustic_psf(SHAPE)
UNLENS = str(Path(sys.executable).with_name("unlens"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def new_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


def user_environment(home):
    """A user with nothing configured, in place of whoever runs the tests."""
    (home / ".ssh").mkdir(parents=True, exist_ok=True)
    folders = {"XDG_CONFIG_HOME": home / ".config", "XDG_DATA_HOME": home / ".local/share"}
    return {"HOME": str(home), "SSH_AUTH_SOCK": ""} | {k: str(v) for k, v in folders.items()}


class Sshd:
    """Logs the present account in, with `home` for its home and nothing of its real one."""

    def __init__(self, home, port=None, extra=""):
        self.home, self.port = home, port or free_port()
        self.host, self.keys = f"127.0.0.1:{self.port}", home / ".ssh" / "authorized_keys"
        self._folder = home.with_name(f"{home.name}-sshd-{time.monotonic_ns()}")
        self._folder.mkdir(parents=True)
        self.keys.parent.mkdir(parents=True, exist_ok=True)
        self.host_key_file = self._folder / "host.pub"
        self.host_key = " ".join(new_key(self._folder / "host").split()[:2])
        self.fingerprint = fingerprint(self.host_key)
        (self._folder / "config").write_text(
            f"ListenAddress {self.host}\nHostKey {self._folder}/host\nPidFile none\n"
            f"AuthorizedKeysFile {self.keys}\nStrictModes no\nPermitUserRC no\nMaxStartups 100\n"
            "PasswordAuthentication no\nKbdInteractiveAuthentication no\n"
            "Subsystem sftp internal-sftp\n"
            f"SetEnv HOME={home} PATH={Path(UNLENS).parent}:/usr/bin:/bin "
            f"UNLENS_CACHE={self._folder}\n{extra}"
        )

    def __enter__(self):
        program = shutil.which("sshd", path="/usr/sbin") or need_program("sshd")
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        log = self._folder / "log"
        self.process = subprocess.Popen([program, "-D", "-f", self._folder / "config", "-E", log])
        until(lambda: log.exists() and "listening" in log.read_text())
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def pair(self, state, roster=None):
        """The result of `unlens pair`, without the conversation."""
        roster = roster or Roster()
        KeyRing(self.home, state).trust(roster.named_public_key())
        roster.add(self.host, Device(user=getpass.getuser(), host_key=self.host_key))
        return self


def dim_capture():
    measurement = simulate(scene_on_black(SHAPE, seed=3), PSF)
    return np.rint(measurement / measurement.max() * 0.35 * 65535).clip(0).astype(np.uint16)


class StillCamera(Camera):
    """Sees whatever is put in `pixels`."""

    mode = SensorMode(sensor="still", height=SHAPE[0], width=SHAPE[1], bit_depth=16, bayer=None)
    exposure_range_us, max_gain = (1000, 1000), 1.0

    def __init__(self, fps):
        self.pixels, self._fps = dim_capture(), fps

    def configure(self, wanted):
        return Exposure(exposure_us=1000)

    def read(self, timeout_s):
        time.sleep(1 / self._fps)
        return Frame(self.pixels, 16, exposure_us=1000, monotonic_ns=time.monotonic_ns())

    capture = read

    def close(self):
        pass


def start_device(running: ExitStack, state, fps=10, calibrated=True):
    """A device in this process, which shows `wiener` until it is given a model."""
    state.mkdir(parents=True, exist_ok=True)
    np.save(psf := state / "psf.npy", PSF)
    if not (state / "settings.yaml").exists():
        (state / "settings.yaml").write_text("method: wiener")
    with mock.patch("unlens_device.equipment.open_camera", return_value=StillCamera(fps)):
        device = running.enter_context(Appliance(state, Given("pi", (psf,) * calibrated)))
        until(lambda: (device.live.pictures if calibrated else device.live.raw).number)
    return device


def showing(device):
    """The name of what makes the next pictures."""
    after = device.live.pictures.number + 1
    developer = until(lambda: device.live.pictures.wait(after, 1))[1].developer
    learned = developer.recipe.method == "learned"
    return developer.optics.model.manifest.name if learned else developer.recipe.method


def _graph(nan_above, opset):
    """Passes its picture on, unless the measurement's peak is above a level."""
    nodes = [
        helper.make_node("ReduceMax", ["measurement"], ["peak"]),
        helper.make_node("Sub", ["level", "peak"], ["room"]),
        helper.make_node("Sqrt", ["room"], ["root"]),
        helper.make_node("Sub", ["root", "root"], ["zero"]),
        helper.make_node("Add", ["inverted", "zero"], ["picture"]),
    ]
    *inputs, output = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 3, "height", "width"])
        for name in ("measurement", "inverted", "picture")
    )
    level = helper.make_tensor("level", TensorProto.FLOAT, [], [nan_above])
    graph = helper.make_graph(nodes, "tiny", inputs, [output], [level])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", opset)])
    return model.SerializeToString()


@cache
def tiny_model(name, *, shape=SHAPE, mask=0, nan_above=9.0, opset=17, ballast=0):
    """A bundle's bytes. Its sample has a peak of 0.2, and `dim_capture` one of 0.35."""
    stages = (
        WienerSpec(input="measurement", output="inverted"),
        NetworkSpec(inputs=("measurement", "inverted"), outputs=("picture",), file="tiny.onnx"),
    )
    manifest = Manifest(name=name, shape=shape, working_shape=shape, stages=stages)
    files = {"psf.npy": encode_npy(caustic_psf(shape, mask)), "tiny.onnx": _graph(9.0, 17)}
    files |= Model(Bundle.pack(manifest, files)).sample_files()
    files |= {
        "tiny.onnx": _graph(nan_above, opset),
        "ballast": np.random.default_rng(0).bytes(ballast),
    }
    bundle = Bundle.pack(manifest, files)
    return _zipped({"manifest.json": bundle.manifest.model_dump_json(), **files})


def _zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return file.getvalue()


def _with_member(bundle, name, claimed_bytes=None):
    with zipfile.ZipFile(file := io.BytesIO(bundle), "a") as archive:
        archive.writestr(name, b"x")
        archive.getinfo(name).file_size = claimed_bytes or 1
    return file.getvalue()


BAD_BUNDLES = {
    "truncated bundle": (lambda name: tiny_model(name)[:-200], "not a bundle, or it is damaged"),
    "wrong sensor": (lambda name: tiny_model(name, shape=(64, 64)), "for another sensor"),
    "wrong mask": (lambda name: tiny_model(name, mask=1), "for another mask"),
    "opset too new": (lambda name: tiny_model(name, opset=99), "opset is too new"),
    "NaN output": (lambda name: tiny_model(name, nan_above=0.0), "NaN"),
    "NaN on real frames": (lambda name: tiny_model(name, nan_above=0.32), "NaN"),
    "zip with ..": (lambda name: _with_member(tiny_model(name), "../../evil"), "unsafe name"),
    "huge member": (lambda name: _with_member(tiny_model(name), "huge", 1 << 40), "too large"),
}
"""How to make each, and the words that must name its fault."""
