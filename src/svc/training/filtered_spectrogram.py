"""The spectrogram that a source-filter decoder would give, computed without making its waveform.

Making a waveform and analysing it again is a third of a training step. A filter only scales its source's spectrum, so
the gradient can go from the losses straight to the filters. What this leaves out is their phase.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svc.dsp.precision import full_precision
from svc.dsp.stft import MAGNITUDE_FLOOR, Stft
from svc.models.decoders.source_filter import Filters, SourceFilterDecoder, interpolation


class FilteredSpectrogram(nn.Module):
    """Stands in for the mel's `stft` of the decoder's output."""

    to_bins: Tensor
    shares: Tensor  # of the power under the window, for each subframe that it covers

    def __init__(self, stft: Stft, decoder: SourceFilterDecoder) -> None:
        super().__init__()
        self.stft, self.subframes = stft, decoder.subframes
        step = stft.hop // decoder.subframes
        self.reach = -(-(stft.n_fft - stft.hop) // (2 * step))  # the subframes on each side of a frame's own
        margin = (self.subframes + 2 * self.reach) * step - stft.n_fft
        power = F.pad(torch.hann_window(stft.n_fft).square(), (margin // 2, margin - margin // 2))
        to_bins = interpolation(np.fft.rfftfreq(stft.n_fft, 1 / decoder.sample_rate), decoder.band_hz.numpy())
        self.register_buffer("to_bins", torch.from_numpy(to_bins).float(), persistent=False)
        self.register_buffer("shares", power.reshape(-1, step).sum(1) / power.sum(), persistent=False)

    def forward(self, filters: Filters, sources: Tensor) -> Tensor:
        """Give the magnitudes, `[batch, bins, frames]`."""
        with full_precision():
            real, imag = self.stft(sources)
            pulses, hiss = (real * real + imag * imag).transpose(1, 2).chunk(2)
            power = self._at_frames(filters.pulses) * pulses + self._at_frames(filters.noise) * hiss
            return (power + MAGNITUDE_FLOOR**2).sqrt().transpose(1, 2)

    def _at_frames(self, gains: Tensor) -> Tensor:
        """Turn gains, `[batch, subframes, bands]`, into powers under the window, `[batch, frames, bins]`."""
        power = F.pad(gains.square(), (0, 0, self.reach, self.reach), "replicate")
        return F.linear(power.unfold(1, len(self.shares), self.subframes) @ self.shares, self.to_bins)
