"""Times a few blocks, and chooses a length of block that this machine can hold."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Callable

import numpy as np
import soxr

from svc.audio import synthetic
from svc.inference.live.stream import Stream
from svc.inference.live.timing import Timing

MOST_LOAD = 0.6  # of a block's length. The rest is for when another program wants the core
LONGEST_BLOCK_SECONDS = 1.0

_WARM_UP_BLOCKS = 4  # the first of each shape are slow while the libraries plan for it
_TIMED_SECONDS, _FEWEST_TIMED = 0.6, 3
_REST_SECONDS = 0.012  # between blocks, as in real time. A core that has rested is slower, and its caches are cold
_BUFFER_COSTS = 2.0


def rehearse(stream: Stream) -> float:
    """Compile the stream and run it on a synthetic singer. Returns the seconds that a slowish block takes."""
    stream.compile()
    block = round(stream.block_seconds * stream.sample_rate)
    song = soxr.resample(synthetic.sing(synthetic.BARITONE, 2, 0), synthetic.SAMPLE_RATE, stream.sample_rate)
    count = _WARM_UP_BLOCKS + max(_FEWEST_TIMED, round(_TIMED_SECONDS / stream.block_seconds))
    stream.push(np.zeros(round(stream.ahead_seconds * stream.sample_rate) + block // 2, np.float32))
    times = []
    for piece in np.resize(song, (count, block)):
        start = time.perf_counter()
        stream.push(piece)
        times.append(time.perf_counter() - start)
        time.sleep(_REST_SECONDS)
    stream.finish()
    return float(np.quantile(times[_WARM_UP_BLOCKS:], 0.75))


def paced_stream(make: Callable[[Timing], Stream], timing: Timing) -> tuple[Stream, float]:
    """Make the stream with the shortest blocks that leave time to spare, unless `timing` gives their length.

    Also returns the seconds that a block takes.
    """
    stream = make(timing)
    cost = rehearse(stream)
    while timing.block_seconds is None and cost > MOST_LOAD * stream.block_seconds:
        if stream.block_seconds > 0.9 * LONGEST_BLOCK_SECONDS:
            break
        seconds = min(LONGEST_BLOCK_SECONDS, max(1.1 * cost / MOST_LOAD, 1.4 * stream.block_seconds))
        stream = make(replace(timing, block_seconds=seconds))
        cost = rehearse(stream)
    stream.buffer_seconds = max(stream.buffer_seconds, _BUFFER_COSTS * cost)
    return stream, cost
