"""Runs Lightning's trainer over a module, with our callbacks."""

from __future__ import annotations

import logging
import warnings
from contextlib import ExitStack, closing, contextmanager
from typing import Any, Iterator, NamedTuple, Sequence

import lightning as L
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment

from svc.config import Config
from svc.data.batches import Batch, BatchSampler, Example
from svc.data.speech_batches import SpeechSampler
from svc.models.compiling import compile_blocks
from svc.training.callbacks import Budget, Checkpoints, MemoryCeiling, RandomState, Report, StopTogether
from svc.training.compiled import CompiledStrategy
from svc.training.event_writer import EventWriter
from svc.training.module import VoiceModule
from svc.training.parallel.strategy import GanDdpStrategy
from svc.training.prefetch import prefetched
from svc.training.setup import Setup
from svc.utils import devices, memory
from svc.utils.text_files import read_text


class Ending(NamedTuple):
    signal: int | None  # what stopped it early
    held_out_error: float | None
    cache_lost: bool


def sampler_for(examples: Sequence[Example], config: Config) -> BatchSampler:
    return (SpeechSampler if config.reads_text else BatchSampler)(examples, config)


def own_batches(module: VoiceModule, sampler: BatchSampler) -> Iterator[Batch]:
    """This process's share of each step from now on."""
    place = module.team.place
    return sampler.batches(module.progress.step, share=slice(place.rank, None, place.size))


def memory_advice(config: Config) -> str:
    train = config.train
    if train.batch_size > 1:
        return (
            f"Checkpoints are unharmed. Lower train.batch_size, as in: --set train.batch_size={train.batch_size // 2} "
            f"--set train.accumulate={train.accumulate * 2}"
        )
    length = "data.max_clip_seconds" if config.reads_text else "train.window_frames"
    return f"Checkpoints are unharmed. train.batch_size is 1 already, so lower {length} and train.segment_frames."


def fit(
    module: VoiceModule,
    setup: Setup,
    batches: Iterator[Batch],
    held_out: Sequence[Example],
    where: torch.device | CompiledStrategy,
) -> Ending:
    """As the only process, or as the leader."""
    setup.run.write_config(module.config)
    if setup.first_call:
        unedited = None if setup.edited else read_text(setup.run.config)
        setup.first_call.model_copy(update={"unedited": unedited}).write(setup.run)
    with ExitStack() as stack:
        writer = stack.enter_context(closing(EventWriter(setup.run.tensorboard, module.progress.step + 1)))
        report = stack.enter_context(closing(Report(module, writer)))
        checkpoints = Checkpoints(module, setup.run, setup.origin, held_out, writer)
        random = RandomState(module, setup.resume.tensors("random") if setup.resume else {})
        budget = _run(module, batches, where, [random, checkpoints, report])
        return Ending(budget.received, checkpoints.error, budget.cache_lost)


def fit_beside(module: VoiceModule, sampler: BatchSampler, device: torch.device) -> None:
    """As one of the other processes, which write nothing."""
    _run(module, own_batches(module, sampler), device, [RandomState(module, {})])


def _run(
    module: VoiceModule, batches: Iterator[Batch], where: torch.device | CompiledStrategy, callbacks: list[L.Callback]
) -> Budget:
    """Returns the callback that knows why it stopped."""
    config, budget = module.config, Budget(module)
    callbacks = [budget, *callbacks, StopTogether(module)]
    placement: dict[str, Any] = {"strategy": where, "devices": 1, "plugins": [LightningEnvironment()]}
    with ExitStack() as stack:
        stack.enter_context(_quiet_lightning())
        stack.callback(budget.restore_handlers)
        stack.callback(memory.keep_freed_memory)  # the module lifts the limit while it trains
        if isinstance(where, torch.device):
            placement.update(strategy="auto", accelerator=where.type)
            if module.team.place.size > 1:
                placement = {"strategy": GanDdpStrategy(module.team, where), "num_nodes": module.team.place.nodes}
            if where.type == "cpu":
                callbacks.insert(0, MemoryCeiling(stack.enter_context(closing(memory.Ceiling()))))
            else:
                batches = stack.enter_context(closing(prefetched(batches, where)))
            stack.enter_context(devices.cuda_tuning(tf32=True, autotune=not config.reads_text))
            if config.train.compile:
                compile_blocks(module.objective.generator, training=True, lengths_vary=config.reads_text)
        trainer = L.Trainer(
            **placement,
            max_epochs=1,
            callbacks=callbacks,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trainer.fit(module, budget.watching(batches))
    if trainer.interrupted:
        raise KeyboardInterrupt
    return budget


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Its banners and tips are about options that svc does not expose."""
    loggers = [logging.getLogger(name) for name in ("lightning.pytorch", "lightning.fabric")]
    with warnings.catch_warnings(), ExitStack() as stack:
        warnings.filterwarnings("ignore", module="lightning")
        for logger in loggers:
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        yield
