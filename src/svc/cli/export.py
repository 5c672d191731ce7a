"""`svc export`"""

from __future__ import annotations

from pathlib import Path

import click

from svc.cli.options import PATH, model_option, so_vits_config_option
from svc.errors import UserError
from svc.files import check_place


@click.command("export", short_help="Write a voice as one safe file.")
@model_option
@so_vits_config_option
@click.option("-o", "--output", type=PATH, required=True, metavar="FILE.safetensors", help="Where to write it.")
@click.option("--trainable", is_flag=True, help="Keep the parts that --init-from needs, too.")
def command(model: Path | None, config: Path | None, output: Path, trainable: bool) -> None:
    """Write MODEL's weights, settings and speakers as a .safetensors file, without optimiser state."""
    if output.suffix != ".safetensors":
        raise UserError(f"Cannot write {output}: end the name with .safetensors.")

    check_place(output)

    from svc.cli.models import default_model, generator_file, open_model, stored_at
    from svc.compat.so_vits import checkpoints
    from svc.voice import TRAINING_ONLY, write_model_file

    model = model or default_model(config)
    foreign = generator_file(model)
    opened = checkpoints.open_start(foreign, None, config) if foreign and trainable else open_model(model, config)
    if output.exists() and output.samefile(opened.path):
        raise UserError(f"{output} is the model itself, and would be overwritten. Choose another -o.")
    if (there := stored_at(output)) and there.training:
        raise UserError(f"{output} is a run's checkpoint, and would be overwritten. Choose another -o.")
    opened.voice()  # fails if the weights do not fit
    groups = {name: opened.tensors(name) for name in (("generator", "discriminator") if trainable else ("generator",))}
    if not trainable:
        groups["generator"] = {k: v for k, v in groups["generator"].items() if not k.startswith(TRAINING_ONLY)}
    write_model_file(output, opened.info, groups)
    lacking = ["There are no discriminators to keep."] if trainable and not groups["discriminator"] else []
    click.echo("\n".join([*opened.notes, *lacking, f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB)."]))
