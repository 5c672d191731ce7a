"""Checks that an exported voice sounds as the model that it came from does."""

from __future__ import annotations

from typing import Callable

import numpy as np
import torch

from svc.dsp.stft import Stft
from svc.exporters.graphs import ExportGraph, Inputs

_MOST_DIFFERENCE = 1e-3  # of any sample
_MOST_FLOAT16_SHARE = 0.05  # of the spectrogram
_TRIES = 6


class Disagreement(Exception):
    """Says by how much."""


def check(original: ExportGraph, exported: Callable[[Inputs], np.ndarray], float16: bool = False) -> float:
    """Returns the largest difference: of a sample, or for `float16` of the spectrogram, as a share of it.

    Durations and voicing are rounded, so the least change can tip one over and move all that follows. A text
    therefore gets several tries at each length. Float16 also lets the pitch phase drift, which no one hears.
    """
    measure, most = (_spectral_share, _MOST_FLOAT16_SHARE) if float16 else (_sample_difference, _MOST_DIFFERENCE)
    worst = 0.0
    for size in original.sizes:
        for seed in range(_TRIES if original.info.config.reads_text else 1):
            inputs = original.example(size, seed)
            wanted, found = original.run(inputs), exported(inputs)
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
    right, made = Stft(1024, 256)(
        torch.from_numpy(np.pad(np.stack([wanted, found]).reshape(2, -1), ((0, 0), (0, 256))))
    ).magnitude()
    return float((made - right).norm() / right.norm())
