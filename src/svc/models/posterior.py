"""The posterior encoder: the latent that explains a real recording. Used in training only."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from svc.models.layers.conditioning import CONTROL_CHANNELS, conditioning, log_level
from svc.models.layers.convnext import ConvNeXt
from svc.models.layers.wavenet import WaveNet
from svc.models.types import Controls, Gaussian


class ConvNeXtPosterior(nn.Module):
    def __init__(self, mel_bands: int, latent: int, speaker_channels: int, channels: int, layers: int) -> None:
        super().__init__()
        self.network = ConvNeXt(mel_bands, 2 * latent, CONTROL_CHANNELS + speaker_channels, channels, layers)

    def start_at(self, latents: Tensor) -> None:
        """Answer with the mean and the spread of `[latent, frames]`, until more is learned."""
        self.network.start_quiet(0.1)
        self.network.output.bias.data.copy_(torch.cat([latents.mean(1), (latents.std(1) + 1e-3).log() + 1]))

    def forward(self, log_mel: Tensor, controls: Controls, speaker: Tensor, mask: Tensor) -> Gaussian:
        """`log_mel` is `[batch, bands, frames]`."""
        shape = (log_mel - log_level(controls.rms).unsqueeze(1) + 4) / 2  # roughly zero mean, unit spread
        mean, log_scale = self.network(shape, conditioning(controls, speaker), mask).float().chunk(2, 1)
        return Gaussian(mean, log_scale - 1)


class WaveNetPosterior(nn.Module):
    def __init__(self, bins: int, latent: int, speaker_channels: int, channels: int, layers: int) -> None:
        super().__init__()
        self.network = WaveNet(bins, 2 * latent, speaker_channels, channels, layers)

    def forward(self, magnitude: Tensor, controls: Controls, speaker: Tensor, mask: Tensor) -> Gaussian:
        """`magnitude` is the linear spectrogram, `[batch, bins, frames]`."""
        return Gaussian(*self.network(magnitude, speaker, mask).float().chunk(2, 1))
