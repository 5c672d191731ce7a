"""`svc info`"""

from __future__ import annotations

from typing import Any

import click

import svc
from svc.cli.boundary import echo, import_torch
from svc.cli.options import PATH, so_vits_config_option


@click.command("info", short_help="Show a model's speakers, pitch ranges, sample rate and more.")
@click.argument("model", type=PATH, required=False)
@so_vits_config_option
def command(**options: Any) -> None:
    """Describe MODEL, which is anything that `svc infer -m` takes. The default is the run under logs/."""
    import_torch()
    info = svc.info(**options)
    echo("\n".join([*info.notes, str(info)]))
