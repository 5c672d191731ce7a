"""`svc prepare`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from svc.cli.boundary import echo
from svc.cli.options import PATH, alignments_option, config_option, fail_if_unread, set_option, with_alignments
from svc.utils import memory

if TYPE_CHECKING:
    from svc.config import Config
    from svc.data.corpus import Corpus


@click.command("prepare", short_help="Analyse recordings and report on them, without training.")
@click.argument("data", type=PATH, default="dataset_raw")
@config_option
@set_option
@alignments_option
def command(data: Path, config: str | None, settings: tuple[str, ...], alignments: Path | None = None) -> None:
    """Do what `svc train` does first with the recordings in DATA. Training then starts at once."""
    from svc.config import DEFAULT_PRESET, load_config
    from svc.data.speech_corpus import find_data, fit_to_data

    loaded = fit_to_data(load_config(config or DEFAULT_PRESET, with_alignments(settings, alignments)), data)
    prepare_and_report(find_data(data, loaded), loaded)


def prepare_and_report(corpus: Corpus, config: Config) -> None:
    from svc.data.prepare import prepare
    from svc.data.prepare_speech import prepare_speech
    from svc.features.encoder import load_encoder
    from svc.utils import devices

    memory.keep_freed_memory()
    if config.reads_text:
        prepared, _ = prepare_speech(corpus, config)
    else:
        prepared = prepare(
            corpus, config, load_encoder(config.content, devices.choose_device(config.train.accelerator))
        )
    echo(prepared.report())
    fail_if_unread(len(prepared.failed))
