"""Reads a recording as mono or stereo audio at any rate, a block at a time."""

from __future__ import annotations

import math
from functools import cached_property
from pathlib import Path
from typing import Iterator, NamedTuple

import numpy as np

from svc.audio.decoding import decode
from svc.audio.mixdown import Mixdown, plan_mixdown
from svc.dsp.resample import resampled
from svc.errors import AudioError
from svc.utils.progress import check_cancelled

# Files that a folder is expected to hold as audio. One that cannot be decoded is reported, not passed over.
AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".rf64", ".w64", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".aifc"}
    | {".au", ".caf", ".m4a", ".m4b", ".aac", ".wma", ".mka", ".weba", ".amr", ".ac3", ".mp2", ".wv", ".ape"}
    | {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".3gp", ".mpg", ".mpeg", ".mts", ".m2ts"}
)


class Section(NamedTuple):
    start: float  # in seconds
    end: float  # may be infinite

    def around(self) -> tuple[int, float]:
        """Add some context. The start is a whole second, which is a whole sample at any rate."""
        return max(0, int(self.start) - 1), self.end + 1


class AudioFile:
    """A recording as mono float32 at `sample_rate`. It can be iterated over, in blocks, any number of times.

    All of it is read before the first block comes, so any fault in it is found before the work.
    """

    def __init__(self, path: Path, sample_rate: int, seconds_read: tuple[int, float] = (0, math.inf)) -> None:
        self.path, self.sample_rate, self.seconds_read = path, sample_rate, seconds_read

    @property
    def is_excerpt(self) -> bool:
        return self.seconds_read != (0, math.inf)

    def around(self, section: Section) -> AudioFile:
        return AudioFile(self.path, self.sample_rate, section.around())

    def __iter__(self) -> Iterator[np.ndarray]:
        return self.at(self.sample_rate)

    def at(self, sample_rate: int) -> Iterator[np.ndarray]:
        mixdown = self._mixdown
        return resampled((mixdown(block) for block in self._decoded()), self.own_rate, sample_rate)

    @cached_property
    def own_rate(self) -> int:
        with decode(self.path) as decoded:
            return decoded.sample_rate

    @cached_property
    def _mixdown(self) -> Mixdown:
        with decode(self.path) as decoded:
            return plan_mixdown(self._decoded(), decoded.sample_rate, decoded.layout)

    def samples_at(self, sample_rate: int) -> int:
        return max(1, round(self._mixdown.samples * sample_rate / self.own_rate))

    def stereo(self, sample_rate: int | None = None) -> Iterator[np.ndarray]:
        """Read it as `[samples, 1 or 2]`: unchanged, or mixed down if it has more channels."""
        folded = (x if x.shape[1] <= 2 else x @ self._mixdown.sides for x in self._decoded())
        return resampled(folded, self.own_rate, sample_rate or self.own_rate)

    def stereo_to_mono(self, block: np.ndarray) -> np.ndarray:
        """Mix down a block like those of `stereo`, as the file itself is."""
        weights = self._mixdown.weights
        return block @ weights.astype(np.float32) if len(weights) <= 2 else block.mean(1)

    def seconds(self) -> float:
        """Return the length, from the header if it states one; 0 if the file cannot be read."""
        try:
            with decode(self.path) as decoded:
                return (decoded.samples or sum(map(len, decoded.blocks))) / decoded.sample_rate
        except AudioError:
            return 0.0

    def _decoded(self) -> Iterator[np.ndarray]:
        """Yield the blocks that `seconds_read` covers. Past the end of the file, that is one silent sample."""
        with decode(self.path) as decoded:
            start, stop = (seconds * decoded.sample_rate for seconds in self.seconds_read)
            place = 0
            for block in decoded.blocks:
                check_cancelled()
                if place + len(block) > start:
                    yield block[max(0, int(start) - place) : math.ceil(min(len(block), stop - place))]
                if (place := place + len(block)) >= stop:
                    break
            if place <= start:
                yield np.zeros_like(block[:1])
