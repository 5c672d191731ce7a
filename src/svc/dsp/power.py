"""Power spectra and their autocorrelations. For float32, torch's transforms are several times as fast as NumPy's."""

from __future__ import annotations

import numpy as np
import torch

from svc.dsp.windows import hann


def power_spectra(windows: np.ndarray, n_fft: int | None = None) -> np.ndarray:
    """Give the power of each row, `[rows, bins]`, under a Hann window."""
    spectra = torch.fft.rfft(torch.from_numpy(windows * hann(windows.shape[1])), n_fft).numpy()
    return (np.square(spectra.real) + np.square(spectra.imag)).astype(np.float32, copy=False)


def autocorrelations(power: np.ndarray, oversampling: int) -> np.ndarray:
    """Give each row's correlation with itself, at `oversampling` lags to a sample."""
    return torch.fft.irfft(torch.from_numpy(power), 2 * (power.shape[1] - 1) * oversampling).numpy()
