"""The one thread that owns a camera. It streams frames, and reopens a camera that it loses."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, Self, TypeVar

from unlens.errors import CameraError, UnlensError
from unlens.frame import Frame
from unlens_device.cameras.base import SETTLING_FRAMES, Camera, Exposure, SensorMode
from unlens_device.errors import BusyError
from unlens_device.exposure import FIRST_GUESS, QUANTILE, TIMEOUT_S, next_live_exposure
from unlens_device.latest import Latest

log = logging.getLogger(__name__)
T = TypeVar("T")

REOPEN_INTERVAL_S = 0.5
METERING_INTERVAL_S = 0.1


class CameraWorker:
    """`heartbeat(busy_s)` is called before each step, with the longest that the step may take."""

    def __init__(
        self,
        open_camera: Callable[[], Camera],
        exposure: Exposure | None = None,
        heartbeat: Callable[[float], None] = lambda busy_s: None,
    ) -> None:
        self.frames: Latest[Frame] = Latest()
        self.camera: Camera | None = None
        """For its mode and limits. Only the worker's thread may call it."""
        self.mode: SensorMode | None = None
        """The mode of the camera last opened, even while that is lost."""
        self.error: UnlensError | None = None
        self.exposure = exposure or FIRST_GUESS
        self._open_camera, self._heartbeat = open_camera, heartbeat
        self._manual = exposure
        self._requested: Exposure | None = None
        self._metered_s = self._peaks_until_s = 0.0
        self._requests: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]]
        self._requests = queue.SimpleQueue()
        self._lent = threading.Lock()
        self._stopping, self._tried = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="camera", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join(self._longest_call_s())

    @property
    def problem(self) -> str:
        return str(self.error or "")

    def wait_for_first_attempt(self) -> None:
        """Wait until there is a first frame, or an `error` that says why there is none."""
        self._tried.wait(30)

    def set_exposure(self, exposure: Exposure | None) -> None:
        """Hold an exposure, or with None follow the light."""
        self._manual = exposure

    def meter_peaks(self, for_s: float) -> None:
        """Let automatic exposure spare even the brightest spot, as a point source needs."""
        self._peaks_until_s = time.monotonic() + for_s

    def newest_frame(self) -> Frame:
        self.opened()
        if (found := self.frames.wait(0, TIMEOUT_S)) is None:
            raise CameraError("The camera has not delivered a frame yet.")
        return found[1]

    def switch(self, open_camera: Callable[[], Camera]) -> None:
        """Change to another camera, or stay with the present one if the other does not open."""

        def swap() -> None:
            self._close()
            self._adopt(open_camera())
            self._open_camera = open_camera

        with self._exclusive():
            self._ask(swap, extra_s=20)

    @contextmanager
    def borrow(self) -> Iterator[Camera]:
        """Control the camera from another thread. The stream goes on meanwhile."""
        with self._exclusive():
            borrowed, before = _Borrowed(self), self.exposure
            try:
                yield borrowed
            finally:
                self._requests.put((lambda: self._restore(before), Future()))

    def configure(self, wanted: Exposure) -> Exposure:
        return self._ask(lambda: self._configure(wanted))

    def capture(self) -> Frame:
        """A frame whose exposure begins after this call."""
        return self._ask(lambda: self._take(self.opened().capture))

    def opened(self) -> Camera:
        if (camera := self.camera) is None:
            raise CameraError(self.problem or "The camera is not open yet.")
        return camera

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        if not self._lent.acquire(timeout=1):
            raise BusyError("The camera is busy with another task.", "Try again when it is done.")
        try:
            yield
        finally:
            self._lent.release()

    def _longest_call_s(self) -> float:
        return TIMEOUT_S + SETTLING_FRAMES * self.exposure.exposure_us / 1e6

    def _ask(self, request: Callable[[], T], extra_s: float = 10) -> T:
        answer: Future[T] = Future()
        self._requests.put((request, answer))
        try:
            return answer.result(2 * self._longest_call_s() + extra_s)
        except TimeoutError:
            answer.cancel()
            raise CameraError("The camera does not answer.", "Check its cable.") from None

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._answer_requests()
                self._heartbeat(self._longest_call_s())
                self._stream_one_frame()
            except Exception as error:
                self._lose(error)
                self._tried.set()
                self._stopping.wait(REOPEN_INTERVAL_S)
        self._close()

    def _answer_requests(self) -> None:
        while not self._requests.empty():
            request, answer = self._requests.get()
            if answer.set_running_or_notify_cancel():
                self._heartbeat(self._longest_call_s())
                try:
                    answer.set_result(request())
                except Exception as error:
                    answer.set_exception(error)

    def _stream_one_frame(self) -> None:
        camera = self.camera or self._adopt(self._open_camera())
        if self._manual not in (None, self._requested) and not self._lent.locked():
            self._configure(self._manual or self.exposure)
        frame = self._take(camera.read)
        due = time.monotonic() > self._metered_s + METERING_INTERVAL_S
        if due and self._manual is None and not self._lent.locked():
            self._metered_s = time.monotonic()
            quantile = 1 if self._metered_s < self._peaks_until_s else QUANTILE
            better = next_live_exposure(frame, camera, quantile)
            if better not in (None, self._requested):
                self._configure(better or self.exposure)

    def _adopt(self, camera: Camera) -> Camera:
        self.camera, self.mode = camera, camera.mode
        self._configure(self._requested or self.exposure)
        return camera

    def _configure(self, wanted: Exposure) -> Exposure:
        self.exposure, self._requested = self.opened().configure(wanted), wanted
        return self.exposure

    def _restore(self, exposure: Exposure) -> None:
        if exposure != self.exposure:
            self._requested = exposure  # also if the camera is lost, for when it is reopened
            self._configure(exposure)

    def _take(self, take: Callable[[float], Frame]) -> Frame:
        frame = take(TIMEOUT_S)
        if self.error:
            log.info("The camera is back.")
        self.error = None
        self.frames.put(frame)
        self._tried.set()
        return frame

    def _lose(self, error: Exception) -> None:
        expected = isinstance(error, UnlensError)
        failure = error if isinstance(error, UnlensError) else CameraError(f"{error!r}.")
        if str(failure) != self.problem and (self._tried.is_set() or not expected):
            log.warning("%s", failure, exc_info=None if expected else error)
        self.error = failure
        self._close()

    def _close(self) -> None:
        camera, self.camera = self.camera, None
        if camera:
            camera.close()


class _Borrowed(Camera):
    """Passes each call to the worker's thread."""

    def __init__(self, worker: CameraWorker) -> None:
        camera = worker.opened()
        self.mode, self.max_gain = camera.mode, camera.max_gain
        self.exposure_range_us = camera.exposure_range_us
        self._worker = worker

    def configure(self, wanted: Exposure) -> Exposure:
        return self._worker.configure(wanted)

    def capture(self, timeout_s: float) -> Frame:
        return self._worker.capture()

    read = capture

    def close(self) -> None:
        pass
