"""`svc vc`"""

from __future__ import annotations

import os
import stat
import sys
from typing import Any

import click

import svc
from svc.cli import shared
from svc.cli.boundary import echo, import_torch, note
from svc.cli.shared import SAMPLE_RATE, Number
from svc.inference.live.timing import Timing


def _seconds(*names: str, help: str) -> Any:
    return click.option(*names, type=Number(0, 5), metavar="SECONDS", help=help)


@click.command("vc", short_help="Convert live: microphone to speakers, or through a pipe.")
@shared.model
@shared.speaker
@shared.transpose("auto moves speech to the voice's own pitch.", default="0", metavar="SEMITONES|auto")
@click.option("-l", "--list-devices", is_flag=True, help="List the sound devices, and exit.")
@click.option("-i", "--input-device", metavar="NUMBER|NAME", help="[default: the system's]")
@click.option("-o", "--output-device", metavar="NUMBER|NAME", help="[default: the system's]")
@click.option(
    "--pipe/--no-pipe",
    default=None,
    help="Raw PCM from standard input to standard output.  [default: if both are piped]",
)
@click.option("--rate", type=SAMPLE_RATE, metavar="HZ", help="[default: the output device's; in a pipe, the voice's]")
@click.option(
    "--format", "encoding", type=click.Choice(["s16le", "s32le", "f32le"]), help="Of a pipe.  [default: s16le]"
)
@click.option("--channels", type=click.IntRange(1, 64), metavar="N", help="Of a pipe.  [default: 1]")
@click.option(
    "--catch-up", is_flag=True, help="In a pipe from a recorder, drop whatever piles up, so that the lag never grows."
)
@_seconds("-b", "--block-seconds", help="Longer takes less computing.  [default: the shortest that this machine holds]")
@_seconds(
    "-aa",
    "--additional-infer-after-seconds",
    "ahead_seconds",
    help="Look-ahead.  [default: 0.035 or 0.1, by the voice]",
)
@_seconds("--buffer-seconds", help="The time allowed for computing a block.  [default: by how long one takes]")
@_seconds(
    "-ab",
    "--additional-infer-before-seconds",
    "before_seconds",
    help="What the voice hears again before each block.",
)
@_seconds("-cr", "--crossfade-seconds", "fade_seconds", help="Between blocks.")
@click.option("-db", "--db-thresh", type=Number(-200, 0), help="Mute what is quieter than this, in dB from full scale.")
@click.option("-ch", "--chunk-seconds", type=Number(0, 60), default=0.1, help="The span that -db judges at a time.")
@click.option(
    "-po", "--passthrough-original", "passthrough", is_flag=True, help="Play the input itself, to judge the latency."
)
@shared.finer_controls
@shared.tracker
@shared.precision
@shared.so_vits_config
@click.option("-p", "--pad-seconds", type=Number(0), hidden=True)
@click.option("-v", "--version", type=click.IntRange(1, 2), hidden=True)
def command(
    list_devices: bool,
    input_device: str | None,
    output_device: str | None,
    pipe: bool | None,
    rate: int | None,
    encoding: str | None,
    channels: int | None,
    catch_up: bool,
    pad_seconds: float | None,
    version: int | None,
    **options: Any,
) -> None:
    """Sing or speak into the microphone, and hear the voice. Wear headphones. Ctrl-C stops.

    \b
      svc vc -m voice.safetensors
      sox song.wav -t raw -r 44100 -c 1 -e signed -b 16 - | svc vc --pipe > result.raw
    """
    import_torch()
    from svc.api.live import convert_live
    from svc.inference.live.session import Pipe

    if list_devices:
        key = "> is the default input, < the default output, * both. Choose with -i and -o, by number or name."
        return echo(f"{svc.list_sound_devices()}\n{key}")
    names_device = input_device is not None or output_device is not None
    if pipe is None:
        pipe = not names_device and _is_piped(sys.stdin) and _is_piped(sys.stdout)
    if pipe and (names_device or sys.stdout.isatty()):
        raise click.UsageError("--pipe writes raw sound to standard output. Redirect that, and leave out -i and -o.")
    if not pipe and (encoding or channels or catch_up):
        raise click.UsageError("--format, --channels and --catch-up are for --pipe. Add it, or leave them out.")
    if catch_up and stat.S_ISREG(_mode(sys.stdin)):
        raise click.UsageError("--catch-up drops what is waiting, which of a file is all of it. Leave it out.")
    if pad_seconds is not None or version is not None:
        note("-p and -v have no effect: svc has one way to stream, and it needs no padding.")
    is_file = stat.S_IFMT(_mode(sys.stdin)) in (stat.S_IFREG, 0)
    ends = (
        Pipe(sys.stdin.buffer, sys.stdout.buffer, encoding or "s16le", channels or 1, catch_up, rate, is_file)
        if pipe
        else svc.find_sound_devices(input_device, output_device, rate)
    )
    timing = Timing(**{name: options.pop(name) for name in vars(Timing())})
    tuning = shared.take_tuning(options, absolute_thresh=options["db_thresh"] is not None)
    convert_live(ends, tuning=tuning, timing=timing, say=note, **options)


def _mode(stream: Any) -> int:
    try:
        return os.fstat(stream.fileno()).st_mode
    except (OSError, ValueError, AttributeError):
        return 0


def _is_piped(stream: Any) -> bool:
    return stat.S_IFMT(_mode(stream)) in (stat.S_IFIFO, stat.S_IFREG)
