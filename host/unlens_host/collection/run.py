"""Starting a collection, or resuming it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from unlens.datasets.manifest import CALIBRATION, Manifest
from unlens.datasets.store import Dataset, is_dataset
from unlens.datasets.writer import DatasetWriter, create_dataset, refuse_occupied
from unlens.errors import InputError, UnlensError
from unlens.files import write_atomically
from unlens_device.jobs import Cancelled, Job
from unlens_host.calibration.result import Calibration, read_findings
from unlens_host.calibration.storing import calibrate_into, stored_calibration
from unlens_host.collection.collector import Collector, Tally
from unlens_host.collection.drift import Reference
from unlens_host.collection.estimate import Estimate, estimate
from unlens_host.plan import Plan, differences
from unlens_host.rig import Rig
from unlens_host.sources import PHOTO_LIST, PhotoList


def collect(rig: Rig, folder: Path, job: Job, tally: Tally | None = None) -> dict[str, Any]:
    """Take the samples of the rig's plan that `folder` does not have yet."""
    plan, tally = rig.plan, tally or Tally()
    if not is_dataset(folder):
        _begin(rig, folder, job)
    with DatasetWriter(folder) as dataset:
        refuse_changed(plan, dataset)
        calibration = Calibration.load(folder / CALIBRATION)
        photos = _photos_for(plan, folder)
        total = photos.available(plan.photos.count)
        if photos.folder is None:
            job.say("No folder of photos is given, so scenes are drawn at random.")
        elif total < (plan.photos.count or 0):
            job.say(f"The folder has only {total:,} photos.")
        samples = _missing(dataset, total)
        if samples or _has_unconfirmed(dataset):
            needs = estimate(plan, calibration.findings, len(samples), folder)
            job.say(str(needs) + " The run will pause when it is full." * (not needs.fits))
            dataset.sweep(samples)
            with rig.working_for(job):
                rig.restore(calibration.findings)
                collector = Collector(rig, calibration, photos, dataset, job, tally)
                _run_in_diary(collector, dataset, samples, total, tally)
        return {
            "dataset": str(folder),
            "samples": len(dataset.index.ids()),
            "collected": tally.kept,
            "retakes": tally.retakes,
            "skipped": dataset.index.ids(status="skipped"),
            "seconds_per_sample": tally.seconds_each,
        }


def estimate_for(plan: Plan, folder: Path) -> Estimate | None:
    """What `collect` would take, or None before a calibration."""
    if is_dataset(folder):
        dataset = Dataset(folder)
        refuse_changed(plan, dataset)
        photos = PhotoList.read(folder / PHOTO_LIST).continued(
            plan.photos.folder, plan.photos.count
        )
        missing = _missing(dataset, photos.available(plan.photos.count))
        return estimate(plan, read_findings(folder / CALIBRATION), len(missing), folder)
    refuse_occupied(folder)
    total = PhotoList.of(plan.photos.folder).available(plan.photos.count)
    stored = stored_calibration(plan)
    return estimate(plan, stored.findings, total, folder) if stored else None


def _missing(dataset: Dataset, total: int) -> list[int]:
    return [sample for sample in range(total) if sample not in dataset.index]


def refuse_changed(plan: Plan, dataset: Dataset) -> None:
    if not dataset.manifest.plan:
        raise InputError(f"{dataset.folder}: This dataset was imported, and cannot be continued.")
    if changes := differences(dataset.manifest.plan, plan.dataset_settings()):
        raise InputError(
            f"{dataset.folder}: The plan has changed since this dataset began: "
            f"{'; '.join(changes[:6])}.",
            hint="Change it back to resume, or collect into a new folder.",
        )


def _begin(rig: Rig, folder: Path, job: Job) -> None:
    plan = rig.plan
    refuse_occupied(folder)
    photos = PhotoList.of(plan.photos.folder)
    if not (calibration := stored_calibration(plan)):
        job.say("The rig has no calibration for this plan, so that comes first.")
        calibration = calibrate_into(rig, job)
    streams = calibration.findings.streams
    manifest = Manifest(origin="collected", streams=streams, plan=plan.dataset_settings())
    files = {f"{CALIBRATION}/{name}": data for name, data in calibration.files.items()}
    with rig.working_for(job):
        # A dataset keeps its calibration for good, so one that is out of date must not get in.
        rig.restore(calibration.findings)
        reference = Reference(rig, calibration)
        if complaint := reference.check()[0]:
            raise InputError(complaint, hint="The rig has changed: calibrate it again.")
    create_dataset(folder, manifest, files | {PHOTO_LIST: photos.encode()})


def _photos_for(plan: Plan, folder: Path) -> PhotoList:
    before = PhotoList.read(folder / PHOTO_LIST)
    photos = before.continued(plan.photos.folder, plan.photos.count)
    if photos != before:
        write_atomically(folder / PHOTO_LIST, photos.encode())
    return photos


def _has_unconfirmed(dataset: Dataset) -> bool:
    return bool(dataset.index.ids(since=dataset.confirmed_length()))


def _run_in_diary(
    collector: Collector, dataset: DatasetWriter, samples: list[int], total: int, tally: Tally
) -> None:
    outcome = "finished"
    try:
        with suppress(OSError):
            dataset.log("start", wanted=total, missing=len(samples))
        collector.run(samples, total)
    except Cancelled:
        outcome = "stopped"
        raise
    except Exception as error:
        outcome = error.message if isinstance(error, UnlensError) else repr(error)
        raise
    finally:
        with suppress(OSError):  # a full disk must not hide why the run ended
            dataset.log("stop", outcome=outcome, kept=tally.kept, seconds_each=tally.seconds_each)
