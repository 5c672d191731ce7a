"""`svc info`"""

from __future__ import annotations

from pathlib import Path

import click

import svc
from svc.cli import shared
from svc.cli.boundary import echo, import_torch
from svc.cli.shared import PATH


@click.command("info", short_help="Show a model's speakers, pitch ranges, sample rate and more.")
@click.argument("named", metavar="[MODEL]", type=PATH, required=False)
@shared.model
@shared.so_vits_config
def command(named: Path | None, model: Path | None, config: Path | None) -> None:
    """Describe MODEL, which is any voice but a clip. The default is the run under logs/."""
    if named and model and named != model:
        raise click.UsageError(f"Give one model, not both {named} and {model}.")
    import_torch()
    info = svc.info(model or named, config=config)
    echo("\n".join([*info.notes, str(info)]))
