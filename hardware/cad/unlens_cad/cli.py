"""`unlens cad`."""

from pathlib import Path

import click

from unlens.commands.options import FOLDER, json_option, print_json
from unlens.progress import progress_bar
from unlens_cad.dimensions import CAMERAS, changed, listed, source_of
from unlens_cad.stack import stack_for


@click.command()
@click.argument("patterns", metavar="[PART]...", nargs=-1)
@click.option("-o", "--output", type=FOLDER, help="The folder for the STL and STEP files.")
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=MM",
    help="Change a dimension, such as module2.sensor_height=1.5.",
)
@click.option("--list", "list_dimensions", is_flag=True, help="List the dimensions.")
@click.option(
    "--stack",
    type=(click.Choice(list(CAMERAS)), float),
    metavar="CAMERA MM",
    help=f"The holder for this mask distance. Cameras: {', '.join(CAMERAS)}.",
)
@json_option
def cad(
    patterns: tuple[str, ...],
    output: Path | None,
    settings: tuple[str, ...],
    list_dimensions: bool,
    stack: tuple[str, float] | None,
    as_json: bool,
) -> None:
    """Export the printable parts, turned ready to print, with a picture of them all.

    Each PART is a name or a pattern such as 'card-*'. With none, all are exported.
    """
    if list_dimensions == bool(output or stack):
        raise click.UsageError("Give -o, --stack or both, or else --list.")
    if not all("=" in setting for setting in settings):
        raise click.UsageError("--set takes a name, an equals sign and a number.")
    size = changed({k.strip(): v for k, _, v in (text.partition("=") for text in settings)})
    result: dict[str, object] = {}
    lines = []
    if list_dimensions:
        for name, value in listed(size):
            result[name] = value
            lines.append(f"{name:24} {value:6g}  {source_of(name)}".rstrip())
    if stack:
        camera, distance = stack
        found = stack_for(size.board(camera), distance)
        result |= {"pieces": found.pieces, "distance_mm": found.distance}
        lines.append(f"With {' + '.join(found.pieces)}, the mask is at {found.distance:g} mm.")
        patterns += (f"base-{camera}", *found.pieces, f"card-{camera}-*", "cover")
    if output:
        from unlens_cad.export import export_assembly, export_parts  # build123d takes seconds

        with progress_bar("Building parts") as progress:
            result["parts"] = names = export_parts(patterns or ["*"], size, output, progress)
            if stack:
                export_assembly(*stack, size, output)
        lines.append(f"Wrote {len(names)} parts as STL and STEP in {output}, with pictures.")
    if as_json:
        return print_json(result)
    click.echo("\n".join(lines))
