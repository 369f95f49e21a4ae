"""pypylon against pylon's emulator. No evidence about a real sensor."""

import numpy as np
import pytest
from pypylon import pylon

from tests.hardware.benches import EMULATED_SERIAL, PATIENCE_S, plain
from unlens.errors import CameraError
from unlens_device.cameras import basler
from unlens_device.cameras.base import Exposure
from unlens_device.cameras.basler import BaslerCamera, find_cameras


def break_frames(camera, count):
    camera.nodes.ForceFailedBufferCount.Value = count
    camera.nodes.ForceFailedBuffer.Execute()


@pytest.fixture
def emulated_as_real(emulated_baslers, monkeypatch):
    monkeypatch.setattr(basler, "_USB", "BaslerCamEmu")


def test_frames_are_bit_exact_and_broken_ones_are_retaken(basler_bench):
    camera = basler_bench.camera
    shape = camera.mode.height, camera.mode.width
    counts = np.random.default_rng(0).integers(0, 4096, shape, dtype=np.uint16)
    basler_bench.play(counts)
    assert np.array_equal(camera.capture(PATIENCE_S).pixels, counts)
    break_frames(camera, 2)
    assert np.array_equal(camera.capture(PATIENCE_S).pixels, counts)
    break_frames(camera, 50)
    with pytest.raises(CameraError, match="broken frames"):
        camera.capture(PATIENCE_S)


def test_eight_bits_on_request(emulated_baslers):
    with BaslerCamera(EMULATED_SERIAL, bit_depth=8) as camera:
        frame = camera.capture(PATIENCE_S)
    assert (frame.pixels.dtype, frame.bit_depth, frame.bayer) == (np.uint8, 8, "RGGB")


def test_gain_is_a_factor_here_and_decibels_in_the_camera(basler_bench):
    assert basler_bench.camera.configure(Exposure(exposure_us=500, gain=10)).gain == 10
    assert basler_bench.camera.nodes.Gain.Value == pytest.approx(20, abs=0.01)


def test_a_request_beyond_the_camera_is_clamped_with_a_warning(basler_bench, caplog):
    given = basler_bench.camera.configure(Exposure(exposure_us=60_000_000))
    assert given.exposure_us == basler_bench.camera.exposure_range_us[1]
    assert "cannot do 60000 ms at gain 1, and uses 10000 ms" in caplog.text


def test_a_frame_that_came_too_late_never_answers_the_next_capture(basler_bench):
    camera = basler_bench.camera
    basler_bench.show(plain(0.5))
    camera.nodes.ExposureTime.Value = 1e6  # behind the driver's back, so that it gives up early
    with pytest.raises(CameraError, match="sent no frame"):
        for _ in range(20):  # on a busy machine, the emulator now and then skips the exposure
            camera.nodes.StopGrabbing()
            camera.capture(0.01)
    camera.configure(Exposure(exposure_us=1000))
    camera.capture(PATIENCE_S)
    assert not camera.nodes.GetGrabResultWaitObject().Wait(1200)


def test_an_unplugged_camera_is_named_and_opens_again_by_its_serial(basler_bench):
    camera = basler_bench.camera
    camera.nodes.FirePnPCallback.Execute()
    with pytest.raises(CameraError, match=rf"{EMULATED_SERIAL}\) was unplugged"):
        for _ in range(1000):  # pylon hears of it on a thread of its own
            camera.capture(PATIENCE_S)
    camera.close()
    with BaslerCamera(EMULATED_SERIAL) as again:
        assert again.capture(PATIENCE_S).pixels.any()


def test_an_emulated_camera_never_stands_in_unasked(emulated_baslers):
    assert find_cameras() == []
    with pytest.raises(CameraError, match="No Basler camera was found"):
        BaslerCamera()
    with pytest.raises(CameraError, match="serial number 40123456"):
        BaslerCamera("40123456")


def test_among_several_cameras_the_serial_number_decides(emulated_as_real):
    assert find_cameras()[1] == ("basler:0815-0001", "Basler Emulation (0815-0001)")
    with pytest.raises(CameraError, match=r"several.*0815-0000, 0815-0001, 0815-0002"):
        BaslerCamera()
    with BaslerCamera("0815-0002") as camera:
        assert camera.nodes.GetDeviceInfo().GetSerialNumber() == "0815-0002"
        assert camera.nodes.DeviceLinkThroughputLimit.Value == pytest.approx(107e6, rel=0.01)


def test_a_camera_taken_by_our_service_says_how_to_stop_it(emulated_baslers, service, monkeypatch):
    def taken(*_):  # the emulator lets anyone in; these are a real camera's words
        raise pylon.RuntimeException("Error: 'Device is exclusively opened by another client.'")

    monkeypatch.setattr(pylon.TlFactory, "CreateDevice", taken)
    service()
    with pytest.raises(CameraError, match=r"in use.*systemctl stop unlens"):
        BaslerCamera(EMULATED_SERIAL)
