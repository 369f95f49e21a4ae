"""Shots: taking them, keeping them, and reconstructing them again."""

import io
import shutil
import zipfile
from urllib.parse import unquote

import cv2
import numpy as np
import pytest

from tests.device.rigs import Api, decode, until
from unlens.imaging.read import decode_frame
from unlens_device.equipment import Given
from unlens_device.web.app import create_app


def picture_of(api, shot_id):
    return decode(api("GET", f"shots/{shot_id}/picture.png").data)


def test_a_snapshot_keeps_its_raw_frame_and_the_stream_goes_on(api, device):
    """Field report 22."""
    shot = api("POST", "snapshots", {"name": "First light"})
    assert api("GET", "shots") == [shot]
    assert device.worker.mode.describes(decode_frame(api("GET", f"shots/{shot['id']}/raw/0").data))
    assert np.abs(picture_of(api, shot["id"]).astype(int) - api.fresh_picture()).mean() < 12
    api("GET", f"shots/{shot['id']}/raw/1", status=404)


def test_a_shot_comes_out_the_same_later_with_another_camera_plugged_in(
    api, start, tmp_path, small_psf_file
):
    api("PATCH", "simulator", {"room_light": 0.5, "subject": "nothing"})
    api.finish(api("POST", "ambient"))
    api("PATCH", "simulator", {"subject": "photo"})
    api("PATCH", "settings", {"quarter_turns": 2, "white_balance": [1.3, 1, 0.8]})
    api.fresh_picture()
    shot_id = api("POST", "snapshots")["id"]
    original = picture_of(api, shot_id)
    api("PATCH", "settings", {"quarter_turns": 0, "subtract_ambient": False})
    start.stop_all()

    np.save(tmp_path / "other.npy", np.load(small_psf_file)[::-1])
    api = Api(create_app(start(Given("sim", (tmp_path / "other.npy",))), sign_in=False))
    again = f"shots/{shot_id}/reconstruct"
    api.finish(api("POST", again, {"method": "fista", "iterations": 5}))
    assert not np.array_equal(picture_of(api, shot_id), original)
    api.finish(api("POST", again, {"method": "wiener"}))
    assert np.array_equal(picture_of(api, shot_id), original)
    api.finish(api("POST", again, {"method": "learned"}))
    assert api("GET", f"shots/{shot_id}")["recipe"]["method"] == "any-psf"


def test_a_still_is_iterative_and_full_size_even_when_the_live_view_is_small(api, monkeypatch):
    monkeypatch.setattr("unlens_device.live.sizing.MOST_PIXELS", 1000)
    api.wait_for(shape=[25, 40])
    job = api("POST", "stills")
    shot = api("GET", f"shots/{api.finish(job)['shot']}")
    assert (shot["recipe"]["method"], shot["recipe"]["shape"]) == ("refined", [50, 80])
    progress = api("GET", f"jobs/{job['id']}")
    assert progress["done"] == progress["total"] > 0


def test_a_still_model_takes_the_stills(start, cable):
    api = Api(create_app(start(Given("sim", still_model="demo")), sign_in=False))
    api.wait_for(live=True)
    shot = api("GET", f"shots/{api.finish(api('POST', 'stills'))['shot']}")
    assert (shot["kind"], shot["recipe"]["method"]) == ("still", "learned")


def test_a_stopped_reconstruction_leaves_the_picture_as_it_was(api):
    shot = api("POST", "snapshots")
    job = api("POST", f"shots/{shot['id']}/reconstruct", {"iterations": 5000})
    api("POST", "stills", status=409)
    api("POST", f"jobs/{job['id']}/cancel")
    api.finish(job, "cancelled")
    assert api("GET", "shots") == [shot]


def frames_in_movie(api, shot_id, folder):
    (folder / "movie.webm").write_bytes(api("GET", f"shots/{shot_id}/movie.webm").data)
    movie = cv2.VideoCapture(str(folder / "movie.webm"))
    return sum(1 for _ in iter(movie.grab, False))


