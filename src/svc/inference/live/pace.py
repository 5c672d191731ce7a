"""Times a stream against the clock that live sound keeps."""

from __future__ import annotations

import math
import time
from collections import Counter
from typing import Callable

import numpy as np

from svc.inference.live.stream import Stream

_WARM_UP_BLOCKS = 8
_BLOCKS_BETWEEN_WARNINGS = 300
_MOST_LOAD = 0.8


class Paced:
    """A block is late if, with input that comes in real time, it would be ready over `buffer_seconds` after it.

    With `passthrough`, all the work is done, but the input is what comes out.
    """

    def __init__(
        self, stream: Stream, buffer_seconds: float, warn: Callable[[str], None], passthrough: bool = False
    ) -> None:
        self.stream, self.buffer_seconds, self.warn = stream, buffer_seconds, warn
        self.sample_rate, self.latency_seconds = stream.sample_rate, stream.delay_seconds + buffer_seconds
        self.blocks = self.late = 0
        self._original = np.zeros(0, np.float32) if passthrough else None
        self._milliseconds: Counter[int] = Counter()
        self._behind, self._quiet_until = 0.0, 0
        # The first blocks of each shape are slow, while the libraries plan for it.
        length = round((stream.delay_seconds + _WARM_UP_BLOCKS * stream.block_seconds) * self.sample_rate)
        stream.push(0.1 * np.sin(np.arange(length) * (2 * np.pi * 200 / self.sample_rate)))
        stream.finish()

    def push(self, samples: np.ndarray) -> np.ndarray:
        """Give it at most a block at a time."""
        start = time.perf_counter()
        made = self.stream.push(samples)
        if len(made):
            self._record(time.perf_counter() - start)
        return self._chosen(made, samples)

    def finish(self) -> np.ndarray:
        return self._chosen(self.stream.finish(), np.zeros(0, np.float32))

    def skipped(self) -> None:
        """Input was dropped, to catch up."""
        self._behind = 0.0

    def summary(self) -> str:
        times = f" A block took {self._usual():.0f} ms, and at most {max(self._milliseconds)}." if self.blocks else ""
        return f"{self.late} of {self.blocks} blocks were late.{times}"

    def _chosen(self, made: np.ndarray, given: np.ndarray) -> np.ndarray:
        if self._original is None:
            return made
        made, self._original = np.split(np.concatenate([self._original, given]), [len(made)])
        return made

    def _usual(self) -> float:
        times = sorted(self._milliseconds)
        return times[np.searchsorted(np.cumsum([self._milliseconds[each] for each in times]), self.blocks / 2)]

    def _record(self, seconds: float) -> None:
        self.blocks += 1
        self._milliseconds[round(1000 * seconds)] += 1
        self._behind = max(0.0, self._behind - self.stream.block_seconds) + seconds
        if self._behind > self.buffer_seconds:
            self.late += 1
            if self.blocks >= self._quiet_until:
                self._quiet_until = self.blocks + _BLOCKS_BETWEEN_WARNINGS
                self.warn(self._advice())

    def _advice(self) -> str:
        usual, block = self._usual() / 1000, self.stream.block_seconds
        if usual > _MOST_LOAD * block:
            return (
                f"This machine cannot keep up: a block of {1000 * block:.0f} ms takes {1000 * usual:.0f} ms, and at "
                f"times {max(self._milliseconds)}. Try -b {_rounded_up(2 * max(usual, block)):g}, a GPU (-d cuda), "
                "or a sing-fast voice with the builtin tracker."
            )
        return (
            f"A block was {1000 * (self._behind - self.buffer_seconds):.0f} ms late. If that goes on, close other "
            f"programs or try --buffer-seconds {_rounded_up(1.25 * self._behind):g}."
        )


def _rounded_up(seconds: float) -> float:
    return min(5.0, math.ceil(20 * seconds) / 20)
