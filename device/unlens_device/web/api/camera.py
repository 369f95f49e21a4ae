"""The camera itself: choosing it, and raw frames for a rig that uses this device as a sensor."""

from flask import Response
from pydantic import Field

from unlens.formats import Record
from unlens.imaging.write import encode_frame
from unlens_device.cameras.base import Exposure
from unlens_device.settings import LONGEST_EXPOSURE_US
from unlens_device.web.access import Role, requires
from unlens_device.web.api import appliance, resource
from unlens_device.web.replies import Json, body, image_reply

routes = resource("camera")


class Choice(Record):
    spec: str


class Capture(Record):
    exposure_us: int | None = Field(default=None, gt=0, le=LONGEST_EXPOSURE_US)
    gain: float | None = Field(default=None, ge=1)


@routes.get("/cameras")
@requires(Role.OPERATOR)
def list_cameras() -> list[Json]:
    chosen = appliance().equipment.spec
    return [
        {"spec": spec, "label": label, "chosen": spec == chosen}
        for spec, label in appliance().cameras().items()
    ]


@routes.get("/camera")
@requires(Role.VIEWER)
def show() -> Json:
    worker = appliance().worker
    camera = worker.opened()
    shortest_us, longest_us = camera.exposure_range_us
    return {
        "spec": appliance().equipment.spec,
        "mode": camera.mode.model_dump(),
        "exposure_range_us": [shortest_us, min(longest_us, LONGEST_EXPOSURE_US)],
        "max_gain": camera.max_gain,
        "exposure": worker.exposure.model_dump(),
        "settings": dict(camera.settings),
    }


@routes.put("/camera")
@requires(Role.OPERATOR)
def choose() -> Json:
    appliance().choose_camera(body(Choice).spec)
    return show()


@routes.post("/camera/capture")
@requires(Role.OPERATOR)
def capture() -> Response:
    wanted, worker = body(Capture).model_dump(exclude_none=True), appliance().worker
    with worker.borrow():
        worker.configure(Exposure(**(worker.exposure.model_dump() | wanted)))
        frame = worker.capture()
    response = image_reply(encode_frame(frame), "png")
    response.headers.update(
        {
            "X-Bit-Depth": str(frame.bit_depth),
            "X-Black-Level": f"{frame.black_level:g}",
            "X-Bayer": frame.bayer or "",
            "X-Exposure-Us": str(frame.exposure_us),
            "X-Gain": str(frame.gain),
        }
    )
    return response
