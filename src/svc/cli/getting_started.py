"""`svc demo`, `svc init` and `svc doctor`. The last two work without torch."""

from __future__ import annotations

import sys
import textwrap
from pathlib import Path
from typing import Any

import click

from svc.cli import shared
from svc.cli.boundary import echo
from svc.cli.shared import PATH, Number
from svc.errors import UserError
from svc.text import espeak
from svc.utils import shell
from svc.utils.files import check_output, write_text


@click.command("demo", short_help="See it work, on a made-up singer.")
@click.option("-o", "--output", type=PATH, default="svc-demo", show_default=True, help="Where everything goes.")
@click.option("--max-minutes", type=Number(0, min_open=True), metavar="M", help="Of training, in place of 80 steps.")
@shared.config
@shared.settings
@shared.force
def demo(**options: Any) -> None:
    """Make recordings of a synthetic alto, train on them, and have her sing a synthetic baritone's tune."""
    from svc.api.demo import demo

    done = demo(**options, say=echo)
    if done.signal:
        echo("Stopped and saved. Run the demo again to go on.")
        sys.exit(128 + done.signal)
    rhyme = f" In {done.rhyme}, she sings from notes and words." if done.rhyme else ""
    echo(
        f"\nListen to {done.song}, then to {done.result}.{rhyme}\n"
        f"Try another key:\n  svc infer {shell.quote(done.song)} -m {shell.quote(done.run)} -t 17\n"
        "Then record a minute of your own voice, and run:\n"
        "  svc train me.wav\n  svc infer song.wav"
    )


@click.command("init", short_help="Write a commented settings file to edit.")
@click.argument("file", type=PATH, default="svc.yaml")
@click.option("-c", "--config", metavar="PRESET", help="The preset to start from.  [default: sing-fast]")
@shared.force
def init(file: Path, config: str | None, overwrite: bool) -> None:
    """Write a preset, with its comments, to FILE (default: svc.yaml)."""
    from svc.config.load import DEFAULT_PRESET, preset_text

    text = preset_text(config or DEFAULT_PRESET)
    check_output(file, "this preset", lambda there: there.read_bytes() == text.encode(), overwrite)
    write_text(file, text)
    echo(f"Wrote {file}. Edit it, then run: svc train DATA -c {shell.quote(file)}")


@click.command("doctor", short_help="Check this installation, or a config for the IPU.")
@click.option("--ipu", is_flag=True, help="Check the training step against PopTorch's rules. Needs no SDK.")
@click.option("--languages", is_flag=True, help="List the languages that espeak-ng can read, and nothing else.")
@shared.config
@shared.settings
def doctor(ipu: bool, languages: bool, config: str | None, settings: tuple[str, ...]) -> None:
    """Report versions, devices and extras. With -c or --set, check those settings too.

    With --ipu, trace a training step on the CPU, list whatever an IPU could not run, and estimate the memory
    that each IPU needs.
    """
    if languages:
        echo(textwrap.fill(" ".join(sorted(espeak.languages())), 100, break_on_hyphens=False))
        return
    from svc.utils.installation import survey  # slow to import, for --help

    broken = []
    for line in () if ipu else survey():
        echo(f"{line.name:12} {line.state}")
        broken += [line.name] * line.broken
    if broken:
        raise UserError(f"This installation needs repair ({', '.join(broken)}). The lines above say how.")
    if ipu or config or settings:
        from svc.config import DEFAULT_PRESET, load_config

        loaded = load_config(config or DEFAULT_PRESET, [*settings, "train.accelerator=ipu"] if ipu else settings)
        echo(f"The settings of {config or DEFAULT_PRESET} are valid.")
        if ipu:
            from svc.training.ipu.report import audit_report

            for text in audit_report(loaded):
                echo(text)