def test_a_clip_becomes_a_movie(api, tmp_path):
    job = api("POST", "clips", {"seconds": 30})
    until(lambda: any(shot["frames"] > 2 for shot in api("GET", "shots")))
    api("POST", f"jobs/{job['id']}/cancel")
    shot = api("GET", f"shots/{api.finish(job)['shot']}")
    assert frames_in_movie(api, shot["id"], tmp_path) == shot["frames"]


def test_a_time_lapse_outlasts_a_lost_camera_and_is_kept_when_stopped(api, cable, tmp_path):
    def frames():
        return sum(shot["frames"] for shot in api("GET", "shots"))

    job = api("POST", "time-lapses", {"interval_s": 0.1, "frames": 2000})
    until(lambda: frames() > 1)
    cable.plugged = False
    api.wait_for(camera_ok=False)
    cable.plugged, before = True, frames()
    until(lambda: frames() > before + 2)
    api("POST", f"jobs/{job['id']}/cancel")
    assert frames_in_movie(api, api.finish(job)["shot"], tmp_path) == frames()


def test_the_download_can_be_reconstructed_on_the_command_line(api, device, tmp_path, unlens_cli):
    archive = api("GET", f"shots/{api('POST', 'snapshots')['id']}/zip").data
    zipfile.ZipFile(io.BytesIO(archive)).extractall(folder := tmp_path / "shot")
    out = tmp_path / "out.png"
    result = unlens_cli(
        "reconstruct", folder / "raw/0000.png", "--psf", folder / "psf.npy", "-o", out
    )
    assert result.exit_code == 0, result.output
    picture = cv2.resize(decode(out.read_bytes()), (80, 50), interpolation=cv2.INTER_AREA)
    assert np.corrcoef(picture.ravel(), device.bench.scene(0).ravel())[0, 1] > 0.85


@pytest.mark.parametrize(
    ("name", "file_name"),
    [
        ("Größe 猫", "Größe 猫.zip"),
        ('../../x"\r\nSet-Cookie: a=b', "x Set-Cookie a=b.zip"),
        ("<script>alert(1)</script>", "script alert(1) script.zip"),
    ],
)
def test_a_name_stays_text_in_the_record_and_the_download(api, name, file_name):
    path = f"shots/{api('POST', 'snapshots')['id']}"
    api("PATCH", path, {"name": name})
    assert api("PATCH", path, {"note": name})["name"] == name
    headers = api("GET", f"{path}/zip").headers
    assert unquote(headers["Content-Disposition"]) == f"attachment; filename*=UTF-8''{file_name}"


def test_deleting_frees_the_shared_psf_only_with_the_last_shot(api, device):
    first, second = (api("POST", "snapshots")["id"] for _ in range(2))
    api("DELETE", f"shots/{first}")
    api("DELETE", f"shots/{first}", status=404)
    api.finish(api("POST", f"shots/{second}/reconstruct", {"method": "wiener"}))
    api("DELETE", f"shots/{second}")
    assert not [path for path in device.gallery.folder.rglob("*") if path.is_file()]


def test_the_gallery_comes_in_pages_and_passes_over_a_damaged_shot(api, device):
    original = device.gallery.folder / api("POST", "snapshots")["id"]
    for number in range(2, 71):
        shutil.copytree(original, original.with_name(f"{number:06}-abcdef"))
    (original.with_name("000005-abcdef") / "shot.json").write_text("{")
    newest = api("GET", "shots")
    older = api("GET", f"shots?before={newest[-1]['id']}")
    numbers = [int(shot["id"][:6]) for shot in newest + older]
    assert numbers == [number for number in range(70, 0, -1) if number != 5]


def test_a_booth_stores_nothing_until_the_operator_allows_it(api, device):
    job = api("POST", "time-lapses", {"interval_s": 0.1, "frames": 2000})
    until(lambda: api("GET", "shots"))
    api("PATCH", "settings", {"kiosk": True})
    assert "Booth mode saves no pictures" in api.finish(job, "failed")
    for kind in "snapshots", "stills", "clips":
        api("POST", kind, status=409)
    assert len(api("GET", "shots")) == 1
    api("PATCH", "settings", {"booth_saving": True})
    api("POST", "snapshots")
