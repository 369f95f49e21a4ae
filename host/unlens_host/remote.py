"""Another unlens device, used as a camera over its HTTP API."""

import ssl
import time
from dataclasses import replace
from typing import Any

import httpx

from unlens.errors import CameraError, InputError
from unlens.formats import parse
from unlens.frame import Frame
from unlens.imaging.read import decode_frame
from unlens_device.cameras.base import SETTLING_FRAMES, Camera, Exposure, SensorMode
from unlens_device.exposure import TIMEOUT_S, exposure_of
from unlens_device.setup_code import same_code
from unlens_device.web.access import is_loopback
from unlens_device.web.tls import fingerprint_of

_CONNECT_S, _TRANSFER_S = 5.0, 30.0


class RemoteCamera(Camera):
    """The token goes only to the device whose certificate has the `fingerprint`, or to loopback."""

    def __init__(self, address: str, token: str = "", fingerprint: str = "") -> None:
        self._address = address
        self._client = httpx.Client(
            base_url=f"{address.rstrip('/')}/api/v1",
            headers={"Authorization": f"Bearer {token}"} if token else {},
            verify=_trust(address, fingerprint),
            trust_env=False,  # no proxy is to see the token
        )
        try:
            about = self._request("GET", "/camera", _CONNECT_S).json()
            self.mode = parse(SensorMode, about["mode"])
            shortest_us, longest_us = about["exposure_range_us"]
            self.exposure_range_us, self.max_gain = (shortest_us, longest_us), about["max_gain"]
            self.settings, self._exposure = about["settings"], parse(Exposure, about["exposure"])
        except BaseException as error:
            self.close()
            if isinstance(error, (ValueError, KeyError, TypeError)):
                raise CameraError(f"{address} is not an unlens device.") from error
            raise

    def configure(self, wanted: Exposure) -> Exposure:
        """Only a frame tells what the sensor makes of it: a Module 3's least gain is 1.12."""
        self._exposure = self.within_range(wanted)
        return exposure_of(self.capture(TIMEOUT_S))

    def capture(self, timeout_s: float) -> Frame:
        # The device exposes after it is asked. Its clock is not ours, so this is all that is known.
        asked_ns = time.monotonic_ns()
        wait_s = timeout_s + _TRANSFER_S + SETTLING_FRAMES * self._exposure.exposure_us / 1e6
        reply = self._request("POST", "/camera/capture", wait_s, json=self._exposure.model_dump())
        try:
            return replace(
                decode_frame(reply.content),
                exposure_us=int(reply.headers["X-Exposure-Us"]),
                gain=float(reply.headers["X-Gain"]),
                monotonic_ns=asked_ns,
            )
        except (InputError, KeyError, ValueError) as error:
            raise CameraError(f"{self._address} sent a broken frame.") from error

    read = capture

    def close(self) -> None:
        self._client.close()

    def _request(self, method: str, path: str, wait_s: float, **body: Any) -> httpx.Response:
        timeout = httpx.Timeout(wait_s, connect=_CONNECT_S)
        try:
            reply = self._client.request(method, path, timeout=timeout, **body)
        except httpx.HTTPError as error:
            raise _unreachable(self._address, error) from error
        if reply.status_code in (401, 403):
            raise CameraError(
                f"{self._address} does not accept the plan's token.",
                hint="Make an operator token on its Access page.",
            )
        if not reply.is_success:
            is_json = reply.headers.get("Content-Type", "").startswith("application/json")
            words = reply.json().get("error") if is_json else f"Error {reply.status_code}."
            raise CameraError(f"{self._address}: {words}")
        return reply


def _trust(address: str, fingerprint: str) -> ssl.SSLContext:
    """Trust the one certificate that has the fingerprint, and nothing else."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        url = httpx.URL(address)
        if url.scheme == "http":
            if not is_loopback(url.host):
                raise CameraError(f"{address} is not encrypted.", hint="Write https:// instead.")
            return context
        pem = ssl.get_server_certificate((url.host, url.port or 443), timeout=_CONNECT_S)
    except (OSError, ValueError, httpx.InvalidURL) as error:
        raise _unreachable(address, error) from error
    if not same_code(fingerprint, found := fingerprint_of(pem)):
        raise CameraError(
            f"The certificate of {address} has the fingerprint {found}, "
            f"and the plan has {'another' if fingerprint else 'none'}.",
            hint="If the device's Access page shows the same, put it in the plan as `fingerprint`.",
        )
    context.check_hostname = False
    context.load_verify_locations(cadata=pem)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def _unreachable(address: str, error: Exception) -> CameraError:
    return CameraError(f"{address} does not answer ({error}).", hint="Check that it runs unlens.")
