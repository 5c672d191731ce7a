"""Posterior encoders, from a recording's spectrogram to its latent. Used in training only."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from svc.config.parts import ConvNeXtPosteriorConfig, WaveNetPosteriorConfig
from svc.models.layers.conditioning import CONTROL_CHANNELS, conditioning, log_level
from svc.models.layers.convnext import ConvNeXt
from svc.models.layers.wavenet import WaveNet
from svc.models.types import Controls, Gaussian, Sizes


class ConvNeXtPosterior(nn.Module):
    def __init__(self, sizes: Sizes, config: ConvNeXtPosteriorConfig) -> None:
        super().__init__()
        conditions = CONTROL_CHANNELS + sizes.speaker
        self.network = ConvNeXt(sizes.mel_bands, 2 * sizes.latent, conditions, config.channels, config.layers)

    def start_at(self, latents: Tensor) -> None:
        """Initialise the output to the mean and the standard deviation of `latents`, `[latent, frames]`."""
        self.network.start_quiet(0.1)
        self.network.output.bias.data.copy_(torch.cat([latents.mean(1), (latents.std(1) + 1e-3).log() + 1]))

    def forward(self, log_mel: Tensor, controls: Controls, speaker: Tensor, mask: Tensor) -> Gaussian:
        """`log_mel` is `[batch, bands, frames]`."""
        shape = (log_mel - log_level(controls.rms).unsqueeze(1) + 4) / 2  # roughly zero mean, unit spread
        mean, log_scale = self.network(shape, conditioning(controls, speaker), mask).float().chunk(2, 1)
        return Gaussian(mean, log_scale - 1)


class WaveNetPosterior(nn.Module):
    def __init__(self, sizes: Sizes, config: WaveNetPosteriorConfig) -> None:
        super().__init__()
        self.network = WaveNet(sizes.bins, 2 * sizes.latent, sizes.speaker, config.channels, config.layers)

    def forward(self, magnitude: Tensor, controls: Controls, speaker: Tensor, mask: Tensor) -> Gaussian:
        """`magnitude` is the linear spectrogram, `[batch, bins, frames]`."""
        return Gaussian(*self.network(magnitude, speaker, mask).float().chunk(2, 1))
