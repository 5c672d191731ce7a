"""Reads a recording as mono audio at any rate, a block at a time."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator

import numpy as np
import soxr

from svc.data.decoding import decode
from svc.data.mixdown import Mixdown, plan_mixdown
from svc.errors import AudioError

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
                mono, read = self._mixdown(block), read + len(block)
                mono = resampler.resample_chunk(mono) if resampler else mono
                sent += len(mono)
                yield mono
        if resampler:
            missing = max(1, round(read * self.sample_rate / rate)) - sent
            rest = resampler.resample_chunk(np.zeros(0, np.float32), last=True)[:missing]
            yield np.pad(rest, (0, missing - len(rest)))

    def seconds(self) -> float:
        """The length that the header declares, if it does; 0 if the file cannot be read."""
        try:
            with decode(self.path) as (rate, samples, blocks):
                return (samples or sum(map(len, blocks))) / rate
        except AudioError:
            return 0.0
