"""`svc align`"""

from __future__ import annotations

import os
import shlex
from pathlib import Path

import click

from svc.cli.boundary import echo
from svc.cli.options import PATH, fail_if_unread, model_option
from svc.errors import UserError
from svc.utils.files import check_place


@click.command("align", short_help="Write TextGrids for transcribed recordings, with a tts voice.")
@click.argument("data", type=PATH, default="dataset_raw")
@model_option
@click.option("-o", "--output", type=PATH, metavar="FOLDER", help="Where they go.  [default: DATA.aligned/]")
@click.option("-s", "--speaker", metavar="SPEAKER", help="Whom the voice should take unknown speakers for.")
@click.option("--accelerator", default="auto", metavar="auto|cpu|cuda[:N]|mps", help="auto: a GPU if there is one.")
@click.option("--force", "--overwrite", "overwrite", is_flag=True, help="Replace TextGrids that are there already.")
def command(
    data: Path, model: Path | None, output: Path | None, speaker: str | None, accelerator: str, overwrite: bool
) -> None:
    """Time the phones of each recording in DATA, as a forced aligner would, for `svc train -c tts-aligned`.

    MODEL is a run trained with -c tts, ideally on these recordings.
    """
    from svc.audio.reading import AudioFile
    from svc.config import apply_settings
    from svc.data.alignments import write_textgrid
    from svc.data.cache import Utterance
    from svc.data.corpus import folder_name
    from svc.data.prepare_speech import prepare_speech
    from svc.data.speech_corpus import find_speech
    from svc.importers.opening import open_model
    from svc.inference.align import Aligner
    from svc.utils import devices
    from svc.utils.progress import Stage

    device, opened = devices.choose_device(accelerator), open_model(model)
    info = opened.info
    if not info.config.searches_alignment or not opened.has_posterior():
        start = f" --init-from {shlex.quote(str(opened.path))}" if info.config.searches_alignment else ""
        raise UserError(
            f"{opened.path} cannot align: only a run of the tts preset has the parts for it. "
            f"Make one first: svc train {shlex.quote(str(data))} -c tts{start} --max-minutes 10"
        )
    config = apply_settings(info.config, ["data.alignments=null", "data.max_clip_seconds=60"])
    corpus = find_speech(data, config)
    if corpus.shards:
        raise UserError(f"{data} holds shards, which are aligned already. Train on them with -c tts-aligned.")
    output = output or Path(f"{os.path.abspath(data)}.aligned")
    targets = {path: output / path.relative_to(data).with_suffix(".TextGrid") for path in corpus.files()}
    if not overwrite and (there := next((path for path in targets.values() if path.exists()), None)):
        raise UserError(f"{there} already exists. Choose another -o, or add --force.")
    check_place(next(iter(targets.values())))
    known = {each.name for each in info.speakers}
    numbers = {name: info.speaker_number(name if name in known else speaker) for name in corpus.speakers}

    prepared, _ = prepare_speech(corpus, config, info.symbols, learn=False)
    clips = [(clip, name) for name, own in prepared.training.items() for clip in own + prepared.held_out[name]]
    aligner = Aligner(opened.voice(), device)
    with Stage("Aligning", len(clips)) as bar:
        for clip, name in clips:
            assert isinstance(clip, Utterance)
            seconds = AudioFile(clip.source, config.audio.sample_rate).seconds()
            write_textgrid(targets[clip.source], aligner(clip, numbers[name], seconds))
            bar.advance()
    echo("\n".join([*prepared.problems(), f"Wrote {len(clips)} TextGrids to {output}."]))
    text = config.text
    flags = [] if text.spoken == "en-us" else ["--set", f"text.language={text.spoken}"]
    flags += [] if text.symbols == "espeak" else ["--set", f"text.symbols={text.symbols}"]
    run = f"logs/{folder_name(data)}-aligned"
    echo(
        "Next: svc train "
        + shlex.join([str(data), "-c", "tts-aligned", "--alignments", str(output), "-m", run, *flags])
    )
    fail_if_unread(len(prepared.failed))
