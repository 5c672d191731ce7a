"""A transformer prior over content, voicing and coarse pitch. It never sees the speaker."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from svc.config.parts import AttentionPriorConfig
from svc.models.layers.attention import transformer_layers
from svc.models.types import Controls, Gaussian, Sizes

_LOWEST, _HIGHEST = math.log1p(50 / 700), math.log1p(1100 / 700)


def pitch_bins(f0_hz: Tensor) -> Tensor:
    """Bins 1 to 255, evenly spaced in mels from 50 to 1,100 Hz."""
    position = 1 + 254 * (torch.log1p(f0_hz / 700) - _LOWEST) / (_HIGHEST - _LOWEST)
    return torch.floor(position.clamp(1, 255) + 0.5).long()


class AttentionPrior(nn.Module):
    def __init__(self, sizes: Sizes, config: AttentionPriorConfig) -> None:
        super().__init__()
        self.input = nn.Conv1d(sizes.content, config.channels, 5, padding=2)
        self.voicing = nn.Embedding(2, config.channels)
        self.loudness = nn.Linear(1, config.channels) if config.loudness else None
        self.pitch = nn.Embedding(256, config.channels)
        self.layers = transformer_layers(config)
        self.output = nn.Conv1d(config.channels, 2 * sizes.latent, 1)

    def embed(self, content: Tensor, controls: Controls, mask: Tensor) -> Tensor:
        """Embed every input but the pitch, as `[batch, channels, frames]`."""
        curves = self.voicing(controls.voiced.long())
        if self.loudness is not None:
            curves = curves + self.loudness(controls.rms.unsqueeze(2))
        return self.input(content * mask) + curves.transpose(1, 2)

    def forward(self, content: Tensor, controls: Controls, speaker: Tensor, mask: Tensor) -> Gaussian:
        """`content` is `[batch, width, frames]`."""
        x = self.embed(content, controls, mask) + self.pitch(pitch_bins(controls.register_hz)).transpose(1, 2)
        for layer in self.layers:
            x = layer(x, mask)
        return Gaussian(*(self.output(x) * mask).float().chunk(2, 1))
