"""Runs Lightning's trainer over a module, with our callbacks."""

from __future__ import annotations

import logging
import warnings
from contextlib import ExitStack, closing, contextmanager
from typing import Any, Iterator, NamedTuple, Sequence

import lightning as L
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment

from svc import memory
from svc.data.batches import Batch, Example
from svc.training.callbacks import Budget, Checkpoints, MemoryCeiling, RandomState, Report
from svc.training.compiled import CompiledStrategy
from svc.training.journal import Journal
from svc.training.module import VoiceModule
from svc.training.setup import Setup


class Ending(NamedTuple):
    signal: int | None  # what stopped it early
    held_out_error: float | None


def fit(
    module: VoiceModule,
    setup: Setup,
    batches: Iterator[Batch],
    held_out: Sequence[Example],
    where: torch.device | CompiledStrategy,
) -> Ending:
    setup.run.write_config(module.config)
    placement: dict[str, Any] = {"accelerator": where.type} if isinstance(where, torch.device) else {"strategy": where}
    with ExitStack() as stack:
        stack.enter_context(_quiet_lightning())
        writer = stack.enter_context(closing(Journal(setup.run.tensorboard, module.progress.step + 1)))
        report = stack.enter_context(closing(Report(module, writer)))
        budget = Budget(module)
        stack.callback(budget.restore_handlers)
        checkpoints = Checkpoints(module, setup.run, setup.origin, held_out, writer)
        random = RandomState(module, setup.resume.tensors("random") if setup.resume else {})
        ceiling = stack.enter_context(closing(memory.Ceiling()))
        limited = [MemoryCeiling(ceiling)] if placement.get("accelerator") == "cpu" else []
        trainer = L.Trainer(
            **placement,
            devices=1,
            max_epochs=1,
            callbacks=[*limited, random, budget, checkpoints, report],
            plugins=[LightningEnvironment()],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trainer.fit(module, batches)
    if trainer.interrupted:
        raise KeyboardInterrupt
    return Ending(budget.received, checkpoints.error)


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
