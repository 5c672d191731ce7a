"""Decoders that upsample part of the way and finish with tiny inverse STFTs, in one band or several.

They have no harmonic source: pitch and speaker reach them only through the latent.
"""

from __future__ import annotations

import math
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svc.dsp import subbands
from svc.dsp.exact import full_precision
from svc.dsp.stft import InverseStft, Spectrum, reflect_pad
from svc.models.decoders.upsampler import Shape, Stage, as_image
from svc.models.layers.weight_norm import NormedConv1d
from svc.models.types import Controls


class IstftDecoder(nn.Module):
    fixed_merge: Tensor

    def __init__(
        self, latent: int, shape: Shape, n_fft: int, hop: int, bands: int, merge: Literal["none", "learned", "fixed"]
    ) -> None:
        super().__init__()
        self.bands, self.kind = bands, merge
        self.input = NormedConv1d(latent, shape.channels, 7)
        self.stages = nn.ModuleList(Stage(shape, number) for number in range(len(shape.upsample_rates)))
        self.output = NormedConv1d(shape.channels >> len(self.stages), bands * (n_fft + 2), 7)
        self.inverse = InverseStft(n_fft, hop, padding="center")
        if merge == "learned":
            self.learned_merge = NormedConv1d(bands, 1, subbands.TAPS, bias=False)
        elif merge == "fixed":
            self.register_buffer("fixed_merge", subbands.filter_bank(bands, synthesis=True), persistent=False)

    def forward(self, latent: Tensor, controls: Controls, speaker: Tensor, mask: Tensor, noise: Tensor) -> Tensor:
        return self.merge(self.band_signals(latent, mask))

    def band_signals(self, latent: Tensor, mask: Tensor) -> Tensor:
        """`[batch, bands, samples / bands]`"""
        x = as_image(self.input(latent * mask), channels_last=not self.training)
        for stage in self.stages:
            x = stage(x)
        x = self.output(reflect_pad(F.leaky_relu(x.squeeze(2), 0.01), 1, 0))
        with full_precision():
            log_magnitude, turn = x.float().reshape(x.shape[0] * self.bands, -1, x.shape[2]).chunk(2, 1)
            magnitude, angle = log_magnitude.exp(), math.pi * turn.sin()
            signals = self.inverse(Spectrum(magnitude * torch.cos(angle), magnitude * torch.sin(angle)))
        return signals.reshape(x.shape[0], self.bands, -1)

    def merge(self, signals: Tensor) -> Tensor:
        if self.kind == "none":
            return signals.squeeze(1)
        return subbands.merge(signals, self.learned_merge.weight[0] if self.kind == "learned" else self.fixed_merge)
