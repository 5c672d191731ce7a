"""Flutter: a level that swings faster than syllables do, as in a rolled r, a lip trill or a growl.

The networks are given a level that is too smooth to hold it, so it is measured in the source and put into the result.
"""

from __future__ import annotations

import numpy as np
import soxr

from svc.dsp.level import SILENT_RMS, around, hann_weights

_SLOW_FRAMES = 4  # each way. What is slower than this is not flutter
_REGULAR_FRAMES = 10  # each way, over which the swing must go on and repeat
_LAGS = range(1, 7)  # in frames: half a swing and a whole one, down to 14 Hz in most voices
_REGULARITY, _DEPTH = (0.52, 0.68), (0.06, 0.12)  # from none of it to all of it. The depth is in nats
_MOST_NATS = 1.5
_OVERSAMPLING = 8


def find_flutter(samples: np.ndarray, sample_rate: int, hop: int, f0_hz: np.ndarray) -> np.ndarray:
    """Give `[2, frames]`: the swing of the level, and how surely that is flutter. `f0_hz` is 0 where unvoiced."""
    swing = _swing(samples, sample_rate, hop, f0_hz)
    near = around(swing, _REGULAR_FRAMES)
    depth = np.median(np.abs(near), 1)
    near = np.clip(near, -2 * depth[:, None], 2 * depth[:, None])  # so that a consonant's edge does not decide
    products = [(near[:, lag:] * near[:, :-lag]).mean(1) for lag in _LAGS]
    regularity = np.ptp(products, axis=0) / (2 * np.square(near).mean(1) + 1e-9)  # 1 for a sine
    sure = np.interp(regularity, _REGULARITY, (0, 1)) * np.interp(depth, _DEPTH, (0, 1))
    sure *= around(f0_hz > 0, _REGULAR_FRAMES).mean(1) > 0.9
    sure[:_REGULAR_FRAMES] = sure[-_REGULAR_FRAMES:] = 0  # a recording's ends are steps of level
    return np.stack([swing, sure]).astype(np.float32)


def with_flutter(samples: np.ndarray, sample_rate: int, hop: int, f0_hz: np.ndarray, flutter: np.ndarray) -> np.ndarray:
    """Give whole frames of audio, whose pitch is `f0_hz`, what `find_flutter` found in other audio."""
    swing, sure = flutter
    if not sure.any():
        return samples
    nats = np.clip(sure * (swing - _swing(samples, sample_rate, hop, f0_hz)), -_MOST_NATS, _MOST_NATS)
    fine = soxr.resample(nats, 1, _OVERSAMPLING)  # straight lines between frames would flatten so fast a swing
    places = (np.arange(len(fine)) / _OVERSAMPLING + 0.5) * hop
    return (samples * np.exp(np.interp(np.arange(len(samples)), places, fine))).astype(np.float32)


def _swing(samples: np.ndarray, sample_rate: int, hop: int, f0_hz: np.ndarray) -> np.ndarray:
    """Each frame's log level, less its surroundings'. It is taken over whole periods, so a low note has no ripple."""
    period = np.where(f0_hz > 0, sample_rate / np.maximum(f0_hz, 1), hop)
    half = period * np.maximum(1, np.round(hop / period)) / 2
    middles = (np.arange(len(f0_hz)) + 0.5) * hop
    energy = np.r_[0, np.cumsum(np.square(samples, dtype=float))]
    middles = np.clip(middles, half, len(samples) - half)
    before, after = (energy.take(np.round(middles + side * half).astype(int), mode="clip") for side in (-1, 1))
    level = np.log((after - before) / (2 * half) + SILENT_RMS**2) / 2
    return level - around(level, _SLOW_FRAMES) @ hann_weights(_SLOW_FRAMES)
