"""Our settings as PopTorch's options and optimiser."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from svc.config import Config
from svc.training.objective import Objective
from svc.utils import files


def executable_cache(config: Config) -> Path | None:
    """The simulator cannot use one."""
    folder = config.ipu.executable_cache
    if folder is None or config.ipu.target == "simulator":
        return None
    return files.cache_folder() / "ipu" if folder == "auto" else Path(folder).expanduser()


def build_options(poptorch: Any, config: Config, half: bool, first_step: int) -> Any:
    ipu, train, options = config.ipu, config.train, poptorch.Options()
    options.deviceIterations(ipu.device_iterations)
    options.replicationFactor(train.devices)
    options.Training.gradientAccumulation(train.accumulate)
    options.outputMode(poptorch.OutputMode.All)
    # The step is part of the seed so that a resumed run does not replay the noise it began with.
    options.randomSeed(int(np.random.default_rng([train.seed, first_step]).integers(2**31)))
    options.setExecutionStrategy(poptorch.PipelinedExecution() if ipu.pipeline else poptorch.ShardedExecution())
    if not ipu.optimizer_on_chip:
        options.TensorLocations.setOptimizerLocation(poptorch.TensorLocationSettings().useOnChipStorage(False))
    if ipu.scratch_share is not None:
        options.setAvailableMemoryProportion({f"IPU{number}": ipu.scratch_share for number in range(ipu.per_replica)})
    if half:
        options.Precision.enableStochasticRounding(True)
    if ipu.target == "simulator":
        options.useIpuModel(True)
    elif ipu.target == "compile-only":
        options.useOfflineIpuTarget(2)
    if cache := executable_cache(config):
        options.enableExecutableCaching(str(cache))
    return options


def build_optimizer(poptorch: Any, objective: Objective, half: bool) -> Any:
    """One AdamW, with the generator's group first.

    The rates start at 0 so that the first step's are a change. PopTorch sends settings to the device only
    when they change, and until then a restored optimiser runs on the ones it was saved with.
    """
    train = objective.config.train
    groups = [{"params": list(network.parameters())} for network in (objective.generator, objective.discriminator)]
    return poptorch.optim.AdamW(
        groups,
        lr=0.0,
        betas=tuple(train.betas),
        weight_decay=train.weight_decay,
        loss_scaling=objective.config.ipu.loss_scale if half else None,
        max_grad_norm=objective.config.ipu.clip_norm,
    )
