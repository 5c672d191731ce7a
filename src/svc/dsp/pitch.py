"""Arithmetic on pitch curves: one value in Hz per frame, 0 where there is no pitch."""

from __future__ import annotations

import numpy as np

_NEUTRAL_HZ = 200.0
_INAUDIBLE_SEMITONES = 0.03


def band_shift(semitones: float) -> float:
    """The least shift that keeps a band in the key of a vocal moved by `semitones`."""
    shift = semitones - 12 * round(semitones / 12)
    return shift if abs(shift) > _INAUDIBLE_SEMITONES else 0.0


def fill_gaps(f0_hz: np.ndarray) -> np.ndarray:
    """Glide through unvoiced frames, so that the networks always see a plausible pitch."""
    voiced = np.flatnonzero(f0_hz > 0)
    if not len(voiced):
        return np.full(len(f0_hz), _NEUTRAL_HZ, np.float32)
    return np.exp(np.interp(np.arange(len(f0_hz)), voiced, np.log(f0_hz[voiced]))).astype(np.float32)


def fill_gaps_early(f0_hz: np.ndarray) -> np.ndarray:
    """Fill gaps as so-vits-svc does, with straight lines that arrive a frame early. With nothing voiced it stays 0."""
    voiced = np.flatnonzero(f0_hz > 0)
    if len(voiced) > 1 and voiced[-1] == len(f0_hz) - 1 and f0_hz[-2] <= 0:
        voiced = voiced[:-1]  # a gap that ends on the very last frame swallows it
    if not len(voiced):
        return np.zeros(len(f0_hz), np.float32)
    after_gap = voiced[1:][np.diff(voiced) > 1]
    positions, values = np.r_[voiced, after_gap - 1], f0_hz[np.r_[voiced, after_gap]]
    order = np.argsort(positions)
    return np.interp(np.arange(len(f0_hz)), positions[order], values[order]).astype(np.float32)


def frame_phase(f0_hz: np.ndarray, frame_rate: float) -> np.ndarray:
    """The oscillator's phase in cycles at the start of each frame.

    Summed here in float64, which an IPU lacks, and wrapped so that float32 holds it for hours.
    """
    advance = f0_hz.astype(np.float64) / frame_rate
    return ((np.cumsum(advance, -1) - advance) % 1).astype(np.float32)
