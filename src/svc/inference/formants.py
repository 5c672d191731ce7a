"""Moves the formants with any decoder: the voice sings slower and lower, and is then played faster, or the reverse."""

from __future__ import annotations

import math

import numpy as np

from svc.dsp.chunks import Chunk
from svc.features.preprocessors import interpolate_rows


class Stretch:
    """Maps a recording's frames to the `ratio` times as many that are generated."""

    def __init__(self, semitones: float) -> None:
        self.ratio = 2 ** (semitones / 12)

    def curves(self, curves: np.ndarray) -> np.ndarray:
        """Stretch a whole recording's `[curves, frames]`."""
        return self._rows(curves.T, 0, range(math.ceil(curves.shape[1] * self.ratio))).T

    def chunk(self, chunk: Chunk, content: np.ndarray, hop: int) -> tuple[Chunk, np.ndarray]:
        """Stretch a chunk, whose samples become silence, and its content, `[width, frames]`."""
        if self.ratio == 1:
            return chunk, content
        ends = chunk.first, chunk.start, chunk.stop, chunk.frames(hop).stop
        first, start, stop, last = (math.ceil(frame * self.ratio) for frame in ends)
        stretched = Chunk(np.zeros((last - first) * hop, np.float32), first, start, stop)
        return stretched, self._rows(content.T, chunk.first, range(first, last)).T

    def _rows(self, rows: np.ndarray, first: int, wanted: range) -> np.ndarray:
        return interpolate_rows(rows, (np.array(wanted) + 0.5) / self.ratio - 0.5 - first)
