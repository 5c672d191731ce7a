"""The `svc` command. Each subcommand imports what it needs when it runs, so `--help` is instant."""

from __future__ import annotations

from typing import Any

import click

from svc import __version__
from svc.cli import align, demo, doctor, evaluate, export, infer, init, prepare, train, vc
from svc.cli.boundary import guarded
from svc.cli.fork import cluster, dataset, others

_SECTIONS = {  # each in the order of use
    "Commands": [each.command for each in (demo, train, infer, vc, evaluate, export, prepare, align, init, doctor)],
    "Commands from so-vits-svc-fork": [
        dataset.pre_split,
        dataset.pre_resample,
        dataset.pre_config,
        dataset.pre_hubert,
        cluster.command,
        others.clean,
        *others.ABSENT,
    ],
}


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(str(each.name), each.short_help or "") for each in commands if not each.hidden])

    def invoke(self, ctx: click.Context) -> Any:
        with guarded():
            return super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="svc")
def main() -> None:
    """Train a voice from a folder of recordings, then sing or speak with it.

    \b
      svc train my_voice/
      svc infer song.wav

    \b
      svc train my_speech/ -c tts --init-from en_US-ljspeech-medium
      svc infer --text "Hello there."
    """


for _commands in _SECTIONS.values():
    for _command in _commands:
        main.add_command(_command)
