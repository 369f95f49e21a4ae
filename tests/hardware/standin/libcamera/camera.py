"""Cameras, their configuration and their buffers."""

import fcntl
import json
import math
import mmap
import os
import queue
import sys
import weakref
from enum import Enum
from pathlib import Path
from types import SimpleNamespace
from typing import ClassVar

from .sensors import SENSORS
from .streaming import Streaming
from .values import Id, Rectangle, Size, StreamRole, controls

FrameMetadata = SimpleNamespace(Status=SimpleNamespace(Success=0))


class FrameBuffer:
    def __init__(self, size):
        descriptor = os.memfd_create("frame")
        weakref.finalize(self, os.close, descriptor)
        os.ftruncate(descriptor, size)
        self.memory, self.holds = mmap.mmap(descriptor, size), None
        self.planes = [SimpleNamespace(fd=descriptor)]
        self.metadata = SimpleNamespace(status=0, planes=[SimpleNamespace(bytes_used=size)])


class Request:
    Status = SimpleNamespace(Complete=1)

    def __init__(self, cookie):
        self.cookie, self.buffers, self.status = cookie, {}, self.Status.Complete
        self.reuse()

    def reuse(self):
        self.controls, self.metadata = {}, {}

    def add_buffer(self, stream, buffer):
        self.buffers[stream] = buffer

    def set_control(self, control, value):
        self.controls[control] = value


class CameraConfiguration(list):
    Status = Enum("Status", "Valid Adjusted Invalid")
    at = list.__getitem__

    def __init__(self, camera, streams):
        super().__init__(streams)
        self.camera, self.sensor_config = camera, None

    def validate(self):
        for stream in self:
            bytes_per_pixel = 4
            if stream.role is StreamRole.Raw:
                stream.size = self.sensor_config.output_size
                stream.pixel_format, bytes_per_pixel = self._grant(stream.pixel_format)
            stream.stride = 64 * (math.floor(stream.size.width * bytes_per_pixel / 64) + 1)
            stream.frame_size = stream.stride * stream.size.height
        return self.Status.Adjusted

    def _grant(self, asked):
        bench, order, bits = (
            self.camera.bench,
            self.camera.sensor.order,
            self.sensor_config.bit_depth,
        )
        packed = "_" in asked or bench.get("only_compressed")
        name = f"S{order}" if order else "R"
        if bench["pi"] == 5:
            return (f"{order or 'MONO'}_PISP_COMP1", 1) if packed else (f"{name}16", 2)
        return (f"{name}{bits}_CSI2P", bits / 8) if packed else (f"{name}{bits}", 2)


class Camera:
    create_request = Request

    def __init__(self, folder, bench, port, model):
        self.folder, self.bench, self.port = folder, bench, port
        self.properties = {Id("Model"): model}
        if model == "webcam":
            self.id = "/base/axi/pcie@120000/rp1/usb@200000-1:1.0-046d:0825"
            return
        self.id = f"/base/axi/pcie@120000/rp1/i2c@{88000 - 8000 * port}/{model}@1a"
        self.sensor = SENSORS[model]
        self.mode = self.sensor.modes[-1]
        self.properties[Id("ColorFilterArrangement")] = 0 if self.sensor.order else 5

    @property
    def controls(self):
        sensor, crop = self.sensor, Rectangle(0, 0, *self.mode.sees)
        limits = {
            controls.ExposureTime: (math.ceil(4 * sensor.line_us), sensor.longest_us),
            controls.AnalogueGain: sensor.gains,
            controls.FrameDurationLimits: (17_000, sensor.longest_us + 500),
            controls.NoiseReductionMode: (0, 4),
            controls.ScalerCrop: (crop, crop),
        }
        if sensor.order:
            limits[controls.AwbEnable] = (False, True)
        return {
            control: SimpleNamespace(min=low, max=high, default=low)
            for control, (low, high) in limits.items()
        }

    def acquire(self):
        self._lock = (self.folder / f"port{self.port}.lock").open("w")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise RuntimeError("Failed to acquire camera: Device or resource busy") from None

    def release(self):
        self._lock.close()

    def generate_configuration(self, roles):
        sizes = {}
        for mode in self.sensor.modes:
            name = f"{'SRGGB' if self.sensor.order else 'R'}{mode.bit_depth}"
            sizes.setdefault(name + "_CSI2P" * (mode.bit_depth > 8), []).append(Size(*mode.size))
        formats = SimpleNamespace(pixel_formats=list(sizes), sizes=sizes.get)
        streams = (SimpleNamespace(role=role, formats=formats, stream=object()) for role in roles)
        return CameraConfiguration(self, streams)

    def configure(self, configuration):
        size, bits = configuration.sensor_config.output_size, configuration.sensor_config.bit_depth
        self.mode = next(m for m in self.sensor.modes if m[:2] == ((size.width, size.height), bits))
        self.raw = next(stream for stream in configuration if stream.role is StreamRole.Raw)

    def start(self, first_controls):
        self.streaming = Streaming(self, first_controls, CameraManager.complete)

    def queue_request(self, request):
        self.streaming.waiting.append(request)

    def stop(self):
        self.streaming.stop()


class CameraManager:
    event_fd: ClassVar = os.eventfd(0, os.EFD_NONBLOCK)
    _ready: ClassVar = queue.SimpleQueue()

    @classmethod
    def singleton(cls):
        _replace_dma_allocator()
        return cls()

    @property
    def cameras(self):
        if "LIBCAMERA_STANDIN" not in os.environ:
            return []
        folder = Path(os.environ["LIBCAMERA_STANDIN"])
        bench = json.loads((folder / "bench.json").read_text())
        return [Camera(folder, bench, port, model) for port, model in enumerate(bench["sensors"])]

    @classmethod
    def complete(cls, request):
        cls._ready.put(request)
        os.eventfd_write(cls.event_fd, 1)

    def get_ready_requests(self):
        os.eventfd_write(self.event_fd, 1)  # so that the read never finds it empty
        os.eventfd_read(self.event_fd)
        return [self._ready.get() for _ in range(self._ready.qsize())]


def _replace_dma_allocator():
    """picamera2's own needs the Pi's /dev/dma_heap."""
    from picamera2.allocators import Allocator

    class MemoryAllocator(Allocator):
        def allocate(self, configuration, use_case):
            self.streams = {stream.stream: stream for stream in configuration}
            self.pool = {}

        def buffers(self, key):
            if key not in self.pool:
                stream = self.streams[key]
                self.pool[key] = [
                    FrameBuffer(stream.frame_size) for _ in range(stream.buffer_count)
                ]
            return self.pool[key]

    sys.modules["picamera2.picamera2"].DmaAllocator = MemoryAllocator
