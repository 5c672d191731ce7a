"""`svc infer`"""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import Any, Callable, Iterator

import click
from click.core import ParameterSource

import svc
from svc import limits
from svc.cli import shared
from svc.cli.boundary import echo, import_torch, note
from svc.cli.shared import PATH, SAMPLE_RATE, Number
from svc.errors import UserError
from svc.utils.files import STANDARD_STREAM, no_temporary_room
from svc.utils.text_files import decode_text, read_stream

_FOR_TEXT = {"speed", "duration_noise", "sentence_pause", "language", "normalize", "raw_text", "reader"}
_FOR_TEXT |= {"lexicon"}
_FOR_BOTH = {"model", "config", "output", "overwrite", "speaker", "seed", "device", "precision", "compile"}
_FOR_BOTH |= {"noise_scale", "transpose", "encoder", "clusters", "cluster_ratio", "protect"}
_FOR_SCORES = {"track", "vibrato"}
_NOT_FOR_SCORES = {
    "separate",
    "separator",
    "start",
    "end",
    "max_chunk_seconds",
    "tracker",
    "pad_seconds",
    "predict_pitch",
}


@click.command("infer", short_help="Convert recordings into a voice, or have it sing a score or speak a text.")
@click.argument("source", type=PATH, metavar="[FILE|FOLDER]...", nargs=-1)
@click.option("--text", help="Speak this, or sing it to a score's melody.")
@click.option(
    "--text-file",
    type=PATH,
    metavar="FILE",
    help="The same, from text, Markdown, subtitles, HTML, EPUB or SSML; - for standard input.",
)
@shared.model
@click.option(
    "-o",
    "--output",
    "--output-path",
    type=PATH,
    metavar="OUT",
    help="A file, a video if the input is one, a folder, or - for WAV on standard output.  "
    "[default: NAME.out.wav, or FOLDER.out/]",
)
@shared.force
@shared.speaker
@shared.transpose(
    "auto moves speech to the voice's own pitch; octave does so by whole octaves, which keeps a song in key.  "
    "[default: 0; octave for a cover; auto for text]"
)
@shared.separate
@shared.separator
@click.option("--backing", type=PATH, metavar="FILE", help="Mix the result over this band.")
@click.option("--stems", is_flag=True, help="Also write the vocal, the band and each added line.")
@click.option("--start", metavar="TIME", help="Convert from here, as 83.5 or 1:23.5, and leave the rest as it is.")
@click.option("--end", metavar="TIME", help="Convert up to here.")
@click.option(
    "--harmony",
    type=int,
    multiple=True,
    metavar="STEPS",
    help="Add a line so many steps of the scale away: 2 is a third above. May be repeated.",
)
@click.option("--double", is_flag=True, help="Add a second take, and spread the two left and right.")
@click.option(
    "--autotune",
    is_flag=False,
    flag_value="chromatic",
    metavar="[KEY]",
    help="Move notes onto the scale of KEY, such as C or F#m, or else onto the nearest semitone.",
)
@click.option("--autotune-strength", type=Number(0, 1), metavar="X", help="How much of the way.  [default: 1]")
@click.option(
    "--formant",
    type=Number(-limits.FORMANT_SEMITONES, limits.FORMANT_SEMITONES),
    default=0,
    metavar="SEMITONES",
    help="Above 0 the singer sounds smaller, and below it larger. The pitch stays.",
)
@click.option(
    "--rate", type=SAMPLE_RATE, metavar="HZ", help="[default: the input's from 44100 up, and otherwise the voice's]"
)
@click.option("--bits", type=click.Choice(["16", "24", "32"]), help="32 is floating point.  [default: 24]")
@click.option("--track", metavar="PART", help="For a score: the part's number or name.  [default: the one with lyrics]")
@click.option("--vibrato", type=Number(0, limits.VIBRATO), default=1.0, metavar="X", help="For a score: 0 is none.")
@click.option("--speed", type=Number(0.1, 10), default=1.0, metavar="X", help="For text: 2 is twice as fast.")
@click.option("--duration-noise", type=Number(0, 2), help="For text: variation in rhythm.  [default: the voice's]")
@click.option("--sentence-pause", type=Number(0, 60), metavar="SECONDS", help="For text.  [default: the voice's]")
@click.option("--language", help="For text or lyrics: their language, such as de.  [default: the voice's]")
@click.option(
    "--lexicon", type=PATH, metavar="FILE", help="For text or lyrics: a word and how to say it, on each line."
)
@click.option("--normalize", is_flag=True, help="For text: raise each sentence to full scale, as Piper does.")
@click.option("--raw-text", is_flag=True, help="For text: leave numbers, dates and marks to espeak-ng, as Piper does.")
@click.option(
    "--reader",
    type=PATH,
    metavar="PIPER_VOICE",
    help="For text or lyrics, in a voice that converts: who reads it first.  [default: one for the language]",
)
@shared.tracker
@shared.finer_controls
@shared.precision
@shared.compile
@shared.so_vits_config
@click.option("-db", "--db-thresh", type=Number(-200, 0), help="Mute what is this many dB below the loudest part.")
@click.option("-ab/-nab", "--absolute-thresh/--no-absolute-thresh", default=False, help="Count -db from full scale.")
@click.option("-ch", "--chunk-seconds", type=Number(0, 60), default=0.5, help="The span that -db judges at a time.")
@click.option("-p", "--pad-seconds", type=Number(0, 60), help="Silence that the model hears before and after.")
@click.option("-mc", "--max-chunk-seconds", type=Number(0), default=10, help="Convert this much at a time, up to 60 s.")
@click.option("-re", "--recursive", is_flag=True, hidden=True, expose_value=False)  # folders always are
def command(source: tuple[Path, ...], text: str | None, text_file: Path | None, **options: Any) -> None:
    """Sing or speak a recording in a trained voice, keeping its melody, timing and dynamics.

    A song with its band becomes a cover: the vocal is separated, converted and mixed back.

    A score (MIDI, MusicXML or OpenUtau) is sung with its lyrics, or with those of --text.

    With no recording, speak --text, --text-file or standard input.
    """
    from svc.dsp.notes import scale_of  # here, since it loads NumPy
    from svc.scores.opening import is_score

    key = options["autotune"]
    if key and os.path.exists(key) and not scale_of(key):  # a recording after a bare --autotune
        source, options["autotune"] = (Path(key), *source), "chromatic"
    score = source[0] if len(source) == 1 and is_score(source[0]) else None
    if sum(given is not None for given in (None if score else source or None, text, text_file)) > 1:
        raise click.UsageError("Give one of a recording, --text and --text-file. A text of several words needs quotes.")
    if not source and text is None and text_file is None and sys.stdin.isatty():
        raise click.UsageError("Give a recording to convert, or --text or --text-file to speak.")
    is_piped = options["output"] == STANDARD_STREAM
    is_book = text_file is not None and text_file.suffix.lower() == ".epub"
    if is_piped and (len(source) > 1 or any(map(os.path.isdir, source)) or options["stems"] or is_book):
        raise click.UsageError("-o - has room for one result, and this would make several. Give -o a name.")
    if is_piped and sys.stdout.isatty():
        raise click.UsageError("-o - would write sound to the terminal. Pipe it into a player, or give -o a name.")
    import_torch()
    with _piped(options) if is_piped else nullcontext(echo) as show:
        if score:
            wanted = set(options) - _NOT_FOR_SCORES - (_FOR_TEXT - {"language", "lexicon", "reader"})
            show(str(_sing(score, text, text_file, **_only(options, wanted))))
        elif source and source != (STANDARD_STREAM,):
            _convert(source, show, **_only(options, set(options) - _FOR_TEXT - _FOR_SCORES))
        else:
            show(str(_speak(text, text_file, **_only(options, _FOR_TEXT | _FOR_BOTH))))


