"""The mel scale (Slaney's, as in librosa) and log-mel spectrograms."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from svc.dsp.precision import full_precision
from svc.dsp.stft import Stft

_HZ_PER_MEL = 200 / 3  # linear up to 1 kHz, which is mel 15
_LOG_STEP = np.log(6.4) / 27


def mel_spaced_hz(count: int, low_hz: float, high_hz: float) -> np.ndarray:
    """`count` frequencies at equal mel distances, both ends included."""
    ends = [hz / _HZ_PER_MEL if hz < 1000 else 15 + np.log(hz / 1000) / _LOG_STEP for hz in (low_hz, high_hz)]
    mels = np.linspace(ends[0], ends[1], count)
    return np.where(mels < 15, mels * _HZ_PER_MEL, 1000 * np.exp((mels - 15) * _LOG_STEP))


def mel_filters(
    sample_rate: int, n_fft: int, bands: int, low_hz: float = 0, high_hz: float | None = None
) -> np.ndarray:
    """Triangles of equal area, `[bands, bins]`; by default up to the Nyquist frequency."""
    edges = mel_spaced_hz(bands + 2, low_hz, high_hz or sample_rate / 2)
    hz = np.fft.rfftfreq(n_fft, 1 / sample_rate)
    peaks = 2 / (edges[2:] - edges[:-2])
    return np.stack([np.interp(hz, edges[band : band + 3], [0, peaks[band], 0]) for band in range(bands)])


def interpolation(at: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The `[at, known]` matrix that interpolates linearly between values at the `known` frequencies."""
    return np.stack([np.interp(at, known, row) for row in np.eye(len(known))], 1)


def band_averages(sample_rate: int, n_fft: int, bands: int) -> Tensor:
    """Mel filters that average, `[bands, bins]`. Bands too narrow to hold a bin are left out."""
    filters = torch.from_numpy(mel_filters(sample_rate, n_fft, bands)).float()
    filters = filters[filters.sum(1) > 0]
    return filters / filters.sum(1, keepdim=True)


class MelSpectrogram(nn.Module):
    """`[batch, samples]` to natural-log mel magnitudes, `[batch, bands, samples // hop]`, float32."""

    filters: Tensor

    def __init__(
        self,
        sample_rate: int,
        n_fft: int,
        hop: int,
        bands: int,
        window: int | None = None,
        low_hz: float = 0,
        high_hz: float | None = None,
    ) -> None:
        super().__init__()
        self.stft = Stft(n_fft, hop, torch.hann_window(window or n_fft, dtype=torch.float64))
        filters = torch.from_numpy(mel_filters(sample_rate, n_fft, bands, low_hz, high_hz)).float()
        self.register_buffer("filters", filters, persistent=False)

    def forward(self, waveform: Tensor) -> Tensor:
        return self.from_magnitude(self.stft(waveform).magnitude())

    def from_magnitude(self, magnitude: Tensor) -> Tensor:
        """Compute the log-mel from a linear spectrogram, `[batch, bins, frames]`."""
        with full_precision():
            mel = nn.functional.linear(magnitude.transpose(1, 2), self.filters)
            return mel.clamp(min=1e-5).log().transpose(1, 2)
