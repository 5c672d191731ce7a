"""Reads the pitch out of the latent, for a decoder that is guided by one when the prior predicts none."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from svc.models.layers.conditioning import controls_from, pitch_height
from svc.models.layers.convnext import ConvNeXt
from svc.models.types import Controls

_CHANNELS, _LAYERS = 96, 2
_ELSEWHERE = 0.2  # the weight of voicing, and of the pitch in unvoiced frames


class PitchReader(nn.Module):
    """`latent` is `[batch, latent, frames]`."""

    def __init__(self, latent: int, speaker_channels: int, frame_rate: float) -> None:
        super().__init__()
        self.frame_rate = frame_rate
        self.network = ConvNeXt(latent, 2, speaker_channels, _CHANNELS, _LAYERS)
        self.network.start_quiet(0.1)

    def loss(self, latent: Tensor, controls: Controls, speaker: Tensor, mask: Tensor) -> Tensor:
        """Its gradient also teaches the posterior to keep the pitch in the latent."""
        height, voicing = self.network(latent, speaker, mask).float().unbind(1)
        off_pitch = (height - pitch_height(controls.f0_hz)).abs() * controls.voiced.clamp(min=_ELSEWHERE)
        error = off_pitch + _ELSEWHERE * (voicing - (2 * controls.voiced - 1)).square()
        return (error * mask[:, 0]).sum() / mask.sum()

    def forward(self, latent: Tensor, speaker: Tensor, mask: Tensor) -> Controls:
        """The loudness stays in the latent, and is given as the working level."""
        height, voicing = self.network(latent, speaker, mask).float().unbind(1)
        return controls_from(height, voicing, torch.full_like(height, 0.5), self.frame_rate)
