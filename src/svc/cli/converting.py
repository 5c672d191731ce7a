"""The options that `svc infer` and `svc vc` share, and what they come to."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from svc import limits
from svc.cli.boundary import echo
from svc.cli.options import PATH, Number
from svc.errors import UserError

if TYPE_CHECKING:
    from svc.api.voices import LoadedVoice
    from svc.checkpoint.model_file import VoiceInfo
    from svc.inference.tuning import Tuning

_USUAL_THRESHOLD_DB = -20.0

encoder_option = click.option("--encoder", metavar="FOLDER", help="The voice's content encoder, if it has moved.")
device_option = click.option(
    "--accelerator",
    "-d",
    "--device",
    "device",
    default="auto",
    metavar="auto|cpu|cuda[:N]|mps",
    help="auto: a GPU if there is one.",
)
_FINER = [
    click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Another seed gives another take."),
    click.option("-n", "--noise-scale", type=Number(0, 10), help="Variation between takes.  [default: the voice's]"),
    click.option(
        "--contrast",
        type=Number(limits.LOWEST_CONTRAST, limits.HIGHEST_CONTRAST),
        help="More is crisper, then harsh.  [default: the voice's]",
    ),
    click.option("-k", "--cluster-model-path", "clusters", type=PATH, metavar="FILE", help="From `svc train-cluster`."),
    click.option(
        "-r", "--cluster-infer-ratio", "ratio", type=Number(0, 1), help="More gives more likeness and less clarity."
    ),
    click.option("--follow-level/--no-follow-level", default=True, help="Take the input's dynamics.  [default: do]"),
    encoder_option,
    device_option,
    click.option(
        "-a/-na",
        "--auto-predict-f0/--no-auto-predict-f0",
        "predict_pitch",
        default=False,
        help="Replace the melody with the speaker's own intonation; for speech, with a full-size model.",
    ),
]

speaker_option = click.option(
    "-s", "--speaker", metavar="SPEAKER", help="A name or a number, if the voice has several."
)


def finer_options(command: Any) -> Any:
    for option in reversed(_FINER):
        command = option(command)
    return command


def parse_transpose(_context: click.Context, _option: click.Parameter, text: str) -> float | str:
    if text in ("auto", "octave"):
        return text
    try:
        if abs(float(text)) <= limits.SEMITONES:
            return float(text)
    except ValueError:
        pass
    raise click.BadParameter(
        f"{text!r} should be auto, octave, or semitones from -{limits.SEMITONES} to {limits.SEMITONES}."
    )


def chosen_speaker(voice: LoadedVoice, speaker: str | None) -> int:
    """Scripts that were written for so-vits-svc count on its taking the first."""
    if speaker is None and len(voice.speakers) > 1 and voice.info.config.analysis.convention == "so-vits":
        speaker = _first_speaker(voice.info)
        voice.notes.append(f"Using the first speaker, {speaker}. Choose another with -s.")
    return voice.info.speaker_number(speaker)


def _first_speaker(info: VoiceInfo) -> str:
    """Rows that svc has trained come before others, and rows with no name come last."""
    ranks = [(each.median_hz is None, each.name == str(row), row, each.name) for row, each in enumerate(info.speakers)]
    return min(ranks)[-1]


def tuning_of(
    info: VoiceInfo,
    clusters: Path | None,
    ratio: float | None,
    db_thresh: float | None,
    absolute_thresh: bool,
    chunk_seconds: float,
    **plain: Any,
) -> Tuning:
    from svc.features.clusters import read_clusters
    from svc.importers.kinds import require_kind
    from svc.importers.so_vits.kmeans import read_kmeans
    from svc.inference.tuning import Gate, Tuning

    if ratio and clusters is None:
        raise UserError("-r needs clusters to blend with. Make them with `svc train-cluster`, and give them with -k.")
    if clusters is not None and ratio is None:
        echo("-k has no effect without -r. Try -r 0.5.", err=True)
    if clusters is not None and ratio:
        require_kind(clusters, "clusters")
        names = [speaker.name for speaker in info.speakers]
        loaded = read_clusters(clusters) if clusters.suffix == ".safetensors" else read_kmeans(clusters, names)
        plain.update(clusters=loaded, cluster_ratio=ratio)
    if absolute_thresh and db_thresh is None:
        db_thresh = _USUAL_THRESHOLD_DB
    return Tuning(gate=None if db_thresh is None else Gate(db_thresh, absolute_thresh, chunk_seconds), **plain)
