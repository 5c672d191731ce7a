"""`svc train`, and the commands that get its recordings ready: `svc prepare`, `transcribe` and `align`."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

import click

import svc
from svc.cli import shared
from svc.cli.boundary import echo, fail_if_unread
from svc.cli.shared import PATH
from svc.errors import setting
from svc.utils import memory, shell


@click.command("train", short_help="Train a voice, or resume its training.")
@click.argument("data", type=PATH, required=False)
@shared.config
@click.option(
    "-m",
    "--model",
    "--model-path",
    "run",
    type=PATH,
    metavar="RUN",
    help="The run's folder.  [default: logs/<DATA's name>]",
)
@shared.preparing
@click.option(
    "--init-from",
    metavar="MODEL|none",
    help="Start a new run from these weights: a path, a hub address or a Piper voice's name. With -c tts, a Piper "
    "voice becomes the reader.  [default: the base model]",
)
@click.option("-r", "--reset-optimizer", is_flag=True, help="Resume with a fresh optimiser.")
@click.option("-t/-nt", "--tensorboard/--no-tensorboard", default=False, help="Serve the curves while training.")
@click.option("--max-steps", type=click.IntRange(1), metavar="N", help="The run's total number of steps.")
@click.option("--max-minutes", type=click.FloatRange(0, min_open=True), metavar="M", help="This call's training time.")
@click.option("--seed", type=click.IntRange(0), metavar="N", help="Seed for the weights, the batches and the noise.")
@shared.precision
@click.option(
    "--accelerator",
    type=click.Choice(["auto", "cpu", "cuda", "mps", "ipu"]),
    help="auto: an NVIDIA GPU if there is one, or else the CPU.",
)
@click.option("--devices", type=click.IntRange(1), metavar="N", help="Copies of the model to train on each machine.")
@click.option("--num-nodes", type=click.IntRange(1), metavar="N", help="Machines, each running this command.")
@shared.compile
def train(tensorboard: bool, **options: Any) -> None:
    """Train on DATA: a recording, a folder of them, or of a folder per speaker (default: dataset_raw).

    It starts from the base model, and runs longer on more audio. Ctrl-C saves and stops; the same command resumes.

    For a voice that reads text, use -c tts. Whisper transcribes DATA, unless it has a metadata.csv.

    In a so-vits-svc-fork project, or with -c config.json, it continues that project and changes none of its files.
    """
    with memory.importing_much():
        run = svc.train
    done = run(**options, say=echo, on_start=_serve if tensorboard else None)
    if done is None:  # another process reports
        return
    folder, extent = shell.quote(done.run), f"{done.steps} steps in {done.seconds / 60:.1f} minutes"
    if done.signal:
        echo(f"Stopped and saved after {extent}. Resume with: svc train -m {folder}")
        sys.exit(128 + done.signal)
    if done.did == "compile":
        echo("The training step compiles. Nothing was trained: for that, set ipu.target to hardware.")
    elif done.did == "nothing":
        further = f"svc train -m {folder} --max-steps {2 * done.steps}"
        echo(f"{folder} is already finished: {extent}.\nTo train it further: {further}")
    else:
        score = "" if done.held_out_error is None else f" Mel error on held-out clips: {done.held_out_error:.3f}."
        if done.usual_steps:
            echo(
                f"Out of time after {extent}, far short of the {done.usual_steps} that these recordings need.{score}\n"
                f"To finish the voice: svc train -m {folder} --max-steps {done.usual_steps}"
            )
        else:
            echo(f"Finished: {extent}.{score}")
        example = '--text "Hello there."' if done.reads_aloud else "song.wav"
        echo(f"Next: svc infer {example} -m {folder}")
        fail_if_unread(done.failed_files)


def _serve(run: Path) -> None:
    """Serve the run's curves, on this machine only, until the process ends."""
    folder = str(run / "tensorboard")
    try:
        from tensorboard.program import TensorBoard

        board = TensorBoard()
        board.configure([None, "--logdir", folder, "--host", "localhost", "--load_fast", "false"])
        echo(f"TensorBoard: {board.launch()}")
    except Exception as error:  # training matters more than its curves
        echo(f"TensorBoard could not start ({error}). Try `tensorboard --logdir {shell.quote(folder)}`.")


@click.command("prepare", short_help="Analyse recordings and report on them, without training.")
@click.argument("data", type=PATH, default="dataset_raw")
@shared.config
@shared.preparing
def prepare(**options: Any) -> None:
    """Do what `svc train` does first with the recordings in DATA. Training then starts at once."""
    done = svc.prepare(**options)
    echo(done.report)
    fail_if_unread(len(done.failed))


@click.command("transcribe", short_help="Cut recordings into clips, with transcripts to correct.")
@click.argument("data", type=PATH)
@click.option("-o", "--output", type=PATH, metavar="FOLDER", help="A new folder.  [default: DATA.clips/]")
@shared.language
@shared.listener
@shared.device
def transcribe(**options: Any) -> None:
    """Split the recordings in DATA at their pauses, and have Whisper write a metadata.csv for the clips.

    `svc train DATA -c tts` does this by itself. Use this command to correct the words first.
    """
    done = svc.transcribe(**options)
    for title, lines in (("Left out", done.skipped), ("Failed", done.failed)):
        if lines:
            echo("\n  ".join([f"{title} ({len(lines)}):", *lines]))
    echo(f"Wrote {done.clips} clips, {done.minutes:.1f} minutes, to {done.folder}.")
    echo(f"A model wrote the words, so check {done.folder / 'metadata.csv'}. Delete a line to leave its clip out.")
    language = f" {setting('text.language', done.language)}" * (done.language != "en")
    echo(f"Next: svc train {shell.quote(done.folder)} -c tts{language}")
    fail_if_unread(len(done.failed))


@click.command("align", short_help="Write TextGrids for transcribed recordings, with a tts voice.")
@click.argument("data", type=PATH, default="dataset_raw")
@shared.model
@click.option("-o", "--output", type=PATH, metavar="FOLDER", help="Where they go.  [default: DATA.aligned/]")
@click.option("-s", "--speaker", metavar="SPEAKER", help="Whom the voice should take unknown speakers for.")
@shared.device
@click.option("--force", "--overwrite", "overwrite", is_flag=True, help="Replace TextGrids that are there already.")
def align(data: Path, **options: Any) -> None:
    """Time the phones of each recording in DATA, as a forced aligner would, for `svc train -c tts-aligned`.

    MODEL is a voice trained with -c tts, or a run of -c tts-vits on these recordings.
    """
    done = svc.align(data, **options)
    echo("\n".join([*done.notes, f"Wrote {len(done.files)} TextGrids to {done.folder}."]))
    run = f"logs/{os.path.basename(os.path.abspath(data))}-aligned"
    flags = [part for key, value in done.settings.items() for part in ("--set", f"{key}={value}")]
    words = [str(data), "-c", "tts-aligned", "--alignments", str(done.folder), "-m", run, *flags]
    echo(f"Next: svc train {shell.join(*words)}")
    fail_if_unread(len(done.failed))
