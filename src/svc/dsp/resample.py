"""Changes the sample rate of a stream."""

from __future__ import annotations

import math
from typing import Iterable, Iterator

import numpy as np
import soxr

from svc.dsp.chunks import padded

_HELD_SECONDS = 0.003  # what the unknown future still changes by more than about -60 dB
_PAST_SECONDS = 0.02


def resampled(blocks: Iterable[np.ndarray], rate: float, new_rate: float) -> Iterator[np.ndarray]:
    """Resample float32 blocks, `[samples]` or `[samples, channels]`, to the nearest length and at least a sample."""
    if rate == new_rate:
        yield from blocks
        return
    stream, read, sent = None, 0, 0
    for block in blocks:
        stream = stream or soxr.ResampleStream(rate, new_rate, math.prod(block.shape[1:]))
        result = stream.resample_chunk(np.ascontiguousarray(block))
        read, sent = read + len(block), sent + len(result)
        yield result
    if stream:
        missing = max(1, round(read * new_rate / rate)) - sent
        yield padded(stream.resample_chunk(np.ascontiguousarray(block[:0]), last=True)[:missing], missing)


class Resampler:
    """Resamples a live signal, which soxr's own stream would hold back for tens of milliseconds.

    The output lines up with the input, and is `delay_seconds` short of it.
    """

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
