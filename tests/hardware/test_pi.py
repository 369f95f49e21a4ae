"""The real picamera2 over the libcamera stand-in. No evidence about a real sensor."""

import gc
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.hardware.benches import PATIENCE_S, plain
from unlens.errors import CameraError
from unlens.imaging.raw import develop
from unlens_device.cameras.base import Exposure
from unlens_device.cameras.pi import PiCamera, find_cameras

# Height, width, bits and black level of the smallest deep mode that sees the whole sensor.
SENSORS = {
    "ov5647": (972, 1296, 10, 16),
    "imx219": (1232, 1640, 10, 64),
    "imx477": (1520, 2028, 12, 256),
    "imx708_wide_noir": (1296, 2304, 10, 64),
    "imx296": (1088, 1456, 10, 60),
    "imx296_mono": (1088, 1456, 10, 60),
}


@pytest.mark.parametrize("pi", [4, 5])
@pytest.mark.parametrize("sensor", SENSORS)
def test_raw_frames_decode_from_the_granted_format_stride_and_order(pi_bench, sensor, pi):
    left, right = np.float32([[0.6, 0.3, 0.1], [0.1, 0.2, 0.7]])
    pi_bench.connect(sensor, pi=pi)
    pi_bench.show(np.repeat([[left, right]], 8, axis=1))
    with PiCamera() as camera:
        frame = camera.capture(PATIENCE_S)
    assert (*frame.pixels.shape, frame.bit_depth, frame.black_level) == SENSORS[sensor]
    assert frame.pixels.max() < frame.full_scale  # the padding is all ones
    light = develop(frame, (4, 4)) * 10_000 / (frame.exposure_us * frame.gain)
    channels = [1, 1, 1] if "mono" in sensor else [0, 1, 2]
    assert light[2, 0] == pytest.approx(left[channels], abs=0.01)
    assert light[2, 3] == pytest.approx(right[channels], abs=0.01)


@pytest.mark.parametrize(("pi", "granted"), [(4, "SGRBG10_CSI2P"), (5, "GRBG_PISP_COMP1")])
def test_a_format_that_cannot_be_decoded_is_refused(pi_bench, pi, granted):
    pi_bench.connect("imx296", pi=pi, only_compressed=True)
    with pytest.raises(CameraError, match=granted):
        PiCamera()
    pi_bench.connect("imx296")
    with PiCamera() as camera:  # the refusal let go of the camera
        assert camera.mode.sensor == "imx296"


@pytest.mark.parametrize("exposure_us", [100, 10_030, 60_000, 250_000])
def test_the_first_frame_after_a_change_has_the_new_exposure(pi_bench, caplog, exposure_us):
    pi_bench.show(plain(0.01))
    with PiCamera() as camera:
        given = camera.configure(Exposure(exposure_us=exposure_us, gain=2.1))
        frame = camera.read(PATIENCE_S)
    assert (frame.exposure_us, frame.gain) == (given.exposure_us, given.gain)
    assert exposure_us - 16 <= given.exposure_us < exposure_us and given.gain == 2.0625
    expected = 0.01 * given.exposure_us / 10_000 * given.gain
    assert develop(frame, (2, 2)) == pytest.approx(expected, abs=0.002)
    assert not caplog.records  # rounding is not worth a warning


@pytest.mark.parametrize("exposure_us", [90_000, 500_000])
def test_an_exposure_cut_short_is_recorded_as_it_was_with_a_warning(pi_bench, caplog, exposure_us):
    pi_bench.connect("imx296", cut_exposure_at_us=33_000)
    with PiCamera() as camera:
        given = camera.configure(Exposure(exposure_us=exposure_us))
        assert camera.capture(PATIENCE_S).exposure_us == given.exposure_us == 32_989
    assert f"cannot do {exposure_us // 1000} ms at gain 1, and uses 32.989 ms" in caplog.text


def test_exposure_gain_and_white_balance_are_locked(pi_bench):
    pi_bench.connect("imx708_wide_noir")
    with PiCamera() as camera:
        applied = {id.name: value for id, value in camera._picam.camera.streaming.controls.items()}
        assert camera.settings == {"RawFormat": "SBGGR16", "AwbEnable": False}
    manual = 1
    assert applied["ExposureTimeMode"] == applied["AnalogueGainMode"] == manual
    assert applied["AwbEnable"] is False


def test_a_loose_ribbon_is_an_error_and_frames_resume_with_the_same_exposure(pi_bench):
    with PiCamera() as camera:
        given = camera.configure(Exposure(exposure_us=5000))
        for _ in range(5):  # more timeouts than there are buffers
            pi_bench.loosen_ribbon()
            with pytest.raises(CameraError, match=r"sent no frame.*ribbon"):
                camera.capture(0.01)
            pi_bench.reseat_ribbon()
            assert camera.capture(PATIENCE_S).exposure_us == given.exposure_us


def test_a_camera_taken_by_our_service_says_how_to_stop_it(pi_bench, service):
    hold = "from unlens_device.cameras.pi import PiCamera\nwith PiCamera(): input('open\\n')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold], text=True, **pipes) as owner:
        assert owner.stdout.readline() == "open\n"
        with pytest.raises(CameraError, match="in use by another program"):
            PiCamera()
        service(pid=owner.pid)
        with pytest.raises(CameraError, match=r"in use.*unlens\.service.*systemctl stop unlens"):
            PiCamera()
        owner.communicate("\n")


def test_trying_again_and_again_leaks_no_file_handles(pi_bench, service):
    def handles():
        gc.collect()
        return len(list(Path("/proc/self/fd").iterdir()))

    def open_twice():
        with PiCamera(), pytest.raises(CameraError, match="in use"):
            PiCamera()

    open_twice()
    before = handles()
    for _ in range(3):
        open_twice()
    assert handles() <= before


def test_modules_are_listed_by_name_and_webcams_are_not(pi_bench):
    pi_bench.connect("imx219", "imx708_wide_noir", "webcam")
    assert find_cameras() == [
        ("pi", "Raspberry Pi Camera Module 2 (imx219)"),
        ("pi:1", "Raspberry Pi Camera Module 3 (imx708_wide_noir)"),
    ]
    with PiCamera(1) as camera:
        assert camera.mode.sensor == "imx708_wide_noir"
    pi_bench.connect("webcam")
    assert find_cameras() == []
    with pytest.raises(CameraError, match="No Pi camera was found"):
        PiCamera()


def test_a_picamera2_newer_than_its_libcamera_is_a_mismatch(pi_bench, monkeypatch):
    import libcamera

    monkeypatch.delattr(libcamera.controls, "ExposureTimeMode")
    with pytest.raises(CameraError, match=r"binary mismatch.*pip uninstall picamera2"):
        PiCamera()
