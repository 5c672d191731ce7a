"""`svc pre-split`, `pre-resample`, `pre-config` and `pre-hubert`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable

import click

from svc.cli.boundary import echo
from svc.cli.options import PATH, Number, force_option, tracker_option

if TYPE_CHECKING:
    from svc.data.slicing import Sliced


def path_option(*names: str, default: str) -> Callable[[Any], Any]:
    return click.option(*names, type=PATH, default=default, show_default=True)


config_path_option = path_option("-c", "--config-path", "config", default="configs/44k/config.json")
_jobs_option = click.option("-n", "--n-jobs", type=int, expose_value=False, help="Accepted, without effect.")


def _pause_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("-ho", "-hop", "--hop-seconds", type=Number(0.001, 60), default=0.3, show_default=True),
        click.option("-f", "--frame-seconds", "window_seconds", type=Number(0.001, 60), default=1, show_default=True),
        click.option("-d", "--top-db", type=Number(0, 200), default=30, show_default=True, help="How deep a pause is."),
        _jobs_option,
        force_option,
    ):
        command = option(command)
    return command


@click.command("pre-split", short_help="Split long recordings at pauses.")
@path_option("-i", "--input-dir", "data", default="dataset_raw_raw")
@path_option("-o", "--output-dir", "output", default="dataset_raw")
@click.option("-l", "--max-length", type=Number(1, 3600), default=10, show_default=True, help="In seconds.")
@click.option("-s", "--sr", "sample_rate", type=click.IntRange(8000, 192000), default=44100, show_default=True)
@_pause_options
def pre_split(data: Path, output: Path, max_length: float, overwrite: bool, **slicing: Any) -> None:
    """Write each stretch between pauses as its own file. `svc train` does not need this."""
    from svc.data.slicing import Slicing, split_folder

    _report(split_folder(data, output, Slicing(**slicing), max_length, overwrite), output)


@click.command("pre-resample", short_help="Write trimmed, levelled mono copies of dataset_raw.")
@path_option("-i", "--input-dir", "data", default="dataset_raw")
@path_option("-o", "--output-dir", "output", default="dataset/44k")
@click.option(
    "-s", "--sampling-rate", "sample_rate", type=click.IntRange(8000, 192000), default=44100, show_default=True
)
@_pause_options
def pre_resample(data: Path, output: Path, overwrite: bool, **slicing: Any) -> None:
    """Write each speaker's recordings as trimmed mono WAV files that peak at full scale."""
    from svc.data.slicing import Slicing, trim_corpus

    _report(trim_corpus(data, output, Slicing(**slicing), overwrite), output)


def _report(result: Sliced, folder: Path) -> None:
    echo("\n  Skipped: ".join([f"Wrote {result.written} clips to {folder}.", *result.skipped]))
    if result.failed:
        raise click.ClickException("\n  ".join([f"{len(result.failed)} files could not be read:", *result.failed]))


@click.command("pre-config", short_help="Write a project's file lists and config.json.")
@path_option("-i", "--input-dir", "data", default="dataset/44k")
@path_option("-f", "--filelist-path", default="filelists/44k")
@config_path_option
@click.option(
    "-t",
    "--config-type",
    type=click.Choice(["so-vits-svc-4.0v1", "so-vits-svc-4.0v1-legacy", "quickvc"]),
    help="[default: so-vits-svc-4.0v1]",
)
@force_option
def pre_config(data: Path, filelist_path: Path, config: Path, config_type: str | None, overwrite: bool) -> None:
    """List the clips and write config.json. An existing one keeps its settings and gains any new speakers."""
    from svc.data.corpus import find_corpus
    from svc.importers.so_vits.project import write_project

    corpus = find_corpus(data, plain_folders=())
    speakers = write_project(corpus, filelist_path, config, config_type, overwrite)
    echo(f"{config} and the lists in {filelist_path} are ready. Speakers: {', '.join(speakers)}.")
    for reason in corpus.skipped:
        echo(f"  Skipped: {reason}")
    if gone := [name for name in speakers if name not in corpus.speakers]:
        echo(
            f"Warning: {', '.join(gone)} kept a number in {config}, but has no clips. "
            "For a new voice in place of the old, delete that file, move logs/ away, and run this again."
        )


@click.command("pre-hubert", short_help="Analyse a project's clips.")
@path_option("-i", "--input-dir", "data", default="dataset/44k")
@config_path_option
@tracker_option
@click.option(
    "-f/-nf",
    "--force-rebuild/--no-force-rebuild",
    expose_value=False,
    help="Accepted, without effect: the cache notices every change.",
)
@_jobs_option
def pre_hubert(data: Path, config: Path, tracker: str | None) -> None:
    """Measure pitch and content into svc's cache. `svc train` then uses the same pitch tracker."""
    from svc.cli.prepare import prepare_and_report
    from svc.config import apply_settings
    from svc.data.corpus import find_corpus
    from svc.features.preprocessors import preprocessor_for
    from svc.importers.so_vits import project
    from svc.importers.so_vits.config_json import ConfigJson

    chosen = tracker or project.chosen_tracker(config)
    loaded = apply_settings(ConfigJson(config).config(), [f"analysis.tracker={chosen}"])
    corpus = find_corpus(data, plain_folders=())
    preprocessor_for(loaded).require_tracker()
    if tracker:
        project.choose_tracker(config, tracker)
    prepare_and_report(corpus, loaded)
