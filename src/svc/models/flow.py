"""The flow between the posterior's latent and the prior's: additive couplings, so it keeps volume."""

from __future__ import annotations

from typing import Iterable

import torch
from torch import Tensor, nn

from svc.config.parts import ConvNeXtFlowConfig, WaveNetFlowConfig
from svc.models.layers.convnext import ConvNeXt
from svc.models.layers.wavenet import WaveNet
from svc.models.types import Sizes


class Flow(nn.Module):
    """Each of `shifts` maps (half the latent, speaker, mask) to a shift of the other half."""

    def __init__(self, shifts: Iterable[nn.Module]) -> None:
        super().__init__()
        self.shifts = nn.ModuleList(shifts)

    def forward(self, latent: Tensor, speaker: Tensor, mask: Tensor) -> Tensor:
        """Map the posterior's latent, `[batch, latent, frames]`, to the prior's space."""
        for shift in self.shifts:
            kept, moved = latent.chunk(2, 1)
            latent = torch.cat([kept, moved + shift(kept, speaker, mask)], 1).flip(1)
        return latent

    def inverse(self, latent: Tensor, speaker: Tensor, mask: Tensor) -> Tensor:
        """Map from the prior's space to the decoder's."""
        for shift in reversed(self.shifts):
            kept, moved = latent.flip(1).chunk(2, 1)
            latent = torch.cat([kept, moved - shift(kept, speaker, mask)], 1)
        return latent


def convnext_flow(sizes: Sizes, config: ConvNeXtFlowConfig) -> Flow:
    """Build a flow that starts as a mere reordering of the channels."""
    half = sizes.latent // 2
    shifts = [ConvNeXt(half, half, sizes.speaker, config.channels, config.layers) for _ in range(config.couplings)]
    for shift in shifts:
        shift.start_quiet(0.0)
    return Flow(shifts)


def wavenet_flow(sizes: Sizes, config: WaveNetFlowConfig) -> Flow:
    half = sizes.latent // 2
    shape = config.channels, config.layers, config.dilation
    shifts = [WaveNet(half, half, sizes.speaker, *shape) for _ in range(config.couplings)]
    for parameter in (parameter for shift in shifts for parameter in shift.output.parameters()):
        nn.init.zeros_(parameter)
    return Flow(shifts)
