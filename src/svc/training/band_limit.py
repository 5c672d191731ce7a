"""Confines the losses to the band that a clip has, and keeps what is generated above it plausible."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svc.config.schema import AudioConfig
from svc.dsp.mel import band_averages
from svc.dsp.precision import full_precision
from svc.dsp.stft import MAGNITUDE_FLOOR, InverseStft, Spectrum, Stft
from svc.models.spectra import beyond

_BANDS = 128  # as fine as the decoder's filter: in a wider band, a whistle can hide behind a gap
_NATS_PER_DB = math.log(10) / 20
# A voice's spectrum falls by so much in each of the top octaves. Duller than that does less harm than brighter.
_SLOPE_DB, _BRIGHTER_DB, _DULLER_DB = 8.0, 1.0, 12.0


class BandLimit(nn.Module):
    averages: Tensor
    octaves: Tensor  # of each band's centre, down from half the sample rate

    def __init__(self, audio: AudioConfig) -> None:
        super().__init__()
        self.stft, self.inverse = Stft(audio.hop, audio.hop // 2), InverseStft(audio.hop, audio.hop // 2)
        averages = band_averages(audio.sample_rate, audio.n_fft, _BANDS)
        self.register_buffer("averages", averages, persistent=False)
        self.register_buffer("octaves", (averages @ torch.linspace(0, 1, averages.shape[1])).log2(), persistent=False)

    def low_passed(self, waveform: Tensor, bandwidth: Tensor) -> Tensor:
        """Filter `[batch, samples]` to each item's `bandwidth`."""
        real, imag = self.stft(waveform)
        above = beyond(real, bandwidth)
        return self.inverse(Spectrum(real.masked_fill(above, 0), imag.masked_fill(above, 0)))

    def extension_loss(self, generated: Tensor, real: Tensor, bandwidth: Tensor, mask: Tensor) -> Tensor:
        """How far the bands above a clip's stray from a continuation of its top half octave.

        Both are linear spectrograms, `[batch, bins, frames]`. What lies within the margins is left alone.
        """
        with full_precision():
            ours, theirs = (F.linear(x.transpose(1, 2), self.averages).log() for x in (generated, real))
            above = self.octaves - torch.log2(bandwidth).reshape(-1, 1, 1)
            top = ((above > -0.7) & (above < -0.15)).float()
            top = top / top.sum(2, keepdim=True).clamp(min=1)
            distance = above - (above * top).sum(2, keepdim=True)
            expected = (theirs * top).sum(2, keepdim=True) - _SLOPE_DB * _NATS_PER_DB * distance
            error = ours - expected.clamp(min=math.log(MAGNITUDE_FLOOR))
            strayed = F.relu(error - _BRIGHTER_DB * _NATS_PER_DB) + F.relu(-error - _DULLER_DB * _NATS_PER_DB)
            excess = strayed * (above > 0).float()
            return (excess * mask.transpose(1, 2)).sum() / (mask.sum() * len(self.octaves))
