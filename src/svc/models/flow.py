"""The flow between the posterior's latent and the prior's: additive couplings, so it keeps volume."""

from __future__ import annotations

from typing import Iterable

import torch
from torch import Tensor, nn

from svc.models.layers.convnext import ConvNeXt
from svc.models.layers.wavenet import WaveNet


class Flow(nn.Module):
    """Each of `shifts` maps (half the latent, speaker, mask) to a shift of the other half."""

    def __init__(self, shifts: Iterable[nn.Module]) -> None:
        super().__init__()
        self.shifts = nn.ModuleList(shifts)

    def forward(self, latent: Tensor, speaker: Tensor, mask: Tensor) -> Tensor:
        """Towards the prior. `latent` is `[batch, latent, frames]`."""
        for shift in self.shifts:
            kept, moved = latent.chunk(2, 1)
            latent = torch.cat([kept, moved + shift(kept, speaker, mask)], 1).flip(1)
        return latent

    def inverse(self, latent: Tensor, speaker: Tensor, mask: Tensor) -> Tensor:
        """Towards the decoder."""
        for shift in reversed(self.shifts):
            kept, moved = latent.flip(1).chunk(2, 1)
            latent = torch.cat([kept, moved - shift(kept, speaker, mask)], 1)
        return latent


def convnext_flow(latent: int, speaker_channels: int, channels: int, layers: int, couplings: int) -> Flow:
    """A flow that starts as a mere reordering."""
    shifts = [ConvNeXt(latent // 2, latent // 2, speaker_channels, channels, layers) for _ in range(couplings)]
    for shift in shifts:
        shift.start_quiet(0.0)
    return Flow(shifts)


def wavenet_flow(
    latent: int, speaker_channels: int, channels: int, layers: int, couplings: int, dilation: int = 1
) -> Flow:
    shifts = [WaveNet(latent // 2, latent // 2, speaker_channels, channels, layers, dilation) for _ in range(couplings)]
    for parameter in (parameter for shift in shifts for parameter in shift.output.parameters()):
        nn.init.zeros_(parameter)
    return Flow(shifts)
