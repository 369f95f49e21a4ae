"""Taking shots, and the gallery."""

from urllib.parse import quote

from flask import Response, request, send_file

from unlens.formats import Record
from unlens_device.errors import NotFoundError
from unlens_device.gallery.export import download_name, stream_zip
from unlens_device.gallery.shot import Name, Note, Shot
from unlens_device.gallery.studio import Clip, Reconstruction, Snapshot, TimeLapse
from unlens_device.web.access import Role, requires
from unlens_device.web.api import appliance, resource
from unlens_device.web.replies import Json, accepted, body

routes = resource("shots")


class Caption(Record):
    name: Name = ""
    note: Note = ""


def _describe(shot: Shot) -> Json:
    fields = shot.model_dump(mode="json", exclude={"format", "format_version", "frames", "optics"})
    first = shot.frames[0]
    return fields | {
        "frames": len(shot.frames),
        "exposure_us": first.exposure_us,
        "gain": first.gain,
    }


def _as_download(response: Response, name: str) -> Response:
    response.headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return response


@routes.post("/snapshots")
@requires(Role.OPERATOR)
def snapshot() -> tuple[Json, int]:
    return _describe(appliance().studio.snapshot(body(Snapshot))), 201


@routes.post("/stills")
@requires(Role.OPERATOR)
def still() -> tuple[Json, int]:
    return accepted(appliance().studio.still(body(Snapshot)))


@routes.post("/clips")
@requires(Role.OPERATOR)
def clip() -> tuple[Json, int]:
    return accepted(appliance().studio.clip(body(Clip)))


@routes.post("/time-lapses")
@requires(Role.OPERATOR)
def time_lapse() -> tuple[Json, int]:
    return accepted(appliance().studio.time_lapse(body(TimeLapse)))


@routes.get("/shots")
@requires(Role.VIEWER)
def list_shots() -> list[Json]:
    return [_describe(shot) for shot in appliance().gallery.page(request.args.get("before"))]


@routes.get("/shots/<shot_id>")
@requires(Role.VIEWER)
def show(shot_id: str) -> Json:
    return _describe(appliance().gallery.get(shot_id))


@routes.patch("/shots/<shot_id>")
@requires(Role.OPERATOR)
def caption(shot_id: str) -> Json:
    changes = body(Caption).model_dump(exclude_unset=True)
    return _describe(appliance().gallery.change(shot_id, **changes))


@routes.delete("/shots/<shot_id>")
@requires(Role.OPERATOR)
def delete(shot_id: str) -> tuple[str, int]:
    appliance().gallery.delete(shot_id)
    return "", 204


@routes.post("/shots/<shot_id>/reconstruct")
@requires(Role.OPERATOR)
def reconstruct(shot_id: str) -> tuple[Json, int]:
    return accepted(appliance().studio.reconstruct(shot_id, body(Reconstruction)))


@routes.get("/shots/<shot_id>/<any('picture.png', 'thumbnail.jpg', 'movie.webm'):name>")
@requires(Role.VIEWER)
def picture(shot_id: str, name: str) -> Response:
    shot = appliance().gallery.get(shot_id)
    path = appliance().gallery.path(shot, name).absolute()
    if not path.exists():
        raise NotFoundError(f"This shot has no {name}.")
    response = send_file(path)
    if "download" in request.args:
        return _as_download(response, download_name(shot, path.suffix))
    return response


@routes.get("/shots/<shot_id>/raw/<int:index>")
@requires(Role.VIEWER)
def raw(shot_id: str, index: int) -> Response:
    shot = appliance().gallery.get(shot_id)
    if index >= len(shot.frames):
        raise NotFoundError(f"This shot's frames are numbered 0 to {len(shot.frames) - 1}.")
    return send_file(appliance().gallery.raw_path(shot, index).absolute())


@routes.get("/shots/<shot_id>/zip")
@requires(Role.VIEWER)
def archive(shot_id: str) -> Response:
    shot = appliance().gallery.get(shot_id)
    response = Response(stream_zip(appliance().gallery, shot), mimetype="application/zip")
    return _as_download(response, download_name(shot, ".zip"))
