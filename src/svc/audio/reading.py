"""Reads a recording as mono or stereo audio at any rate, a block at a time."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import Iterable, Iterator, NamedTuple

import numpy as np

from svc.audio.decoding import decode
from svc.dsp.resample import resampled
from svc.errors import AudioError
from svc.utils.progress import check_cancelled

# Files that a folder is expected to hold as audio. One that cannot be decoded is reported, not passed over.
AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".rf64", ".w64", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".aifc"}
    | {".au", ".caf", ".m4a", ".m4b", ".aac", ".wma", ".mka", ".weba", ".amr", ".ac3", ".mp2", ".wv", ".ape"}
    | {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".3gp", ".mpg", ".mpeg", ".mts", ".m2ts"}
)


class AudioFile:
    """A recording as mono float32 at `sample_rate`. It can be iterated over, in blocks, any number of times.

    All of it is read before the first block comes, so any fault in it is found before the work.
    """

    def __init__(self, path: Path, sample_rate: int) -> None:
        self.path, self.sample_rate = path, sample_rate

    def __iter__(self) -> Iterator[np.ndarray]:
        return self.at(self.sample_rate)

    def at(self, sample_rate: int) -> Iterator[np.ndarray]:
        mixdown = self._mixdown
        return resampled((mixdown(block) for block in _decoded(self.path)), self.own_rate, sample_rate)

    @cached_property
    def own_rate(self) -> int:
        with decode(self.path) as decoded:
            return decoded.sample_rate

    @cached_property
    def _mixdown(self) -> Mixdown:
        return plan_mixdown(_decoded(self.path))

    def samples_at(self, sample_rate: int) -> int:
        return max(1, round(self._mixdown.samples * sample_rate / self.own_rate))

    def stereo(self, sample_rate: int | None = None) -> Iterator[np.ndarray]:
        """Read it unchanged as `[samples, 1 or 2]`. Further channels, such as a film's centre, go to both sides."""
        blocks = _decoded(self.path)
        folded = (x if x.shape[1] <= 2 else x[:, :2] + 0.7 * x[:, 2:].sum(1, keepdims=True) for x in blocks)
        return resampled(folded, self.own_rate, sample_rate or self.own_rate)

    def seconds(self) -> float:
        """Return the length, from the header if it states one; 0 if the file cannot be read."""
        try:
            with decode(self.path) as (rate, samples, blocks):
                return (samples or sum(map(len, blocks))) / rate
        except AudioError:
            return 0.0


def _decoded(path: Path) -> Iterator[np.ndarray]:
    with decode(path) as decoded:
        for block in decoded.blocks:
            check_cancelled()
            yield block


_DEAD_POWER = 1e-4  # 40 dB under the loudest channel: an unused input
_OPPOSED = -0.3  # a correlation with the loudest channel that no room gives by chance
_NOTABLE_OFFSET = 0.05  # of the signal's level; any recording's mean is a little off zero


class Mixdown(NamedTuple):
    weights: np.ndarray  # [channels]
    offsets: np.ndarray
    samples: int
    balance: np.ndarray  # each channel's level against the mono's

    def __call__(self, block: np.ndarray) -> np.ndarray:
        """Mix `[samples, channels]` to mono float32."""
        return np.einsum("sc,c->s", block - self.offsets, self.weights).astype(np.float32)


def plan_mixdown(blocks: Iterable[np.ndarray]) -> Mixdown:
    """Choose how to mix a recording to mono. A clean one comes out as the plain mean of its channels.

    Dead channels are dropped, inverted ones are flipped, a DC offset is removed, and peaks are kept within full scale.
    """
    count = 0
    sums, products = np.zeros(1), np.zeros(1)
    highest, lowest = np.array(-np.inf), np.array(np.inf)
    for block in blocks:
        rows = np.ascontiguousarray(block.T, np.float64)
        count += len(block)
        sums = sums + rows.sum(1)
        products = products + np.einsum("as,bs->ab", rows, rows)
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
    weights = signs * live / live.sum() / max(1.0, peak)
    return Mixdown(weights, offsets, count, np.sqrt(power / max(weights @ covariance @ weights, 1e-20)))
