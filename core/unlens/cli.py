"""The `unlens` command: a table of subcommands, each imported only when it is called."""

import atexit
import gc
import io
import os
import pkgutil
import sys
from typing import Any, NamedTuple

import click

from unlens.errors import MissingExtraError, UnlensError


class Row(NamedTuple):
    target: str
    summary: str
    extra: str = ""


COMMANDS = {
    "demo": Row("unlens_device.cli:demo", "Watch a simulated lensless camera, live."),
    "reconstruct": Row("unlens.commands.reconstruct:reconstruct", "Turn captures into pictures."),
    "simulate": Row("unlens.commands.simulate:simulate", "Turn photos into captures."),
    "evaluate": Row("unlens.commands.evaluate:evaluate", "Score a method or model on a dataset."),
    "train": Row("unlens_models.cli:train", "Train a live model for your camera.", "train"),
    "distill": Row("unlens_models.cli:distill", "Make a live model of a large one.", "train"),
    "recipes": Row("unlens_models.cli:recipes", "List the models that can be trained.", "train"),
    "import": Row("unlens_models.convert:import_checkpoint", "Load a paper's checkpoint.", "train"),
    "export": Row("unlens_models.convert:export", "Write a model as one ONNX file.", "train"),
    "quantize": Row("unlens_models.convert:quantize", "Try a model in int8.", "train"),
    "experiment": Row("unlens_models.experiments.cli:experiment", "Rerun a paper's test.", "train"),
    "serve": Row("unlens_device.cli:serve", "Run the camera and its web pages."),
    "model": Row("unlens_device.models.cli:model", "Install or roll back this device's models."),
    "doctor": Row("unlens_device.doctor.cli:doctor", "Find what is wrong, and how to fix it."),
    "card": Row("unlens_device.install.cli:card", "Make a fresh SD card install unlens itself."),
    "rig": Row("unlens_host.cli:rig", "Plan, calibrate and run a capture rig.", "host"),
    "collect": Row("unlens_host.cli:collect", "Collect a dataset with a rig.", "host"),
    "dataset": Row("unlens.commands.dataset:dataset", "Check, import and export datasets.", "host"),
    "devices": Row("unlens_host.fleet.cli:devices", "List devices, with their health.", "host"),
    "pair": Row("unlens_host.fleet.cli:pair", "Get a key to a device's models.", "host"),
    "push": Row("unlens_host.fleet.cli:push", "Send a model to devices.", "host"),
    "rollback": Row("unlens_host.fleet.cli:rollback", "Take devices back one model.", "host"),
    "pull": Row("unlens_host.fleet.cli:pull", "Fetch a device's calibration and captures.", "host"),
    "mask": Row("unlens.commands.mask:mask", "Design a mask, compute its PSF, judge it.", "host"),
    "refocus": Row("unlens.commands.refocus:refocus", "Reconstruct a capture at several depths."),
    "cad": Row("unlens_cad.cli:cad", "Export the printable parts.", "cad"),
    "bench": Row("unlens.commands.bench:bench", "Time this machine."),
}


class CommandTable(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            command: click.Command = pkgutil.resolve_name(COMMANDS[cmd_name].target)
            return command
        import difflib

        if not ctx.resilient_parsing and (alike := difflib.get_close_matches(cmd_name, COMMANDS)):
            ctx.fail(f"No such command {cmd_name!r}. Did you mean {alike[0]!r}?")
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, row.summary) for name, row in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        """Turn expected failures into a message and exit status 1."""
        # The matrices here are small: waking BLAS threads costs more than they save.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows lacks most letters
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except UnlensError as error:
            raise click.ClickException(str(error)) from error
        except ModuleNotFoundError as error:
            row = COMMANDS.get(ctx.invoked_subcommand or "")
            if not (row and row.extra):
                raise
            missing = MissingExtraError(f"`unlens {ctx.invoked_subcommand}`", row.extra, error)
            raise click.ClickException(str(missing)) from error
        except MemoryError as error:
            raise click.ClickException("There is not enough memory for this.") from error
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has gone
        except OSError as error:
            where = f"{error.filename2 or error.filename}: " if error.filename else ""
            raise click.ClickException(f"{where}{error.strerror or error}.") from error


@click.group(cls=CommandTable, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="unlens")
def main() -> None:
    """A lensless camera as an appliance. Start with `unlens demo`."""
    atexit.register(gc.freeze)  # a last search for garbage would take a tenth of a cold start
