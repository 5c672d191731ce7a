"""The forms in which a CPU trains a layer fastest. Each gives what the plain form does, to rounding."""

from __future__ import annotations

from torch import nn


class Tunable(nn.Module):
    """A layer that has such a form."""

    tuned = False


def tune_for_cpu(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, Tunable):
            layer.tuned = True
