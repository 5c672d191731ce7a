"""HiFi-GAN, plain or with a harmonic source added at every rate (a neural source-filter). Training needs a GPU."""

from __future__ import annotations

import math
from itertools import zip_longest

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svc.config.parts import HifiGanDecoderConfig
from svc.dsp.oscillator import sample_phase
from svc.dsp.precision import full_precision
from svc.models.decoders.upsampler import UpsamplingDecoder, UpsamplingStage, as_image
from svc.models.layers.weight_norm import NormedConv1d
from svc.models.types import Controls, Sizes

_HARMONICS = 9
_GUIDES = 8
_SINE_LEVEL, _NOISE_LEVEL = 0.1, 0.003


def hifi_gan_decoder(sizes: Sizes, config: HifiGanDecoderConfig) -> UpsamplingDecoder:
    return (HifiGanDecoder if config.harmonics else PlainHifiGanDecoder)(sizes, config)


class PlainHifiGanDecoder(UpsamplingDecoder):
    """Piper's decoder, which makes its own harmonics from the latent, and takes long to learn a pitch that is new.

    If it is `guided`, each stage also gets sines at the pitch. They start with no effect, so
    they can be added to a trained decoder.
    """

    def __init__(self, sizes: Sizes, config: HifiGanDecoderConfig) -> None:
        super().__init__()
        rates = config.upsample_rates
        self.source_rate = config.source_rate or sizes.sample_rate
        self.hop = sizes.hop
        self.input = NormedConv1d(sizes.latent, config.channels, 7)
        self.speaker = nn.Conv1d(sizes.speaker, config.channels, 1)
        self.stages = nn.ModuleList(UpsamplingStage(config, number) for number in range(len(rates)))
        self.output = NormedConv1d(config.channels >> len(rates), 1, 7, bias=False)
        self.guide_widths = [_GUIDES * math.prod(rates[done:]) for done in range(1, len(rates) + 1) if config.guided]
        self.guides = nn.ModuleList(
            nn.Linear(width, config.channels >> done, bias=False) for done, width in enumerate(self.guide_widths, 1)
        )
        for parameter in self.guides.parameters():
            nn.init.zeros_(parameter)

    def forward(self, latent: Tensor, controls: Controls, speaker: Tensor, mask: Tensor, noise: Tensor) -> Tensor:
        x = as_image(self.input(latent * mask) + self.speaker(speaker), channels_last=True)
        for stage, guide in zip_longest(self.stages, self._guides(controls)):
            x = stage(x, guide)
        return torch.tanh(self.output(F.leaky_relu(x, 0.01)).float()).flatten(1)

    def _guides(self, controls: Controls) -> list[Tensor]:
        """Project the sines for each stage, as `[batch, channels, 1, length]`."""
        if not self.guides:
            return []
        with full_precision():
            angle = 2 * math.pi * sample_phase(controls.f0_hz, controls.phase, self.source_rate, self.hop)
            multiples = torch.arange(1, _GUIDES + 1, device=angle.device, dtype=torch.float32)
            sines = torch.sin(angle.unsqueeze(3) * multiples) * controls.voiced.reshape(len(angle), -1, 1, 1)
        patches = (sines.reshape(len(sines), 1, -1, width) for width in self.guide_widths)
        return [guide(patch).permute(0, 3, 1, 2) for guide, patch in zip(self.guides, patches)]


class HifiGanDecoder(UpsamplingDecoder):
    """NSF-HiFi-GAN. `source_rate` is the sample rate that the harmonics are generated for."""

    def __init__(self, sizes: Sizes, config: HifiGanDecoderConfig) -> None:
        super().__init__()
        rates = config.upsample_rates
        self.source_rate = config.source_rate or sizes.sample_rate
        self.hop = sizes.hop
        self.is_single = config.single_sine
        self.harmonic_mix = nn.Linear(1 if self.is_single else _HARMONICS, 1)
        self.input = NormedConv1d(sizes.latent, config.channels, 7)
        self.speaker = nn.Conv1d(sizes.speaker, config.channels, 1)
        self.stages = nn.ModuleList(UpsamplingStage(config, number) for number in range(len(rates)))
        self.sources = nn.ModuleList(
            _downsample(config.channels >> done, math.prod(rates[done:])) for done in range(1, len(rates) + 1)
        )
        self.output = NormedConv1d(config.channels >> len(rates), 1, 7)

    def forward(self, latent: Tensor, controls: Controls, speaker: Tensor, mask: Tensor, noise: Tensor) -> Tensor:
        source = self.source(controls, noise)
        x = as_image(self.input(latent * mask) + self.speaker(speaker), channels_last=not self.training)
        for stage, downsample in zip(self.stages, self.sources):
            x = stage(x, as_image(downsample(source), channels_last=not self.training))
        return torch.tanh(self.output(F.leaky_relu(x, 0.01)).float()).flatten(1)

    def source(self, controls: Controls, noise: Tensor) -> Tensor:
        """Generate the source, `[batch, 1, samples]`. Unless it is a single sine, it also sounds in filled gaps."""
        with full_precision():
            f0_hz = controls.f0_hz.unsqueeze(2)
            device = noise.device
            elapsed = torch.arange(1, self.hop + 1, device=device, dtype=torch.float32) / self.source_rate
            cycles = controls.phase.unsqueeze(2) + f0_hz * elapsed
            multiples = torch.arange(1, self.harmonic_mix.in_features + 1, device=device, dtype=torch.float32)
            cycles = (cycles - torch.floor(cycles)).unsqueeze(3) * multiples
            if self.training:  # so that no one set of starting phases is learned
                cycles = cycles + torch.rand_like(cycles[:, :1, :1]) * (multiples > 1).float()
            pitched = controls.voiced.unsqueeze(2) if self.is_single else (f0_hz > 0).float()
            sines = self.harmonic_mix(torch.sin(2 * math.pi * cycles) * (_SINE_LEVEL * pitched).unsqueeze(3))
            # Independent noise on each harmonic mixes down to one noise of this level.
            level = pitched * _NOISE_LEVEL + (1 - pitched) * (_SINE_LEVEL / 3)
            level = level * self.harmonic_mix.weight.square().sum().sqrt()
            return torch.tanh(sines.squeeze(3) + level * noise.reshape(sines.shape[:3])).flatten(1).unsqueeze(1)


def _downsample(channels: int, stride: int) -> nn.Conv1d:
    return nn.Conv1d(1, channels, 2 * stride, stride, (stride + 1) // 2) if stride > 1 else nn.Conv1d(1, channels, 1)
