"""Posterior encoders, from a recording's spectrogram to its latent. Used in training only."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from svc.config.parts import ConvNeXtPosteriorConfig, WaveNetPosteriorConfig
from svc.models.layers.conditioning import conditioning, log_level
from svc.models.layers.convnext import ConvNeXt
from svc.models.layers.wavenet import WaveNet
from svc.models.spectra import detail_bands
from svc.models.types import Controls, Gaussian, Sizes


class ConvNeXtPosterior(nn.Module):
    def __init__(self, sizes: Sizes, config: ConvNeXtPosteriorConfig) -> None:
        super().__init__()
        self.controls = sizes.controls
        inputs = sizes.mel_bands + config.detail * 2 * len(detail_bands(sizes.sample_rate, sizes.hop))
        self.network = ConvNeXt(
            inputs, 2 * sizes.latent, sizes.controls + sizes.speaker, config.channels, config.layers
        )

    def start_at(self, latents: Tensor) -> None:
        """Initialise the output to the mean and the standard deviation of `latents`, `[latent, frames]`."""
        self.network.start_quiet(0.1)
        self.network.output.bias.data.copy_(torch.cat([latents.mean(1), (latents.std(1) + 1e-3).log() + 1]))

    def forward(self, log_mel: Tensor, controls: Controls, speaker: Tensor, mask: Tensor) -> Gaussian:
        """`log_mel` is `[batch, bands, frames]`. With `detail`, each half frame's broad bands follow its own."""
        shape = (log_mel - log_level(controls.rms).unsqueeze(1) + 4) / 2  # roughly zero mean, unit spread
        mean, log_scale = self.network(shape, conditioning(controls, speaker, self.controls), mask).float().chunk(2, 1)
        return Gaussian(mean, log_scale - 1)


class WaveNetPosterior(nn.Module):
    def __init__(self, sizes: Sizes, config: WaveNetPosteriorConfig) -> None:
        super().__init__()
        self.network = WaveNet(sizes.bins, 2 * sizes.latent, sizes.speaker, config.channels, config.layers)

    def forward(self, magnitude: Tensor, controls: Controls, speaker: Tensor, mask: Tensor) -> Gaussian:
        """`magnitude` is the linear spectrogram, `[batch, bins, frames]`."""
        return Gaussian(*self.network(magnitude, speaker, mask).float().chunk(2, 1))
