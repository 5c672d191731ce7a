"""Reads a recording as mono audio at any rate, a block at a time."""

from __future__ import annotations

from pathlib import Path
from typing import Iterable, Iterator, NamedTuple

import numpy as np
import soxr

from svc.audio.decoding import decode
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
        self._mixdown: Mixdown | None = None

    def __iter__(self) -> Iterator[np.ndarray]:
        if self._mixdown is None:
            with decode(self.path) as decoded:
                self._mixdown = plan_mixdown(decoded.blocks)
        with decode(self.path) as (rate, _, blocks):
            read, sent = 0, 0
            resampler = soxr.ResampleStream(rate, self.sample_rate, 1) if rate != self.sample_rate else None
            for block in blocks:
                check_cancelled()
                read += len(block)
                mono = self._mixdown(block)
                mono = resampler.resample_chunk(mono) if resampler else mono
                sent += len(mono)
                yield mono
        if resampler:
            missing = max(1, round(read * self.sample_rate / rate)) - sent
            rest = resampler.resample_chunk(np.zeros(0, np.float32), last=True)[:missing]
            yield np.pad(rest, (0, missing - len(rest)))

    def seconds(self) -> float:
        """Return the length, from the header if it states one; 0 if the file cannot be read."""
        try:
            with decode(self.path) as (rate, samples, blocks):
                return (samples or sum(map(len, blocks))) / rate
        except AudioError:
            return 0.0


_DEAD_POWER = 1e-4  # 40 dB under the loudest channel: an unused input
_OPPOSED = -0.3  # a correlation with the loudest channel that no room gives by chance
_NOTABLE_OFFSET = 0.05  # of the signal's level; any recording's mean is a little off zero


class Mixdown(NamedTuple):
    weights: np.ndarray  # [channels]
    offsets: np.ndarray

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
    return Mixdown(signs * live / live.sum() / max(1.0, peak), offsets)
