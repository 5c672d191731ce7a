"""The options that several subcommands share, and what those of `svc infer` and `svc vc` come to."""

from __future__ import annotations

import math
from functools import reduce
from pathlib import Path
from typing import Any, Callable

import click

import svc
from svc import limits
from svc.cli.boundary import note
from svc.errors import UserError

PATH = click.Path(path_type=Path)
SAMPLE_RATE = click.IntRange(limits.LOWEST_SAMPLE_RATE, limits.HIGHEST_SAMPLE_RATE)
Options = Callable[[Any], Any]
_USUAL_THRESHOLD_DB = -20.0


class Number(click.FloatRange):
    """A range that NaN does not slip through."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


def together(*options: Options) -> Options:
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


config = click.option("-c", "--config", "--config-path", metavar="PRESET|FILE", help="Settings.  [default: sing-fast]")
settings = click.option(
    "--set",
    "settings",
    metavar="KEY=VALUE",
    multiple=True,
    help="Change one setting, as in train.batch_size=8.",
)
model = click.option(
    "-m",
    "--model",
    "--model-path",
    type=PATH,
    metavar="MODEL",
    help="A run folder, a checkpoint, an exported voice, a clip (to sing, speak or export with), "
    "an RVC voice's .zip or .pth, a G_*.pth, a Piper voice's .onnx or name, or a Hugging Face repository.  "
    "[default: the run under logs/]",
)
so_vits_config = click.option(
    "-c",
    "--config",
    "--config-path",
    type=PATH,
    metavar="FILE",
    help="The config.json of a G_*.pth, or a Piper voice's JSON.",
)
tracker = click.option(
    "-fm",
    "--f0-method",
    "tracker",
    type=click.Choice(["builtin", "crepe", "crepe-tiny", "parselmouth", "dio", "harvest"]),
    help="The pitch tracker. All but builtin need the pitch extra.",
)
precision = click.option(
    "--precision", type=click.Choice(["auto", "32", "bf16-mixed", "16-mixed"]), help="auto: the fastest safe one."
)
compile = click.option("--compile/--no-compile", default=None, help="Use torch.compile, which takes minutes to start.")
encoder = click.option("--encoder", metavar="FOLDER", help="The voice's content encoder, if it has moved.")
device = click.option(
    "-d",
    "--accelerator",
    "--device",
    "device",
    default="auto",
    metavar="auto|cpu|cuda[:N]|mps",
    help="auto: an NVIDIA GPU if there is one, or else the CPU.",
)
speaker = click.option(
    "-s",
    "--speaker",
    metavar="SPEAKER",
    help="A name or a number, if the voice has several; or a blend, as alto:0.7,bass:0.3.",
)
force = click.option(
    "--force",
    "overwrite",
    is_flag=True,
    help="Replace a file that would be refused, such as your own or an edited one.",
)
separate = click.option(
    "--separate/--no-separate", default=None, help="Take the vocals out of a song.  [default: if a band is heard]"
)
separator = click.option(
    "--separator", metavar="MODULE:FUNCTION|FOLDER", help="Another separator, or a folder of Demucs's weights."
)
listener = click.option("--listener", metavar="NAME|FOLDER", help="A Whisper model.  [default: openai/whisper-small]")
alignments = click.option(
    "--alignments",
    type=PATH,
    metavar="FOLDER",
    help="For tts-aligned: the TextGrid or JSON files, if they are not in DATA.",
)
language = click.option("--language", metavar="CODE", help="Of the words, such as de or ja.  [default: detected]")
preparing = together(settings, alignments, separate, separator)
finer_controls = together(
    click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Another seed gives another take."),
    click.option("-n", "--noise-scale", type=Number(0, 10), help="Variation between takes.  [default: the voice's]"),
    click.option(
        "--contrast",
        type=Number(limits.LOWEST_CONTRAST, limits.HIGHEST_CONTRAST),
        help="More is crisper, then harsh.  [default: the voice's]",
    ),
    click.option(
        "-k",
        "--cluster-model-path",
        "clusters",
        type=PATH,
        metavar="FILE",
        help="From `svc train-cluster`, or an RVC voice's .index.",
    ),
    click.option(
        "-r",
        "--cluster-infer-ratio",
        "cluster_ratio",
        type=Number(0, 1),
        help="More gives more likeness and less clarity.  [default: 0.75 for an index]",
    ),
    click.option(
        "--protect",
        type=Number(0, 0.5),
        help="How much of -r consonants and breaths get; 0.5 is all.  [default: 0.33 for an index]",
    ),
    click.option("--follow-level/--no-follow-level", default=True, help="Take the input's dynamics.  [default: do]"),
    encoder,
    device,
    click.option(
        "-a/-na",
        "--auto-predict-f0/--no-auto-predict-f0",
        "predict_pitch",
        default=False,
        help="Replace the melody with the speaker's own intonation; for speech, with a full-size model.",
    ),
)


def transpose(help: str, default: str | None = None, metavar: str = "SEMITONES|auto|octave") -> Options:
    return click.option("-t", "--transpose", default=default, callback=_parse_transpose, metavar=metavar, help=help)


def _parse_transpose(_context: click.Context, _option: click.Parameter, text: str | None) -> float | str | None:
    if text is None or text in ("auto", "octave"):
        return text
    try:
        if abs(float(text)) <= limits.SEMITONES:
            return float(text)
    except ValueError:
        pass
    raise click.BadParameter(
        f"{text!r} should be auto, octave, or semitones from -{limits.SEMITONES} to {limits.SEMITONES}."
    )


def take_tuning(options: dict[str, Any], absolute_thresh: bool) -> svc.Tuning:
    """Take the finer controls out of a command's options."""
    plain = {name: options.pop(name) for name in vars(svc.Tuning()) if name in options}
    db_thresh, chunk_seconds = map(options.pop, ("db_thresh", "chunk_seconds"))
    clusters, ratio = plain.pop("clusters"), plain["cluster_ratio"]
    if clusters is not None and ratio is None and clusters.suffix.lower() != ".index":
        note("-k has no effect without -r. Try -r 0.5.")
        clusters = None
    if plain.get("autotune_strength") is None:
        plain.pop("autotune_strength", None)
    elif plain["autotune"] is None:
        raise UserError("--autotune-strength needs --autotune. Add it, with the song's key if you know it.")
    if absolute_thresh and db_thresh is None:
        db_thresh = _USUAL_THRESHOLD_DB
    gate = None if db_thresh is None else svc.Gate(db_thresh, absolute_thresh, chunk_seconds)
    return svc.Tuning(gate=gate, clusters=None if ratio == 0 else clusters, **plain)
