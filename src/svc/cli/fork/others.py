"""`svc clean`, and the commands that only say what to use instead."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

import click

from svc.cli.boundary import echo
from svc.errors import UserError, printable

_INSTEAD = {
    "pre-sd": "Separate the speakers with pyannote.audio, and put each one's clips in a folder under dataset_raw/.",
    "pre-classify": "Sort the clips in a file manager, into a folder for each speaker under dataset_raw/.",
    "onnx": "Use `svc export -o voice.onnx`.",
    "gui": "Use `svc infer song.wav`; `svc infer --help` lists the same controls.",
}


@click.command("clean", short_help="Delete dataset/ and filelists/, after asking.")
@click.option("--checkpoints", is_flag=True, help="Delete logs/ too, with every trained model in it.")
def clean(checkpoints: bool) -> None:
    """Delete what pre-resample and pre-config made. Recordings in dataset_raw/ and configs are kept."""
    folders = [Path(name) for name in ("dataset", "filelists", *["logs"] * checkpoints) if Path(name).is_dir()]
    if not folders:
        echo("There is nothing to delete here.")
        return
    if Path("dataset") in folders and not Path("dataset_raw").is_dir():
        echo("There is no dataset_raw/ here, so dataset/ may be the only copy of your recordings.")
    click.confirm(f"Delete {', '.join(f'{folder}/' for folder in folders)} in {printable(os.getcwd())}?", abort=True)
    for folder in folders:
        try:
            folder.unlink() if folder.is_symlink() else shutil.rmtree(folder)
        except OSError as error:
            raise UserError(f"Cannot delete {error.filename}: {error.strerror}. Check its permissions.") from None
    echo("Deleted." if checkpoints else "Deleted. Trained models in logs/ are kept.")


def _absent(name: str) -> click.Command:
    @click.command(name, hidden=True, add_help_option=False, context_settings={"ignore_unknown_options": True})
    @click.argument("arguments", nargs=-1, type=click.UNPROCESSED, expose_value=False)
    def command() -> None:
        raise UserError(f"svc has no {name}. {_INSTEAD[name]}")

    return command


ABSENT = [_absent(name) for name in _INSTEAD]