@contextmanager
def _piped(options: dict[str, Any]) -> Iterator[Callable[[str], None]]:
    """Send the result to standard output by way of a file, so that its header has its length. Its name is not shown."""
    with no_temporary_room():
        temporary = tempfile.TemporaryDirectory()
    with temporary as folder:
        options["output"] = Path(folder, "result.wav")
        with redirect_stdout(sys.stderr):  # a separator may print
            yield lambda _: None
        with open(options["output"], "rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
        sys.stdout.flush()


def _only(options: dict[str, Any], wanted: set[str]) -> dict[str, Any]:
    context = click.get_current_context()
    for option in context.command.params:
        name = str(option.name)
        if name in options.keys() - wanted and context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            other_task = "speaking a text" if name in _FOR_TEXT else "converting a recording"
            other_task = "singing a score" if name in _FOR_SCORES else other_task
            raise click.UsageError(f"{max(option.opts, key=len)} is for {other_task}. Leave it out.")
    return {name: options[name] for name in wanted}


def _convert(source: tuple[Path, ...], show: Callable[[str], None], **options: Any) -> None:
    def on_file(file: svc.Converted) -> None:
        show(f"{file.output} ({file.semitones:+.1f} semitones)" if is_chosen else str(file.output))

    is_chosen = isinstance(options["transpose"], str)
    tuning = shared.take_tuning(options, options.pop("absolute_thresh"))
    done = svc.convert(source, tuning=tuning, say=note, on_file=on_file, **options)
    if done.failed:
        total = len(done.files) + len(done.failed)
        heading = [f"{len(done.failed)} of {total} files were not converted:"] if total > 1 else []
        raise click.ClickException("\n  ".join(heading + done.failed))


def _sing(score: Path, text: str | None, text_file: Path | None, **options: Any) -> Path:
    if text_file == STANDARD_STREAM:
        piped = read_stream(sys.stdin.buffer, "Standard input")
        text, text_file = decode_text(piped, "Standard input", options["language"] or "en"), None
    tuning = shared.take_tuning(options, options.pop("absolute_thresh"))
    return svc.sing(score, text=text, text_file=text_file, tuning=tuning, say=note, **options)


def _speak(text: str | bytes | None, text_file: Path | None, **options: Any) -> Path:
    if text is None and text_file in (None, STANDARD_STREAM):
        text, text_file = read_stream(sys.stdin.buffer, "Standard input"), None
        if not text.strip():
            raise UserError("There is nothing to do. Give a recording, --text, --text-file, or text on standard input.")
        if text.startswith(b"PK\3\4"):
            raise UserError("Standard input holds a book or an archive. Save it, and give the .epub to --text-file.")
    return svc.speak(text, text_file=text_file, say=note, **options)
