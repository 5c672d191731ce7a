"""`svc init`"""

from __future__ import annotations

import shlex
from pathlib import Path

import click

from svc.cli.boundary import echo
from svc.cli.options import PATH, force_option
from svc.utils.files import check_output, write_text


@click.command("init", short_help="Write a commented settings file to edit.")
@click.argument("file", type=PATH, default="svc.yaml")
@click.option("-c", "--config", "preset", metavar="PRESET", help="The preset to start from.  [default: sing-fast]")
@force_option
def command(file: Path, preset: str | None, overwrite: bool) -> None:
    """Write a preset, with its comments, to FILE (default: svc.yaml)."""
    from svc.config import DEFAULT_PRESET, preset_text

    text = preset_text(preset or DEFAULT_PRESET)
    check_output(file, "this preset", lambda there: there.read_bytes() == text.encode(), overwrite)
    write_text(file, text)
    echo(f"Wrote {file}. Edit it, then run: svc train DATA -c {shlex.quote(str(file))}")
