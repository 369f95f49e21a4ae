"""Writes the drawn inputs of `scale.py`: python -m benchmarks.commands.inputs FOLDER"""

import os
import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from tests.papers.test_published import random_weights, unet

import unlens
from unlens.datasets.index import Entry
from unlens.datasets.manifest import Manifest, Stream
from unlens.datasets.writer import DatasetWriter, create_dataset
from unlens.frame import Frame
from unlens.imaging.raw import mosaic
from unlens.imaging.resize import resize
from unlens.imaging.scenes import draw_scene
from unlens.imaging.write import encode_frame, encode_jpeg, encode_png

CAPTURES = {"0.1": (270, 480), "1.2": (828, 1472), "12": (2592, 4608)}
TINY = 36, 64
PSF = unlens.load_model("dlmd").psf
SCENE = draw_scene((270, 480), np.random.default_rng(0))
MEASUREMENT = unlens.simulate(SCENE, resize(PSF, (270, 480)))


def counts(image, shape):
    level = resize(image, shape) * np.float32(3500 / image.max())
    level += cv2.randn(np.empty_like(level), (64,) * 3, (3,) * 3)
    return level.astype(np.uint16)


def rgb(image, shape):
    return encode_frame(Frame(counts(image, shape), 12, 64))


def shown(shape):
    return (255 * resize(SCENE, shape)).astype(np.uint8)


def copies(data, paths):
    """Hard links, a thousand to a file, keep the inputs small and quick to make."""
    for number, path in enumerate(paths):
        if number % 1000:
            os.link(paths[number - 1], path)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)


def write_captures(home):
    """The small one is RGB, as DLMD has them. The others are mosaics, as a sensor gives them."""
    for name, shape in CAPTURES.items():
        for kind, image in {"psf": PSF, "capture": MEASUREMENT}.items():
            pixels = counts(image, shape)
            frame = Frame(mosaic(pixels, "RGGB"), 12, 64, "RGGB")
            data = rgb(image, shape) if name == "0.1" else encode_frame(frame)
            (home / f"{kind}-{name}.png").write_bytes(data)
        (home / f"photo-{name}.jpg").write_bytes(encode_jpeg(shown(shape)))
    for step in range(4):
        zoom = cv2.getRotationMatrix2D((PSF.shape[1] / 2, PSF.shape[0] / 2), 0, 1 + step / 50)
        zoomed = cv2.warpAffine(PSF, zoom, PSF.shape[1::-1])
        copies(rgb(zoomed, (270, 480)), [home / f"depths/psf{step}.png"])


def write_pairs(folder, count, shape):
    files = {"lensless": rgb(MEASUREMENT, shape), "lensed": encode_png(shown(shape))}
    for name, data in files.items():
        copies(data, [folder / name / f"{number}.png" for number in range(count)])
    (folder / "psf.png").write_bytes(rgb(PSF, shape))


def write_dataset(folder, count):
    """One sample in a hundred is for testing."""
    frames = {"rml": Frame(counts(MEASUREMENT, TINY), 12, 64), "lens": Frame(shown(TINY), 8)}
    streams = {
        "rml": Stream(role="lensless", shape=TINY, bit_depth=12, black_level=64),
        "lens": Stream(role="truth", shape=TINY, bit_depth=8),
    }
    psf = {"calibration/rml-psf.png": rgb(PSF, TINY)}
    create_dataset(folder, Manifest(origin="drawn", streams=streams), psf)
    with DatasetWriter(folder, durable=False) as dataset:
        stored = {name: dataset.store(0, name, frame) for name, frame in frames.items()}
        for name in frames:
            copies(
                dataset.path(0, name).read_bytes(), [dataset.path(n, name) for n in range(count)]
            )
        splits = ["test"] + 99 * ["train"]
        dataset.commit(*(Entry(id=n, split=splits[n % 100], frames=stored) for n in range(count)))


def write_photos(home):
    for count in 100, 10_000:
        paths = [home / f"photos-{count}/{number}.jpg" for number in range(count)]
        copies(encode_jpeg(shown((375, 500))), paths)
    copies((home / "photo-12.jpg").read_bytes(), [home / f"large/{n}.jpg" for n in range(1000)])


def write_card(folder):
    for name in "cmdline.txt", "config.txt", "initramfs8":
        copies(b"root=/dev/mmcblk0p2\n", [folder / name])


if __name__ == "__main__":
    home = Path(sys.argv[1])
    write_captures(home)
    write_photos(home)
    write_card(home / "boot")
    torch.save(random_weights(unet(), 0.02), home / "unet.pth")
    for count in 20, 200, 10_000:
        write_pairs(home / f"pairs-{count}", count, (270, 480))
    for count in 1000, 10_000:
        write_pairs(home / f"tiny-{count}", count, TINY)
    for count in 1000, 10_000, 100_000:
        write_dataset(home / f"set-{count}", count)
