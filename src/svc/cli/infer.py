"""`svc infer`"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from svc.cli import converting
from svc.cli.boundary import echo, import_torch
from svc.cli.options import (
    PATH,
    Number,
    compile_option,
    force_option,
    model_option,
    precision_option,
    so_vits_config_option,
    tracker_option,
)
from svc.cli.speak import STANDARD_INPUT, speak
from svc.errors import AudioError

if TYPE_CHECKING:
    from svc.inference.convert import Transpose

_LONGEST_CHUNK_SECONDS = 60.0  # attention takes memory by the square of the length
_FOR_TEXT = {"speed", "duration_noise", "sentence_pause", "language", "normalize"}
_FOR_BOTH = {"model", "config", "output", "overwrite", "speaker", "seed", "device", "precision", "compile"}
_FOR_BOTH |= {"noise_scale"}


@click.command("infer", short_help="Convert recordings into a voice, or speak a text with it.")
@click.argument("source", type=PATH, metavar="[FILE|FOLDER]", required=False)
@click.option("--text", help="Speak this, with a tts or Piper voice.")
@click.option("--text-file", type=PATH, metavar="FILE", help="Speak what it holds; - for standard input.")
@model_option
@click.option(
    "-o",
    "--output",
    "--output-path",
    type=PATH,
    metavar="OUT",
    help="A file or a folder.  [default: NAME.out.wav, or FOLDER.out/]",
)
@force_option
@converting.speaker_option
@click.option(
    "-t",
    "--transpose",
    default="0",
    callback=converting.parse_transpose,
    metavar="SEMITONES|auto|octave",
    help="auto moves speech to the voice's own pitch; octave does so by whole octaves, which keeps a song in key.",
)
@click.option("--speed", type=Number(0.1, 10), default=1.0, metavar="X", help="For text: 2 is twice as fast.")
@click.option("--duration-noise", type=Number(0, 2), help="For text: variation in rhythm.  [default: the voice's]")
@click.option("--sentence-pause", type=Number(0, 60), metavar="SECONDS", help="For text.  [default: the voice's]")
@click.option("--language", help="For text: read it as this language, such as de.  [default: the voice's]")
@click.option("--normalize", is_flag=True, help="For text: raise each sentence to full scale, as Piper does.")
@tracker_option
@converting.finer_options
@precision_option
@compile_option
@so_vits_config_option
@click.option("-db", "--db-thresh", type=Number(-200, 0), help="Mute what is this many dB below the loudest part.")
@click.option("-ab/-nab", "--absolute-thresh/--no-absolute-thresh", default=False, help="Count -db from full scale.")
@click.option("-ch", "--chunk-seconds", type=Number(0, 60), default=0.5, help="The span that -db judges at a time.")
@click.option("-p", "--pad-seconds", type=Number(0, 60), help="Silence that the model hears before and after.")
@click.option("-mc", "--max-chunk-seconds", type=Number(0), default=10, help="Convert this much at a time, up to 60 s.")
@click.option("-re", "--recursive", is_flag=True, hidden=True, expose_value=False)  # folders always are
def command(source: Path | None, text: str | None, text_file: Path | None, **options: Any) -> None:
    """Sing or speak a recording in a trained voice, keeping its melody, timing and dynamics.

    The recording should hold one voice, without accompaniment.

    With no recording, speak --text, --text-file or standard input.
    """
    if sum(given is not None for given in (source, text, text_file)) > 1:
        raise click.UsageError("Give one of a recording, --text and --text-file. A text of several words needs quotes.")
    if source is None and text is None and text_file is None and sys.stdin.isatty():
        raise click.UsageError("Give a recording to convert, or --text or --text-file to speak.")
    if source is not None and source != STANDARD_INPUT:
        _convert(source, **_only(options, set(options) - _FOR_TEXT, "speaking a text"))
    else:
        speak(text, text_file or STANDARD_INPUT, **_only(options, _FOR_TEXT | _FOR_BOTH, "converting a recording"))


def _only(options: dict[str, Any], wanted: set[str], other_task: str) -> dict[str, Any]:
    context = click.get_current_context()
    for option in context.command.params:
        name = str(option.name)
        if name in options.keys() - wanted and context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"{max(option.opts, key=len)} is for {other_task}. Leave it out.")
    return {name: options[name] for name in wanted}


def _convert(
    source: Path,
    model: Path | None,
    config: Path | None,
    output: Path | None,
    overwrite: bool,
    speaker: str | None,
    transpose: Transpose,
    seed: int,
    encoder: str | None,
    device: str,
    precision: str | None,
    compile: bool | None,
    max_chunk_seconds: float,
    **finer: Any,
) -> None:
    from svc.inference.jobs import plan_jobs

    plan_jobs(source, output, overwrite or output is None)  # mistakes, before seconds of imports
    import_torch(huge_pages=True)

    from svc.api.voices import load_voice
    from svc.audio.reading import AudioFile
    from svc.audio.writing import Purpose, check_output_format, write_audio
    from svc.utils import memory
    from svc.utils.progress import Stage

    voice = load_voice(model, config=config, device=device, precision=precision, encoder=encoder, compile=bool(compile))
    voice.require_converting(source)
    keep_suffix = voice.info.config.analysis.convention == "so-vits"  # that program's scripts count on it
    jobs = plan_jobs(source, output, overwrite, keep_suffix)
    number, rate = converting.chosen_speaker(voice, speaker), voice.sample_rate
    tuning = converting.tuning_of(voice.info, **finer)
    for job in jobs:
        check_output_format(job.output, rate, AudioFile(job.source, rate).seconds())
    for note in voice.notes:
        echo(note, err=True)
    memory.keep_heap_small()
    chunk_seconds = min(max_chunk_seconds or _LONGEST_CHUNK_SECONDS, _LONGEST_CHUNK_SECONDS)
    converter = voice.converter(tuning, chunk_seconds)
    if transpose == "octave" and len(jobs) > 1:  # or the lines of one song could move apart
        transpose = converter.octave_shift([AudioFile(job.source, rate) for job in jobs], number)
        echo(f"Moving every file by {transpose:+.0f} semitones.", err=True)
    failures = []
    for job in jobs:
        try:
            with memory.reported(f"converting {job.source}", f"Lower -mc, as in: -mc {chunk_seconds / 2:g}"):
                conversion = converter.convert(AudioFile(job.source, rate), number, transpose, seed)
                with Stage(job.source.name, conversion.samples) as bar:
                    write_audio(job.output, bar.through(conversion.blocks, len), rate, Purpose.RESULT)
        except AudioError as error:
            failures.append(str(error))
        else:
            moved = f" ({conversion.semitones:+.1f} semitones)" if isinstance(transpose, str) else ""
            echo(f"{job.output}{moved}")
    if failures:
        heading = [f"{len(failures)} of {len(jobs)} files were not converted:"] if len(jobs) > 1 else []
        raise click.ClickException("\n  ".join(heading + failures))
