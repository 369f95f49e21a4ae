"""Turning many files into many files: where each result goes, and surviving a bad input."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import click
import cv2

from unlens.commands.options import print_json
from unlens.errors import InputError, UnlensError, naming
from unlens.files import write_atomically
from unlens.imaging.folders import CAPTURE_SUFFIXES, PHOTO_SUFFIXES, plain_name
from unlens.progress import Progress, progress_bar
from unlens.threads import in_threads_reporting

Convert = Callable[[Path, Progress], bytes]


def output_format(given: str | None, output: Path) -> str:
    """An output file's own ending chooses the format."""
    ending = output.suffix.lower()
    if output.is_dir() or ending not in CAPTURE_SUFFIXES | PHOTO_SUFFIXES:
        return given or "png"
    if ending not in (".png", ".npy") or given not in (None, ending[1:]):
        raise click.UsageError(f"{output} should end in .{given or 'png or .npy'}, or be a folder.")
    return ending[1:]


def refuse_overwriting(inputs: Iterable[Path | None], outputs: Iterable[Path]) -> None:
    """Links and other spellings of a name count too."""

    def identity(path: Path) -> tuple[int, int]:
        status = path.stat()
        return status.st_dev, status.st_ino

    existing = {identity(output): output for output in outputs if output.exists()}
    for path in inputs if existing else ():
        if path and path.exists() and (output := existing.get(identity(path))):
            raise InputError(
                f"{output}: This is an input, and would be overwritten.",
                hint="Choose another place with -o.",
            )


def plan_outputs(
    sources: Sequence[Path], output: Path, file_format: str, also_read: Iterable[Path | None]
) -> dict[Path, Path]:
    """Every clash is found before anything is written."""
    sources = list(dict.fromkeys(sources))
    if output.suffix.lower() == f".{file_format}" and not output.is_dir():
        if len(sources) > 1:
            raise click.UsageError(f"There are {len(sources)} inputs, so -o must be a folder.")
        plan = {sources[0]: output}
    else:
        plan = {source: output / f"{source.stem}.{file_format}" for source in sources}
    refuse_overwriting([*sources, *also_read], plan.values())
    claimed: dict[str, Path] = {}
    for source, target in plan.items():
        if (first := claimed.setdefault(plain_name(target.name).casefold(), source)) != source:
            raise InputError(
                f"{first} and {source} would both be written to {target}.",
                hint="Rename one, or give each its own output folder.",
            )
    return plan


def share_cores(files: int) -> None:
    """Call it before loading a model. With a file on each core, more threads only slow it."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(max(threads // files, 1))
    click.get_current_context().call_on_close(lambda: cv2.setNumThreads(threads))


def convert_all(
    plan: dict[Path, Path], convert: Convert, label: str, pixels: int, as_json: bool
) -> None:
    """Use every core. A bad file is reported and sets the exit status, and the rest go on."""

    def convert_one(source: Path, progress: Progress) -> str | None:
        try:
            with naming(source):
                data = convert(source, progress)
            with naming(plan[source]):
                write_atomically(plan[source], data, durable=False)
        except UnlensError as error:
            return str(error)
        return None

    with progress_bar(label) as progress:
        errors = list(in_threads_reporting(convert_one, list(plan), progress, pixels))
    _report(plan, {s: error for s, error in zip(plan, errors, strict=True) if error}, as_json)


def _report(plan: dict[Path, Path], errors: dict[Path, str], as_json: bool) -> None:
    written = {source: target for source, target in plan.items() if source not in errors}
    for message in errors.values():
        click.echo(f"Error: {message}", err=True)
    if as_json:
        print_json(
            {
                "written": [{"input": s, "output": target} for s, target in written.items()],
                "failed": [{"input": s, "error": message} for s, message in errors.items()],
            }
        )
    elif written:
        first = next(iter(written.values()))
        many = f"{len(written)} of {len(plan)} files to {first.parent}"
        click.echo(f"Wrote {first if len(plan) == 1 else many}")
    if errors:
        raise click.exceptions.Exit(1)
