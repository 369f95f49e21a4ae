"""Showing one photo on the rig's monitor, and reconstructing what a lensless camera saw of it."""

from pathlib import Path

from unlens.arrays import Picture8
from unlens.bundle import load_model
from unlens.datasets.store import psf_stem
from unlens.imaging.psf import decode_psf, psf_at
from unlens.imaging.raw import develop
from unlens.imaging.view import View
from unlens_device.exposure import TIMEOUT_S
from unlens_device.jobs import Job
from unlens_device.live.developer import scaled_view
from unlens_device.models.fit import psf_likeness
from unlens_host.calibration.patterns import copies_of
from unlens_host.calibration.result import Calibration
from unlens_host.rig import Rig
from unlens_host.sources import fit

ON_MONITOR_S = 3.0


def perform(
    rig: Rig, calibration: Calibration, photo: Picture8, bundle: Path | None, job: Job
) -> dict[str, Picture8]:
    """With no `bundle`, the built-in model works from the calibration's PSF."""
    findings = calibration.findings
    psfs = {
        name: decode_psf(calibration.files[f"{psf_stem(name)}.npy"])
        for name, stream in findings.streams.items()
        if stream.role == "lensless"
    }
    camera = next(iter(psfs))
    model = load_model(
        bundle or "any-psf", psf_at(psfs[camera], findings.streams[camera].view_shape)
    )
    if bundle and (own_psf := model.psf) is not None:
        camera = max(psfs, key=lambda name: psf_likeness(own_psf, psfs[name]))
    stream = findings.streams[camera]
    with rig.working_for(job):
        rig.restore(findings)
        rig.show(
            copies_of(fit(photo, findings.picture_shape, "pad").pixels, findings.copies.values())
        )
        try:
            frame = rig.each(lambda station: station.capture(TIMEOUT_S), [camera])[camera]
            job.sleep(ON_MONITOR_S)
        finally:
            rig.show([])
    measurement = develop(frame, stream.view_shape)
    view = scaled_view(stream.view, stream.view_shape, model.shape)
    view = view.model_copy(update={"auto_brightness": not bundle})
    return {
        "sensor": View(gamma=stream.view.gamma, auto_brightness=True).render(measurement),
        "picture": view.render(model(develop(frame, model.shape))),
    }
