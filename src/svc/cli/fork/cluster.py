"""`svc train-cluster`"""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Any

import click

from svc.cli.boundary import echo
from svc.cli.options import PATH, fail_if_unread, force_option
from svc.errors import UserError
from svc.utils.files import check_output


@click.command("train-cluster", short_help="Find each speaker's typical sounds, for `svc infer -k`.")
@click.option("--model", type=PATH, metavar="MODEL", help="The voice.  [default: the project, or the run under logs/]")
@click.option("-c", "--config-path", "config", type=PATH, help="The project's config.json, if it is not the usual one.")
@click.option("-i", "--input-dir", "data", type=PATH, help="Its recordings.  [default: dataset/44k, or the run's]")
@click.option(
    "-o",
    "--output-path",
    "output",
    type=PATH,
    help="A .pt or .safetensors file.  [default: logs/44k/kmeans.pt, or clusters.safetensors in the run]",
)
@click.option("-n", "--n-clusters", type=click.IntRange(1), default=2000, show_default=True)
@click.option("-m/-nm", "--minibatch/--no-minibatch", default=True, help="Without, k-means is exact and slow.")
@click.option("-b", "--batch-size", type=click.IntRange(1), default=4096, show_default=True)
@click.option("-p/-np", "--partial-fit/--no-partial-fit", default=False, help="Hold only one batch in memory.")
@click.option("--encoder", metavar="FOLDER", help="The voice's content encoder, if it has moved.")
@force_option
def command(
    model: Path | None,
    config: Any,
    data: Any,
    output: Any,
    n_clusters: int,
    minibatch: bool,
    batch_size: int,
    partial_fit: bool,
    encoder: Any,
    overwrite: bool,
) -> None:
    """Cluster the content features of each speaker's recordings."""
    from svc.api.recordings import NoRecordings, run_recordings
    from svc.checkpoint.runs import Run
    from svc.config import apply_settings
    from svc.data.corpus import PLAIN_FOLDERS, find_corpus
    from svc.data.prepare import prepare
    from svc.features.clusters import Clusters, are_clusters, fit_centres, write_clusters
    from svc.features.encoder import load_encoder
    from svc.features.encoder_names import stored_encoder
    from svc.importers.opening import default_model, open_model, stored_at
    from svc.importers.so_vits import checkpoints, config_json, kmeans, project
    from svc.utils import devices

    config_path, input_dir, output_path, encoder_name = config, data, output, encoder
    data, output, fingerprint = Path("dataset/44k"), checkpoints.DEFAULT_FOLDER / "kmeans.pt", ""
    path, names = config_path or config_json.DEFAULT_PATH, []
    model_path = None
    if model is None and (config_path or path.exists()) and not Run(checkpoints.DEFAULT_FOLDER).is_trained():
        tracker = f"analysis.tracker={project.chosen_tracker(path)}"
        config = apply_settings(config_json.ConfigJson(path).config(), [tracker])
    else:
        opened = open_model(model or default_model(path if path.exists() else None, "--model"), config_path)
        config, fingerprint = opened.info.config, opened.info.encoder_fingerprint
        if config.reads_text:
            raise UserError(f"{opened.path} reads text, and has no use for clusters. Give a voice that converts.")
        names = [speaker.name for speaker in opened.info.speakers]
        folder = opened.path.parent.parent if opened.path.parent.name == "checkpoints" else opened.path.parent
        output = folder / ("kmeans.pt" if config.analysis.convention == "so-vits" else "clusters.safetensors")
        try:
            if (place := run_recordings(opened)[0]).is_dir():
                data, output = place, folder / "clusters.safetensors"
        except NoRecordings as lack:
            if input_dir is None and not data.is_dir():
                raise UserError(f"{lack} Give their folder with -i.") from None
        model_path = opened.path
    output = output_path or output
    if output.suffix not in (".pt", ".safetensors"):
        raise UserError(f"Cannot write {output}: end the name with .pt or .safetensors.")
    if stored_at(output) or (model_path and output.exists() and output.samefile(model_path)):
        raise UserError(f"{output} is a model, and would be overwritten. Choose another -o.")
    is_own = kmeans.is_our_kmeans if output.suffix == ".pt" else are_clusters
    check_output(output, "an earlier result of svc train-cluster", is_own, overwrite)
    corpus = find_corpus(input_dir or data, () if output.suffix == ".pt" else PLAIN_FOLDERS)
    if len(names) == len(corpus.speakers) == 1:  # the folder may have been renamed
        corpus = corpus._replace(speakers={names[0]: corpus.files()})
    encoder_name = encoder_name or stored_encoder(config.content.encoder, fingerprint, "--encoder ")
    encoder = load_encoder(config.content, devices.choose_device("auto"), encoder_name)
    encoder.require(fingerprint, "--encoder FOLDER")
    prepared, centres = prepare(corpus, config, encoder), {}
    echo(prepared.report())
    for name, clips in prepared.training.items():
        features = [clip.open().content for clip in clips + prepared.held_out[name]]
        count = min(n_clusters, sum(map(len, features)))
        echo(f"{name}: {count} clusters{', one for each frame there is' if count < n_clusters else ''}")
        centres[name] = fit_centres(features, count, batch_size if minibatch else None, partial_fit)
    (kmeans.write_kmeans if output.suffix == ".pt" else write_clusters)(Clusters(output, centres, encoder.fingerprint))
    echo(f"Next: svc infer song.wav -k {shlex.quote(str(output))} -r 0.5")
    fail_if_unread(len(prepared.failed))
