"""Predicts how a speaker would pitch some words, given the shape of another's intonation."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from svc.config.parts import AttentionPriorConfig
from svc.models.layers.attention import transformer_layers
from svc.models.types import Sizes

_SCALE = 2595 / 500 / math.log(10)  # mels over 500


def to_height(f0_hz: Tensor) -> Tensor:
    """Convert to the predictor's scale, mels over 500, on which speech lies between 0.3 and 0.9."""
    return _SCALE * torch.log1p(f0_hz / 700)


def to_hz(height: Tensor) -> Tensor:
    return 700 * torch.expm1(height / _SCALE)


def contour(f0_hz: Tensor, voiced: Tensor) -> Tensor:
    """Scale the pitch and subtract its mean over the voiced frames. All are `[batch, frames]`."""
    height = to_height(f0_hz)
    return height - (height * voiced).sum(1, keepdim=True) / voiced.sum(1, keepdim=True).clamp(min=1)


class PitchPredictor(nn.Module):
    def __init__(self, sizes: Sizes, config: AttentionPriorConfig) -> None:
        super().__init__()
        channels = config.channels
        self.speaker = nn.Conv1d(sizes.speaker, channels, 1)
        self.contour = nn.Conv1d(1, channels, 3, padding=1)
        self.input = nn.Conv1d(channels, channels, 3, padding=1)
        self.layers = transformer_layers(config, causal=True)
        self.output = nn.Conv1d(channels, 1, 1)

    def forward(self, embedded: Tensor, contour: Tensor, speaker: Tensor, mask: Tensor) -> Tensor:
        """Predict the scaled pitch, `[batch, frames]`, from the prior's embedding, `[batch, channels, frames]`."""
        x = embedded.detach() + self.speaker(speaker.detach()) + self.contour(contour.unsqueeze(1) * mask)
        x = self.input(x * mask)
        for layer in self.layers:
            x = layer(x, mask)
        return (self.output(x) * mask).float().squeeze(1)
