"""A strict stand-in for PopTorch 3.4 that computes on the CPU. It shares no code with svc.

Like PopTorch it runs the model's Python once, replays the recorded operators, and trains its own copy of the
weights. It is stricter in two ways: it never copies weights back unasked, and a tensor that is made without
`device=` cannot be moved to the device afterwards.
"""

from . import optim
from .executor import PoplarExecutor, executors
from .graph import Block, identity_loss
from .options import Error, Options, OutputMode, PipelinedExecution, ShardedExecution, TensorLocationSettings

__all__ = [
    "Block",
    "Error",
    "Options",
    "OutputMode",
    "PipelinedExecution",
    "ShardedExecution",
    "TensorLocationSettings",
    "executors",
    "identity_loss",
    "optim",
]

IPUS = 8


def trainingModel(model, options=None, optimizer=None):
    return PoplarExecutor(model, options or Options(), optimizer)


def ipuHardwareIsAvailable(num_ipus=1):
    return num_ipus <= IPUS
