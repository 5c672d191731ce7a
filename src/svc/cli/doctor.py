"""`svc doctor`"""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

import click

from svc.cli.boundary import echo
from svc.cli.options import config_option, set_option
from svc.errors import UserError

if TYPE_CHECKING:
    from svc.config import Config
    from svc.training.ipu.audit import Audit

_USUAL_WIDTH, _USUAL_SYMBOLS = 768, 100
_COMFORTABLE_SHARE = 0.6  # of an IPU's memory; code and scratch space take the rest


@click.command("doctor", short_help="Check this installation, or a config for the IPU.")
@click.option("--ipu", is_flag=True, help="Check the training step against PopTorch's rules. Needs no SDK.")
@click.option("--languages", is_flag=True, help="List the languages that espeak-ng can read, and nothing else.")
@config_option
@set_option
def command(ipu: bool, config: Any, settings: tuple[str, ...], languages: bool = False) -> None:
    """Report versions, devices and extras. With -c or --set, check those settings too.

    With --ipu, trace a training step on the CPU, list whatever an IPU could not run, and estimate the memory
    that each IPU needs.
    """
    source = config
    if languages:
        from svc.text import espeak

        echo(textwrap.fill(" ".join(sorted(espeak.languages())), 100, break_on_hyphens=False))
        return
    if not ipu:
        _installation()
    if ipu or source or settings:
        from svc.config import DEFAULT_PRESET, load_config

        source = source or DEFAULT_PRESET
        config = load_config(source, [*settings, "train.accelerator=ipu"] if ipu else settings)
        echo(f"The settings of {source} are valid.")
        if ipu:
            _audit(config)


def _installation() -> None:
    from svc.utils.installation import survey

    broken = []
    for line in survey():
        echo(f"{line.name:12} {line.state}")
        broken += [line.name] * line.broken
    if broken:
        raise UserError(f"This installation needs repair ({', '.join(broken)}). The lines above say how.")


def _audit(config: Config) -> None:
    import torch

    from svc.training.ipu.audit import audit
    from svc.utils import devices, torch_compat

    precision = devices.ipu_precision(config.train.precision)
    result = audit(config, _USUAL_SYMBOLS if config.reads_text else _content_width(config), precision == "16-mixed")
    echo(f"Traced {result.operations} operations in precision {precision}, on torch {torch.__version__}.")
    if torch_compat.TORCH_VERSION != (2, 0):
        echo("PopTorch uses torch 2.0.1, which breaks some operators down differently. Repeat this there.")
    _show_memory(config, result)
    for place, problem in result.findings:
        echo(f"\n{place.file}:{place.line}: {problem}.\n    {place.source()}")
    if result.findings:
        raise UserError(f"An IPU cannot run this step. Problems to fix, listed above: {len(result.findings)}.")
    echo("\nThe step breaks none of PopTorch's rules. Only compiling proves that it fits (docs/ipu.md).")


def _content_width(config: Config) -> int:
    from svc.features.encoder import encoder_width
    from svc.utils.hub import model_file

    try:
        model_file(config.content.encoder, ["config.json"])
    except UserError as error:
        echo(f"Warning: assuming content features {_USUAL_WIDTH} wide. {error}", err=True)
        return _USUAL_WIDTH
    return encoder_width(config.content)


def _show_memory(config: Config, result: Audit) -> None:
    from svc.training.ipu.audit import IPU_BYTES, Memory

    ipus, train = config.ipu.per_replica * config.train.devices, config.train
    echo(f"IPUs: {ipus}. Examples per step: {train.step_size}. Steps per call: {config.ipu.device_iterations}.")
    echo(f"\nEstimated MB on each IPU, of about {IPU_BYTES / 1e6:.0f}, before code and scratch space:")
    echo(f"{'':36}{''.join(f'{name:>13}' for name in (*Memory._fields, 'total'))}")
    for number, (name, memory) in enumerate(result.memory.items()):
        echo(f"{f'IPU {number}: {name}':36}{''.join(f'{size / 1e6:13.1f}' for size in (*memory, sum(memory)))}")
    most = max(map(sum, result.memory.values()))
    if most > _COMFORTABLE_SHARE * IPU_BYTES:
        remedies = ["lower train.batch_size and raise train.accumulate", "lower train.segment_frames"]
        remedies += ["lower data.max_clip_seconds"] * config.reads_text
        remedies += ["set ipu.optimizer_on_chip=false"] * config.ipu.optimizer_on_chip
        remedies += ["set ipu.split_networks=true"] * (not config.ipu.split_networks)
        verdict = "is unlikely to fit" if most > IPU_BYTES else "may not fit"
        echo(f"Warning: this {verdict}. To save memory: {'; '.join(remedies)}.")
