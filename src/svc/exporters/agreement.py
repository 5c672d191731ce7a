"""Checks that an exported voice sounds as the model that it came from does."""

from __future__ import annotations

from typing import Callable

import numpy as np
import torch

from svc.dsp.stft import Stft
from svc.exporters.graphs import ExportGraph, Inputs
from svc.utils.progress import each_of

_MOST_DIFFERENCE = 1e-3  # of any sample
_MOST_FLOAT16_SHARE = 0.05  # of the spectrogram


class Disagreement(Exception):
    """An export does not match its model. The message says how."""


def check(original: ExportGraph, exported: Callable[[Inputs], np.ndarray], float16: bool = False) -> float:
    """Run both at several lengths, and return their largest difference.

    That is of a sample, or for `float16` of the spectrogram, as a share of it: float16 lets the pitch phase drift,
    which no one hears.
    """
    measure, most = (_spectral_share, _MOST_FLOAT16_SHARE) if float16 else (_sample_difference, _MOST_DIFFERENCE)
    worst = 0.0
    for size in each_of("Checking", original.sizes):
        for seed in range(original.tries):
            inputs = original.example(size, seed)
            wanted = original.run(inputs)
            found = exported(inputs)
            difference = measure(wanted, found) if wanted.shape == found.shape else np.inf
            if difference <= most:
                break
        else:
            raise Disagreement(f"it differs from the model by {difference:.2g}, where {most:g} is allowed")
        worst = max(worst, difference)
    return worst


def _sample_difference(wanted: np.ndarray, found: np.ndarray) -> float:
    return float(np.abs(wanted - found).max())


def _spectral_share(wanted: np.ndarray, found: np.ndarray) -> float:
    waveforms = np.pad(np.stack([wanted, found]).reshape(2, -1), ((0, 0), (0, 256)))
    original, exported = Stft(1024, 256)(torch.from_numpy(waveforms)).magnitude()
    return float((exported - original).norm() / original.norm())
