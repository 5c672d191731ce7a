"""Mixes a recording's channels down to one or two, whether they are a surround mix or a recorder's tracks."""

from __future__ import annotations

from contextlib import suppress
from typing import Iterable, NamedTuple

import av
import numpy as np

_DEAD_POWER = 1e-4  # 40 dB under the loudest channel: an unused input
_OPPOSED = -0.3  # a correlation with the loudest channel that no room gives by chance
_NOTABLE_OFFSET = 0.05  # of the signal's level; any recording's mean is a little off zero
_USUAL_LAYOUTS = {6: "5.1", 8: "7.1"}
_HIGHEST_LFE_HZ = 150


class Mixdown(NamedTuple):
    weights: np.ndarray  # [channels]
    offsets: np.ndarray
    samples: int
    balance: np.ndarray  # each channel's level against the mono's
    sides: np.ndarray  # [channels, 2]: what each of over two channels gives to the left and the right

    def __call__(self, block: np.ndarray) -> np.ndarray:
        """Mix `[samples, channels]` to mono float32."""
        return np.einsum("sc,c->s", block - self.offsets, self.weights).astype(np.float32)


def plan_mixdown(blocks: Iterable[np.ndarray], sample_rate: int = 48000, layout: str = "") -> Mixdown:
    """Choose how to mix a recording down. `sample_rate` and FFmpeg's `layout` matter only with over two channels.

    In mono, a clean one comes out as the mean of its channels, which FFmpeg's downmix weights for a surround mix.
    Dead channels are dropped, inverted ones are flipped, a DC offset is removed, and peaks are kept within full scale.
    """
    count = 0
    sums, products, steps = np.zeros(1), np.zeros(1), np.zeros(1)
    highest, lowest = np.array(-np.inf), np.array(np.inf)
    for block in filter(len, blocks):
        rows = np.ascontiguousarray(block.T, np.float64)
        count += len(block)
        sums = sums + rows.sum(1)
        products = products + np.einsum("as,bs->ab", rows, rows)
        highest, lowest = np.maximum(highest, rows.max(1)), np.minimum(lowest, rows.min(1))
        if len(rows) > 2:
            steps = steps + np.square(np.diff(rows)).sum(1)
    means = sums / count
    covariance = products / count - np.outer(means, means)
    power = np.maximum(covariance.diagonal(), 0)

    # The power of the steps between samples is the signal's, times the square of its frequency in radians.
    lfe_steps = count * power * (2 * np.pi * _HIGHEST_LFE_HZ / sample_rate) ** 2
    sides = _surround_sides(layout, power, steps > np.maximum(lfe_steps, _DEAD_POWER * steps.max()))
    shares = np.ones(len(power)) if sides is None else sides.sum(1)
    if sides is None:
        sides = np.r_[np.eye(2), np.full((max(0, len(power) - 2), 2), 0.7)].astype(np.float32)

    loudest = int(np.where(shares > 0, power, -1).argmax())
    live = (power >= _DEAD_POWER * power[loudest]) & (shares > 0)
    signs = np.where(covariance[loudest] < _OPPOSED * np.sqrt(power * power[loudest]), -1, 1)
    signs *= signs[live.argmax()]  # the first keeps its sign, whichever is louder by a hair
    offsets = means * (np.abs(means) > _NOTABLE_OFFSET * np.sqrt(power))
    peak = np.maximum(highest - offsets, offsets - lowest)[live].max()
    weights = signs * shares * live / shares[live].sum(dtype=float) / max(1.0, peak)
    return Mixdown(weights, offsets, count, np.sqrt(power / max(weights @ covariance @ weights, 1e-20)), sides)


def _surround_sides(layout: str, power: np.ndarray, has_treble: np.ndarray) -> np.ndarray | None:
    """Return FFmpeg's downmix as `[channels, 2]`, or None if the channels are a recorder's tracks.

    It drops the LFE channel, so with no stated layout that one must hold only bass. A stated one is doubted only if
    that channel is also the loudest: formats such as FLAC state a layout for any channels.
    """
    name = layout or _USUAL_LAYOUTS.get(len(power))
    if len(power) <= 2 or not name or (sides := _downmix_matrix(name, len(power))) is None:
        return None
    is_lost = has_treble & ~sides.any(1)
    return None if (is_lost[power.argmax()] if layout else is_lost.any()) else sides


def _downmix_matrix(layout: str, channels: int) -> np.ndarray | None:
    """Have FFmpeg mix down one click from each channel. It cannot for every layout."""
    with suppress(av.FFmpegError, ValueError):
        clicks = av.AudioFrame("flt", layout, channels)
        clicks.sample_rate = 48000
        av.audio.plane.AudioPlane(clicks, 0).update(np.eye(channels, dtype=np.float32).tobytes())
        (mixed,) = av.AudioResampler("flt", "stereo").resample(clicks)
        return mixed.to_ndarray().reshape(channels, 2)
    return None
