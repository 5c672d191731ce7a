"""Stacks of gated convolutions, conditioned on the speaker."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from svc.models.layers.weight_norm import NormedConv1d

_KERNEL = 5


def gate(x: Tensor, condition: Tensor) -> Tensor:
    """The gated activation, from `[batch, 2 * channels, frames]` to `[batch, channels, frames]`."""
    signal, opening = (x + condition).chunk(2, 1)
    return torch.tanh(signal) * torch.sigmoid(opening)


class WaveNet(nn.Module):
    """Maps `[batch, inputs, frames]` to `[batch, outputs, frames]`; masked frames affect no others."""

    def __init__(
        self, inputs: int, outputs: int, speaker_channels: int, channels: int, layers: int, dilation: int = 1
    ) -> None:
        super().__init__()
        self.input = nn.Conv1d(inputs, channels, 1)
        self.speaker = NormedConv1d(speaker_channels, 2 * channels * layers, 1)
        self.gated = nn.ModuleList(
            NormedConv1d(channels, 2 * channels, _KERNEL, dilation=dilation**number) for number in range(layers)
        )
        # Each gives a residual and a skip. Nothing follows the last, so it has only the skip.
        widths = [2 * channels] * (layers - 1) + [channels]
        self.mixes = nn.ModuleList(NormedConv1d(channels, width, 1) for width in widths)
        self.output = nn.Conv1d(channels, outputs, 1)

    def forward(self, x: Tensor, speaker: Tensor, mask: Tensor) -> Tensor:
        """`speaker` is `[batch, speaker channels, 1]` and `mask` is `[batch, 1, frames]`."""
        x = self.input(x) * mask
        skips = torch.zeros_like(x)
        for gated, mix, condition in zip(self.gated, self.mixes, self.speaker(speaker).chunk(len(self.gated), 1)):
            skip = mix(gate(gated(x), condition))
            if mix is not self.mixes[-1]:
                residual, skip = skip.chunk(2, 1)
                x = (x + residual) * mask
            skips = skips + skip
        return self.output(skips) * mask
