"""`unlens mask`: design a mask, compute its PSF, and judge masks and PSFs."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from unlens.arrays import Image, describe
from unlens.commands.batch import refuse_overwriting
from unlens.commands.options import (
    FILE,
    FOLDER,
    PATH,
    Between,
    json_option,
    pixel_options,
    print_json,
)
from unlens.errors import InputError
from unlens.files import write_atomically
from unlens.imaging.folders import list_images, list_photos
from unlens.imaging.pixels import PixelSettings
from unlens.imaging.psf import read_psf
from unlens.imaging.resize import downsampled
from unlens.imaging.write import as_counts, encode_npy, encode_png
from unlens.optics.analysis import Analysis, analyse_all
from unlens.optics.designs import KINDS, make_design
from unlens.optics.designs.lenslets import RandomLenslets
from unlens.optics.information import drawn_scenes, photo_scenes
from unlens.optics.mask import Mask
from unlens.optics.propagate import BROADBAND_NM, RGB_NM, compute_psf
from unlens.optics.sensors import PAPER_SENSOR, SENSORS
from unlens.optics.store import MANIFEST, is_mask, load_mask, save_mask
from unlens.progress import progress_bar

sensor_option = click.option(
    "--sensor",
    type=click.Choice(list(SENSORS), case_sensitive=False),
    metavar="NAME",
    help=", ".join(f"{name} ({sensor.camera})" for name, sensor in SENSORS.items()) + ".",
)
distance_option = click.option(
    "--distance", "distance_mm", type=Between(0.1, 200), metavar="MM", help="From mask to sensor."
)


@click.group()
def mask() -> None:
    """Design a mask, compute its PSF, and judge it beside others."""


@mask.command(epilog=f"KIND is one of: {', '.join(KINDS)}.")
@click.argument("kind", type=click.Choice(list(KINDS)), default="rml", metavar="[KIND]")
@click.option("-o", "--output", type=FOLDER, required=True, help="The folder to write.")
@sensor_option
@click.option("--aperture", type=(float, float), metavar="W H", help="Width and height in mm.")
@distance_option
@click.option("--source", "source_mm", type=float, metavar="MM", help="From scene to mask.")
@click.option("--lenslets", type=int, metavar="N", help="How many fill the aperture.")
@click.option("--focal", "focal_mm", type=(float, float), metavar="MM MM", help="Their range.")
@click.option(
    "--feature", "feature_um", type=float, metavar="UM", help="Grain, cell or ring, in µm."
)
@click.option("--spread", "spread_degrees", type=float, metavar="DEG", help="A diffuser's FWHM.")
@click.option("--index", "refractive_index", type=float, metavar="N", help="PDMS has 1.41.")
@click.option("--pitch", "pitch_um", type=float, metavar="UM", help="Of the height map, in µm.")
@click.option("--cells", "map_cells", type=int, metavar="N", help="The height map's side.")
@click.option("--seed", type=int, metavar="N", help="Another seed gives another mask.")
@json_option
def design(
    kind: str, output: Path, aperture: tuple[float, float] | None, as_json: bool, **given: Any
) -> None:
    """Design a mask, and write the files to make it from.

    With no options it is the ConvRML paper's random multi-focal lenslet mask. With --sensor, the
    preset is scaled to that sensor.
    """
    settings = {name: value for name, value in given.items() if value is not None}
    for option in design.params:
        if option.name in settings.keys() - KINDS[kind].model_fields.keys():
            raise click.UsageError(f"{option.opts[0]} does not apply to a mask of kind {kind}.")
    if aperture:
        settings["aperture_width_mm"], settings["aperture_height_mm"] = aperture
    chosen = make_design(kind, **settings)
    findings: dict[str, Any] = {}
    with progress_bar("Designing") as progress:
        if isinstance(chosen, RandomLenslets):
            chosen = chosen.optimised(progress)
            findings["focal_lengths_mm"] = chosen.focal_lengths_mm.round(3).tolist()
            findings["side_lobe"] = round(chosen.side_lobe(), 4)
        made = chosen.build(progress)
    record = {"kind": kind, **chosen.model_dump(mode="json"), **findings}
    files = save_mask(output, made, record)
    if as_json:
        return print_json({**record, "files": [output / name for name in files]})
    click.echo(
        f"{kind} for the {made.sensor.camera}: a {made.aperture_width_mm:g} × "
        f"{made.aperture_height_mm:g} mm aperture, {made.distance_mm:g} mm from the sensor."
    )
    depth = f", {made.cells.max():.1f} µm deep" if made.refractive_index else ""
    lobes = f" Highest side lobe: {findings['side_lobe']:.3f}." if findings else ""
    click.echo(f"{describe(made.cells.shape)} cells of {made.pitch_um:.3g} µm{depth}.{lobes}")
    click.echo(f"Wrote {', '.join(files)} in {output}.")


@mask.command()
@click.argument("name", metavar="[MASK]", default="rml")
@click.option("-o", "--output", type=PATH, required=True, help="A .png or .npy file, or a folder.")
@sensor_option
@distance_option
@click.option(
    "--source",
    "sources_mm",
    type=Between(min=1),
    multiple=True,
    metavar="MM",
    help="From point to mask, or inf. Repeat it for a folder of PSFs to refocus with.",
)
@click.option(
    "--wavelength",
    "wavelengths_nm",
    type=Between(300, 1200),
    multiple=True,
    metavar="NM",
    help="One for a grey PSF, or three for R, G and B.  [default: 610, 532, 460]",
)
@click.option("--broadband", is_flag=True, help="Five wavelengths a colour, as for a white LED.")
@click.option(
    "--downsample",
    type=click.IntRange(min=1),
    metavar="N",
    help="1 is the sensor's full size.  [default: to 480 pixels wide]",
)
@json_option
def psf(
    name: str,
    output: Path,
    sensor: str | None,
    distance_mm: float | None,
    sources_mm: tuple[float, ...],
    wavelengths_nm: tuple[float, ...],
    broadband: bool,
    downsample: int | None,
    as_json: bool,
) -> None:
    """Compute a mask's PSF by wave optics.

    MASK is a folder from `unlens mask design`, or a kind of mask for its preset.
    """
    if broadband and wavelengths_nm:
        raise click.UsageError("Give --broadband or --wavelength, not both.")
    to_file = bool(output.suffix) and not output.is_dir()
    if to_file and (output.suffix.lower() not in (".png", ".npy") or len(sources_mm) > 1):
        raise click.UsageError("-o is a .png or .npy file for one PSF, or a folder for several.")
    found = _find_mask(name, sensor)
    if found is None:
        raise InputError(
            f"{name}: This is neither a folder with a {MANIFEST} nor a kind of mask.",
            hint=f"The kinds are {', '.join(KINDS)}.",
        )
    shape = (
        downsampled(found.sensor.shape, downsample) if downsample else found.sensor.working_shape
    )
    colours = BROADBAND_NM if broadband else wavelengths_nm or RGB_NM
    written = []
    for source_mm in sorted(set(sources_mm)) or [found.source_mm]:
        placed = replace(found, source_mm=source_mm, distance_mm=distance_mm or found.distance_mm)
        with progress_bar(f"A point at {source_mm:g} mm") as progress:
            image = compute_psf(placed, shape, wavelengths_nm=colours, progress=progress)
        path = output if to_file else output / f"psf-{_sortable(source_mm)}.png"
        if path.suffix.lower() == ".npy":
            write_atomically(path, encode_npy(image))
        else:
            write_atomically(path, encode_png(as_counts(image / image.max())))
        written.append({"file": path, "shape": shape, "distance_mm": placed.distance_mm})
        if not as_json:
            click.echo(f"Wrote {path}: {describe(shape)}, of a point at {source_mm:g} mm.")
    if as_json:
        print_json(written)


@mask.command()
@click.argument("names", metavar="PSF...", nargs=-1, required=True)
@click.option("-o", "--output", type=FILE, help="Draw the plots in this .png, .svg or .pdf file.")
@click.option("--photos", type=FOLDER, help="Scenes for the information, in place of drawn ones.")
@sensor_option
@pixel_options
@json_option
def analyze(
    names: tuple[str, ...],
    output: Path | None,
    photos: Path | None,
    sensor: str | None,
    pixels: PixelSettings,
    as_json: bool,
) -> None:
    """Compare PSFs by MTF, side lobes and information.

    Each is a PSF file, a folder of them, a folder from `unlens mask design`, or a kind of mask.
    The last two also get their tolerance to mask distance.
    """
    if output:
        if output.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise click.UsageError("-o is a .png, .svg or .pdf file.")
        from unlens.optics.figure import draw_figure
    subjects: list[tuple[str, Mask | Image]] = []
    for name in names:
        if found := _find_mask(name, sensor):
            subjects.append((name, found))
            continue
        for path in list_images([Path(name)]):
            refuse_overwriting([path], [output] if output else [])
            subjects.append((str(path), read_psf(path, **pixels.model_dump())))
    with progress_bar("Reading photos") as progress:
        scenes = photo_scenes(list_photos(photos), progress) if photos else drawn_scenes()
    with progress_bar("Analysing") as progress:
        analyses = analyse_all(subjects, scenes, progress)
    if output:
        write_atomically(output, draw_figure(analyses, output.suffix[1:].lower()))
    if as_json:
        return print_json([analysis.summary() for analysis in analyses])
    _print_table(analyses)
    click.echo(f"Wrote {output}." if output else "For the plots, add -o plots.png.")


def _find_mask(name: str, sensor: str | None) -> Mask | None:
    """A designed mask comes before a preset of the same name."""
    if is_mask(Path(name)):
        stored = load_mask(Path(name))
        return replace(stored, sensor=SENSORS[sensor]) if sensor else stored
    return make_design(name, sensor or PAPER_SENSOR).build() if name in KINDS else None


def _sortable(distance_mm: float) -> str:
    """A distance for a file name, which sorts in order of distance whatever its decimals."""
    return "inf" if np.isinf(distance_mm) else f"{distance_mm:.2f}mm"


def _print_table(analyses: list[Analysis]) -> None:
    width = max(len(analysis.name) for analysis in analyses)
    click.echo(f"{'':{width}}  Mean MTF  Side lobe  Bits/pixel  At 4 bits  Sharp at")
    for analysis in analyses:
        span = "{:g} to {:g} mm".format(*analysis.tolerance.range_mm) if analysis.tolerance else "-"
        click.echo(
            f"{analysis.name:{width}}  {analysis.mean_mtf:8.4f}  {analysis.side_lobe:9.3f}  "
            f"{analysis.information_bits:10.3f}  {analysis.bits_by_bit_depth[4]:9.3f}  {span}"
        )
