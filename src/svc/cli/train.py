"""`svc train`"""

from __future__ import annotations

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from svc.cli.boundary import echo
from svc.cli.options import (
    PATH,
    alignments_option,
    compile_option,
    config_option,
    fail_if_unread,
    precision_option,
    set_option,
    with_alignments,
)

if TYPE_CHECKING:
    from svc.training.setup import Setup
    from svc.training.train import Outcome


@click.command("train", short_help="Train a voice, or resume its training.")
@click.argument("data", type=PATH, required=False)
@config_option
@click.option(
    "-m",
    "--model",
    "--model-path",
    "run",
    type=PATH,
    metavar="RUN",
    help="The run's folder.  [default: logs/<DATA's name>]",
)
@set_option
@alignments_option
@click.option(
    "--init-from",
    metavar="MODEL|none",
    help="Start a new run from these weights: a path, a hub address or a Piper voice's name.",
)
@click.option("-r", "--reset-optimizer", is_flag=True, help="Resume with a fresh optimiser.")
@click.option("-t/-nt", "--tensorboard/--no-tensorboard", default=False, help="Serve the curves while training.")
@click.option("--max-steps", type=click.IntRange(1), metavar="N", help="The run's total number of steps.")
@click.option("--max-minutes", type=click.FloatRange(0, min_open=True), metavar="M", help="This call's training time.")
@click.option("--seed", type=click.IntRange(0), metavar="N", help="Seed for the weights, the batches and the noise.")
@precision_option
@click.option(
    "--accelerator",
    type=click.Choice(["auto", "cpu", "cuda", "mps", "ipu"]),
    help="auto: a GPU if there is one.",
)
@click.option("--devices", type=click.IntRange(1), metavar="N", help="Copies of the model to train on each machine.")
@click.option("--num-nodes", type=click.IntRange(1), metavar="N", help="Machines, each running this command.")
@compile_option
def command(
    data: Path | None,
    config: str | None,
    run: Path | None,
    settings: tuple[str, ...],
    alignments: Path | None,
    init_from: str | None,
    reset_optimizer: bool,
    tensorboard: bool,
    **flags: Any,
) -> None:
    """Train on DATA: a folder of one voice's recordings, or of a folder per speaker (default: dataset_raw).

    Training takes 15 minutes unless told otherwise. Ctrl-C saves and stops; the same command resumes.

    For a voice that reads text, use -c tts or -c tts-aligned, with transcripts in DATA/metadata.csv.

    In a so-vits-svc-fork project, or with -c config.json, it continues that project and changes none of its files.
    """
    from svc.api.training import Call

    def serve(setup: Setup) -> None:
        if tensorboard:
            echo(f"TensorBoard: {_serve(setup.run.tensorboard)}")

    settings = with_alignments(settings, alignments)
    settings += tuple(f"train.{name}={value}" for name, value in flags.items() if value is not None)
    call = Call(data, run, config, settings, init_from, reset_optimizer)
    if done := call.make(flags["devices"], flags["num_nodes"], echo, serve):
        _conclude(*done)


def _serve(folder: Path) -> str:
    """On this machine only, until the process ends. Returns the address."""
    try:
        from tensorboard.program import TensorBoard

        board = TensorBoard()
        board.configure([None, "--logdir", str(folder), "--host", "localhost", "--load_fast", "false"])
        return board.launch()
    except Exception as error:  # training matters more than its curves
        return f"could not start ({error}). Try `tensorboard --logdir {shlex.quote(str(folder))}`."


def _conclude(setup: Setup, outcome: Outcome) -> None:
    folder, progress = shlex.quote(str(setup.run.folder)), outcome.progress
    extent = f"{progress.step} steps in {progress.seconds / 60:.1f} minutes"
    if outcome.signal:
        echo(f"Stopped and saved after {extent}. Resume with: svc train -m {folder}")
        sys.exit(128 + outcome.signal)
    if outcome.compiled_only:
        echo("The training step compiles. Nothing was trained: for that, set ipu.target to hardware.")
        return
    if not outcome.trained:
        echo(f"{folder} is already finished: {extent}.")
        echo(f"To train it further: svc train -m {folder} --max-minutes 15")
        return
    score = "" if outcome.held_out_error is None else f" Mel error on held-out clips: {outcome.held_out_error:.3f}."
    echo(f"Finished: {extent}.{score}")
    what = '--text "Hello there."' if setup.config.reads_text else "song.wav"
    echo(f"Next: svc infer {what} -m {folder}")
    fail_if_unread(outcome.failed_files)
