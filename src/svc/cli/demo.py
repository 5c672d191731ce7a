"""`svc demo`"""

from __future__ import annotations

import shlex
import sys
from pathlib import Path
from typing import Any

import click

from svc.cli import infer
from svc.cli.boundary import echo
from svc.cli.options import PATH, config_option, force_option, set_option
from svc.errors import UserError
from svc.utils.files import check_output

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
@force_option
@click.pass_context
def command(
    context: click.Context,
    folder: Path,
    max_minutes: float,
    config: str | None,
    settings: tuple[str, ...],
    overwrite: bool,
) -> None:
    """Make recordings of a synthetic alto, train on them, and have her sing a synthetic baritone's tune."""
    from svc.audio import synthetic
    from svc.audio.writing import Purpose, check_audio_output, write_audio
    from svc.checkpoint.runs import Run
    from svc.data.corpus import audio_files
    from svc.training.setup import resolve
    from svc.training.train import train

    data, run, song, result = (folder / name for name in ("alto", "run", "baritone.wav", "baritone-as-alto.wav"))
    clips = {data / f"{n:02}.wav": synthetic.sing(synthetic.ALTO, _CLIP_SECONDS, n) for n in range(1, _CLIPS + 1)}
    clips[song] = synthetic.sing(synthetic.BARITONE, _SONG_SECONDS, 0)
    if data.is_dir() and (stranger := next((path for path in audio_files(data) if path not in clips), None)):
        raise UserError(f"{stranger} is not the demo's, and would be trained on. Choose another -o.")
    for path in clips:
        check_output(path, "the demo's", lambda there: _holds(there, clips[there]), overwrite)
    if (latest := Run(run).latest()) and (
        [speaker.name for speaker in latest.info.speakers] != [data.name] or not data.is_dir()
    ):
        raise UserError(f"{run} is not the demo's run. Choose another -o.")
    check_audio_output(result, Purpose.RESULT, overwrite)
    setup = resolve(data, run, config, [f"train.max_minutes={max_minutes}", *settings], None)
    echo(f"1/3 Making recordings in {data}")
    for path, clip in clips.items():
        write_audio(path, [clip], synthetic.SAMPLE_RATE, None)
    echo("2/3 Training. The first run downloads the content encoder (290 MB).")
    if signal := train(setup, echo).signal:
        echo("Stopped and saved. Run the demo again to go on.")
        sys.exit(128 + signal)

    echo("3/3 Converting")
    context.invoke(infer.command, source=song, model=run, output=result, overwrite=overwrite, transpose="octave")
    echo(
        f"\nListen to {song}, then to {result}.\n"
        f"Try another key:\n  svc infer {shlex.quote(str(song))} -m {shlex.quote(str(run))} -t 17\n"
        "Then put 10 to 20 minutes of your own voice in a folder, and run:\n"
        "  svc train my_voice/\n  svc infer song.wav"
    )


def _holds(path: Path, samples: Any) -> bool:
    import numpy as np

    from svc.audio import synthetic
    from svc.audio.reading import AudioFile

    file = AudioFile(path, synthetic.SAMPLE_RATE)
    if round(file.seconds() * synthetic.SAMPLE_RATE) != len(samples):
        return False
    return np.allclose(np.concatenate(list(file)), samples, atol=1e-2)
