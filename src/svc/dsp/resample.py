"""Changes the rate of a live signal with a short, fixed delay. soxr's own stream holds back tens of milliseconds."""

from __future__ import annotations

import math

import numpy as np
import soxr

_HELD_SECONDS = 0.003  # what the unknown future still changes by more than about -60 dB
_PAST_SECONDS = 0.02


class Resampler:
    """Resamples block by block. The output lines up with the input, and is `delay_seconds` short of it."""

    def __init__(self, rate: int, new_rate: int) -> None:
        self.rate, self.new_rate = rate, new_rate
        self.delay_seconds = _HELD_SECONDS * (rate != new_rate)
        self._period = rate // math.gcd(rate, new_rate)  # after this many samples the two grids meet again
        self._held = np.zeros(0, np.float32)
        self._sent = 0  # output samples, counted from the start of `_held`

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        if self.rate == self.new_rate:
            return samples
        held = np.concatenate([self._held, samples])
        ready = max(self._sent, math.floor((len(held) / self.rate - self.delay_seconds) * self.new_rate))
        resampled = soxr.resample(held, self.rate, self.new_rate)[self._sent : ready]
        dropped = max(0, len(held) - round(_PAST_SECONDS * self.rate)) // self._period * self._period
        self._held = held[dropped:]
        self._sent = ready - dropped * self.new_rate // self.rate
        return resampled
