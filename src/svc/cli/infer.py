"""`svc infer`"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator

import click
from click.core import ParameterSource

from svc.cli.boundary import import_torch
from svc.cli.options import (
    PATH,
    Number,
    compile_option,
    model_option,
    precision_option,
    so_vits_config_option,
    tracker_option,
)
from svc.cli.speak import STANDARD_INPUT, speak
from svc.errors import AudioError, UserError

if TYPE_CHECKING:
    import numpy as np

    from svc.inference.convert import Conversion, Transpose
    from svc.inference.tuning import Tuning
    from svc.voice import VoiceInfo

_MOST_SEMITONES = 48
_LONGEST_CHUNK_SECONDS = 60.0  # attention takes memory by the square of the length
_USUAL_THRESHOLD_DB = -20.0
_FOR_TEXT = {"speed", "duration_noise", "sentence_pause", "language", "normalize"}
_FOR_BOTH = {"model", "config", "output", "speaker", "seed", "accelerator", "precision", "compile", "noise_scale"}


def _transpose(_context: click.Context, _option: click.Parameter, text: str) -> float | str:
    if text in ("auto", "octave"):
        return text
    try:
        if abs(float(text)) <= _MOST_SEMITONES:
            return float(text)
    except ValueError:
        pass
    raise click.BadParameter(
        f"{text!r} should be auto, octave, or semitones from -{_MOST_SEMITONES} to {_MOST_SEMITONES}."
    )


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
@click.option("-s", "--speaker", metavar="SPEAKER", help="A name or a number, if the voice has several.")
@click.option(
    "-t",
    "--transpose",
    default="0",
    callback=_transpose,
    metavar="SEMITONES|auto|octave",
    help="auto moves speech to the voice's own pitch; octave does so by whole octaves, which keeps a song in key.",
)
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Another seed gives another take.")
@click.option("-n", "--noise-scale", type=Number(0, 10), help="Variation between takes.  [default: the voice's]")
@click.option("--speed", type=Number(0.1, 10), default=1.0, metavar="X", help="For text: 2 is twice as fast.")
@click.option("--duration-noise", type=Number(0, 2), help="For text: variation in rhythm.  [default: the voice's]")
@click.option("--sentence-pause", type=Number(0, 60), metavar="SECONDS", help="For text.  [default: the voice's]")
@click.option("--language", help="For text: read it as this language, such as de.  [default: the voice's]")
@click.option("--normalize", is_flag=True, help="For text: raise each sentence to full scale, as Piper does.")
@tracker_option
@click.option("-k", "--cluster-model-path", "clusters", type=PATH, metavar="FILE", help="From `svc train-cluster`.")
@click.option(
    "-r", "--cluster-infer-ratio", "ratio", type=Number(0, 1), help="More gives more likeness and less clarity."
)
@click.option("--follow-level/--no-follow-level", default=True, help="Take the input's dynamics.  [default: do]")
@click.option("--encoder", metavar="FOLDER", help="The voice's content encoder, if it has moved.")
@click.option(
    "--accelerator",
    "-d",
    "--device",
    default="auto",
    metavar="auto|cpu|cuda[:N]|mps",
    help="auto: a GPU if there is one.",
)
@precision_option
@compile_option
@so_vits_config_option
@click.option(
    "-a/-na",
    "--auto-predict-f0/--no-auto-predict-f0",
    "predict_pitch",
    default=False,
    help="Replace the melody with the speaker's own intonation; for speech, with a full-size model.",
)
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
    speaker: str | None,
    transpose: Transpose,
    seed: int,
    encoder: str | None,
    accelerator: str,
    precision: str | None,
    compile: bool | None,
    max_chunk_seconds: float,
    **finer: Any,
) -> None:
    from svc.inference.jobs import plan_jobs

    jobs = plan_jobs(source, output)
    import_torch()

    from svc import memory, runtime
    from svc.cli.models import open_model
    from svc.data.audio import AudioFile, check_output_format, write_audio
    from svc.inference.convert import Converter
    from svc.progress import progress_bar

    device, opened = runtime.choose_device(accelerator), open_model(model, config)
    info, notes = opened.info, list(opened.notes)
    if info.config.reads_text:
        raise UserError(f"{opened.path} reads text, and cannot convert {source}. Use --text or --text-file.")
    if info.config.analysis.convention == "so-vits":  # scripts written for that program count on these
        jobs = plan_jobs(source, output, keep_suffix=True)
        if speaker is None and len(info.speakers) > 1:
            speaker = _first_speaker(info)
            notes.append(f"Using the first speaker, {speaker}. Choose another with -s.")
    number, rate, tuning = info.speaker_number(speaker), info.config.audio.sample_rate, _tuning(info, **finer)
    for job in jobs:
        check_output_format(job.output, rate, AudioFile(job.source, rate).seconds())
    for note in notes:
        click.echo(note, err=True)
    runtime.keep_heap_small()
    chunk_seconds = min(max_chunk_seconds or _LONGEST_CHUNK_SECONDS, _LONGEST_CHUNK_SECONDS)
    precision = runtime.choose_precision(precision or "auto", device)
    converter = Converter(opened.voice(), device, encoder, chunk_seconds, tuning, precision, bool(compile))
    del opened  # it may hold a whole checkpoint
    failures = []
    for job in jobs:
        try:
            with memory.reported(f"converting {job.source}", f"Lower -mc, as in: -mc {chunk_seconds / 2:g}"):
                conversion = converter.convert(AudioFile(job.source, rate), number, transpose, seed)
                layout = "{desc}: {percentage:3.0f}%|{bar}| {remaining} left"
                with progress_bar(job.source.name, conversion.samples, layout, leave=False, delay=2) as bar:
                    write_audio(job.output, _counted(conversion, bar), rate)
        except AudioError as error:
            failures.append(str(error))
        else:
            moved = f" ({conversion.semitones:+.1f} semitones)" if isinstance(transpose, str) else ""
            click.echo(f"{click.format_filename(job.output)}{moved}")
    if failures:
        heading = [f"{len(failures)} of {len(jobs)} files were not converted:"] if len(jobs) > 1 else []
        raise click.ClickException("\n  ".join(heading + failures))


def _first_speaker(info: VoiceInfo) -> str:
    """Rows that svc has trained come before others, and rows with no name come last."""
    ranks = [(each.median_hz is None, each.name == str(row), row, each.name) for row, each in enumerate(info.speakers)]
    return min(ranks)[-1]


def _tuning(
    info: VoiceInfo,
    clusters: Path | None,
    ratio: float | None,
    db_thresh: float | None,
    absolute_thresh: bool,
    chunk_seconds: float,
    **plain: Any,
) -> Tuning:
    from svc.compat.so_vits.kmeans import read_kmeans
    from svc.features.clusters import read_clusters
    from svc.inference.tuning import Gate, Tuning

    if ratio and clusters is None:
        raise UserError("-r needs clusters to blend with. Make them with `svc train-cluster`, and give them with -k.")
    if clusters is not None and ratio is None:
        click.echo("-k has no effect without -r. Try -r 0.5.", err=True)
    if clusters is not None and ratio:
        names = [speaker.name for speaker in info.speakers]
        loaded = read_clusters(clusters) if clusters.suffix == ".safetensors" else read_kmeans(clusters, names)
        plain.update(clusters=loaded, cluster_ratio=ratio)
    if absolute_thresh and db_thresh is None:
        db_thresh = _USUAL_THRESHOLD_DB
    return Tuning(gate=None if db_thresh is None else Gate(db_thresh, absolute_thresh, chunk_seconds), **plain)


def _counted(conversion: Conversion, bar: Any) -> Iterator[np.ndarray]:
    for block in conversion.blocks:
        bar.update(len(block))
        yield block
