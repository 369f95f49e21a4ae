"""What the simulated camera looks at."""

from flask import Response

from unlens.arrays import shape_of
from unlens.errors import naming
from unlens.imaging.read import read_photo
from unlens.imaging.resize import resize
from unlens.imaging.view import View
from unlens.imaging.write import encode_jpeg
from unlens_device.errors import NotFoundError
from unlens_device.live.pipeline import RawPicture
from unlens_device.simulation.bench import Arrangement, Bench
from unlens_device.simulation.check import score_db
from unlens_device.web.access import Role, requires
from unlens_device.web.api import appliance, resource
from unlens_device.web.api.live import freshness
from unlens_device.web.replies import Json, body, uploaded_file
from unlens_device.web.watching import long_poll

routes = resource("simulator")


def _bench() -> Bench:
    if (bench := appliance().bench) is None:
        raise NotFoundError("The camera is not the simulated one.")
    return bench


@routes.get("/simulator")
@requires(Role.VISITOR)
def show() -> Json:
    bench, live, score = _bench(), appliance().live.current(), None
    if live and (scene := bench.scene(live.raw.frame.monotonic_ns)).any():
        score = round(score_db(resize(live.scene, shape_of(scene)), scene), 1)
    return bench.arrangement.model_dump() | {"psnr": score}


@routes.patch("/simulator")
@requires(Role.OPERATOR)
def arrange() -> Json:
    bench, changes = _bench(), body(Arrangement).model_dump(exclude_unset=True)
    bench.arrangement = bench.arrangement.model_copy(update=changes)
    return bench.arrangement.model_dump()


@routes.post("/simulator/photo")
@requires(Role.OPERATOR)
def show_photo() -> Json:
    bench, (name, data) = _bench(), uploaded_file()
    with naming(name):
        bench.show_photo(read_photo(data))
    return bench.arrangement.model_dump()


@routes.get("/simulator/scene")
@requires(Role.VISITOR)
def scene() -> Response:
    bench = _bench()

    def encode(raw: RawPicture) -> bytes:
        return encode_jpeg(View().render(bench.scene(raw.frame.monotonic_ns)))

    return long_poll(appliance().live.raw, encode, freshness)
