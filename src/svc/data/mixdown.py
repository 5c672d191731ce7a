"""Decides how a recording's channels become one, from a first reading of all of it."""

from __future__ import annotations

from typing import Iterable, NamedTuple

import numpy as np

_DEAD_POWER = 1e-4  # 40 dB under the loudest channel: an unused input
_OPPOSED = -0.3  # a correlation with the loudest channel that no room gives by chance
_NOTABLE_OFFSET = 0.05  # of the signal's level; any recording's mean is a little off zero


class Mixdown(NamedTuple):
    weights: np.ndarray  # [channels]
    offsets: np.ndarray

    def __call__(self, block: np.ndarray) -> np.ndarray:
        """From `[samples, channels]` to mono float32."""
        return np.einsum("sc,c->s", block - self.offsets, self.weights).astype(np.float32)


def plan_mixdown(blocks: Iterable[np.ndarray]) -> Mixdown:
    """The mean of the channels that sound, each turned to agree with the loudest, centred, and within full scale.

    A clean recording comes out as the plain mean of its channels.
    """
    count, sums, products, highest, lowest = 0, np.zeros(1), np.zeros(1), np.array(-np.inf), np.array(np.inf)
    for block in blocks:
        rows = np.ascontiguousarray(block.T, np.float64)
        count, sums, products = count + len(block), sums + rows.sum(1), products + np.einsum("as,bs->ab", rows, rows)
        highest, lowest = np.maximum(highest, rows.max(1)), np.minimum(lowest, rows.min(1))
    means = sums / count
    covariance = products / count - np.outer(means, means)
    power = np.maximum(covariance.diagonal(), 0)
    loudest = int(power.argmax())
    live = power >= _DEAD_POWER * power[loudest]
    signs = np.where(covariance[loudest] < _OPPOSED * np.sqrt(power * power[loudest]), -1, 1)
    signs *= signs[live.argmax()]  # the first keeps its sign, whichever is louder by a hair
    offsets = means * (np.abs(means) > _NOTABLE_OFFSET * np.sqrt(power))
    peak = np.maximum(highest - offsets, offsets - lowest)[live].max()
    return Mixdown(signs * live / live.sum() / max(1.0, peak), offsets)
