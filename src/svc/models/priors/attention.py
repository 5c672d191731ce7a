"""A transformer prior over content, voicing and coarse pitch. It never sees the speaker."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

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
        self.is_scaled = config.scaled_input
        kernel = 1 if self.is_scaled else 5
        self.input = nn.Conv1d(sizes.content, config.channels, kernel, padding=kernel // 2)
        self.voicing = None if self.is_scaled else nn.Embedding(2, config.channels)
        self.loudness = nn.Linear(1, config.channels) if config.loudness else None
        self.pitch = nn.Embedding(256, config.channels) if config.pitch else None
        self.layers = transformer_layers(config, reach=config.reach)
        self.output = nn.Conv1d(config.channels, 2 * sizes.latent, 1)

    def embed(self, content: Tensor, controls: Controls, mask: Tensor) -> Tensor:
        """Embed every input but the pitch, as `[batch, channels, frames]`."""
        if self.voicing is None:
            return self.input(content * mask)
        curves = self.voicing(controls.voiced.long())
        if self.loudness is not None:
            curves = curves + self.loudness(controls.rms.unsqueeze(2))
        return self.input(content * mask) + curves.transpose(1, 2)

    def forward(self, content: Tensor, controls: Controls, speaker: Tensor, mask: Tensor) -> Gaussian:
        """`content` is `[batch, width, frames]`."""
        x = self.embed(content, controls, mask)
        if self.pitch is not None:
            pitch_hz = controls.register_hz * controls.voiced if self.is_scaled else controls.register_hz
            x = x + self.pitch(pitch_bins(pitch_hz)).transpose(1, 2)
        if self.is_scaled:
            x = F.leaky_relu(x * math.sqrt(x.shape[1]), 0.1)
        for layer in self.layers:
            x = layer(x, mask)
        return Gaussian(*(self.output(x) * mask).float().chunk(2, 1))
