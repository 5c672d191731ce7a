"""`svc demo`"""

from __future__ import annotations

import shlex
import sys
from pathlib import Path

import click

from svc.cli import infer
from svc.cli.options import PATH, config_option, set_option

_CLIPS, _CLIP_SECONDS, _SONG_SECONDS = 20, 5, 8


@click.command("demo", short_help="See it work, on a made-up singer, in about two minutes.")
@click.option(
    "-o",
    "--output",
    "folder",
    type=PATH,
    default="svc-demo",
    show_default=True,
    help="Where everything goes.",
)
@click.option(
    "--max-minutes",
    type=click.FloatRange(0, min_open=True),
    default=1.0,
    show_default=True,
    metavar="M",
    help="Training time.",
)
@config_option
@set_option
@click.pass_context
def command(
    context: click.Context, folder: Path, max_minutes: float, source: str | None, settings: tuple[str, ...]
) -> None:
    """Make recordings of a synthetic alto, train on them, and have her sing a synthetic baritone's tune."""
    from svc.data import synthetic
    from svc.data.audio import write_audio
    from svc.training.setup import resolve
    from svc.training.train import train

    data, run, song, result = (folder / name for name in ("alto", "run", "baritone.wav", "baritone-as-alto.wav"))
    setup = resolve(data, run, source, [f"train.max_minutes={max_minutes}", *settings], None)

    click.echo(f"1/3 Making recordings in {data}")
    for number in range(1, _CLIPS + 1):
        clip = synthetic.sing(synthetic.ALTO, _CLIP_SECONDS, number)
        write_audio(data / f"{number:02}.wav", [clip], synthetic.SAMPLE_RATE)
    write_audio(song, [synthetic.sing(synthetic.BARITONE, _SONG_SECONDS, 0)], synthetic.SAMPLE_RATE)

    click.echo("2/3 Training. The first run downloads the content encoder (290 MB).")
    if signal := train(setup, click.echo).signal:
        click.echo("Stopped and saved. Run the demo again to go on.")
        sys.exit(128 + signal)

    click.echo("3/3 Converting")
    context.invoke(infer.command, source=song, model=run, output=result, speaker=None, transpose="octave")
    click.echo(
        f"\nListen to {song}, then to {result}.\n"
        f"Try another key:\n  svc infer {shlex.quote(str(song))} -m {shlex.quote(str(run))} -t 17\n"
        "Then put 10 to 20 minutes of your own voice in a folder, and run:\n"
        "  svc train my_voice/\n  svc infer song.wav"
    )
