"""Working through audio of any length in overlapping pieces."""

from __future__ import annotations

from bisect import bisect_right
from itertools import groupby
from typing import Iterable, Iterator, Literal, NamedTuple

import numpy as np

Fill = Literal["edge", "constant"]

BLOCK_SAMPLES = 1 << 16


class Chunk(NamedTuple):
    """Frames `start` to `stop` of a recording, with up to some frames of context on each side."""

    samples: np.ndarray  # whole frames, context included
    first: int  # the frame that `samples` begins with
    start: int
    stop: int

    def trim(self, per_frame: np.ndarray) -> np.ndarray:
        """Drop the context from values computed on `samples`."""
        return per_frame[self.start - self.first : self.stop - self.first]

    def own(self, hop: int) -> np.ndarray:
        """The samples without their context."""
        return self.samples[(self.start - self.first) * hop : (self.stop - self.first) * hop]

    def frames(self, hop: int) -> slice:
        """The frames of the recording that `samples` holds."""
        return slice(self.first, self.first + len(self.samples) // hop)


def chunks(blocks: Iterable[np.ndarray], hop: int, frames: int, context: int) -> Iterator[Chunk]:
    """Regroup a stream into overlapping chunks. The last is padded to a whole frame, and may be `context` longer.

    Blocks are `[samples]` or `[samples, channels]`, here and in the rest of this module.
    """
    held = np.zeros(0, np.float32)
    first = 0
    start = 0
    for block in blocks:
        held = _appended(held, block)
        while len(held) > (needed := (start + frames + context - first) * hop):
            yield Chunk(held[:needed], first, start, start + frames)
            start += frames
            dropped = max(0, start - context) - first
            held, first = held[dropped * hop :], first + dropped
    if len(held):
        held = padded(held, len(held) + -len(held) % hop, "edge")
        yield Chunk(held, first, start, first + len(held) // hop)


def reflected(blocks: Iterable[np.ndarray], samples: int) -> Iterator[np.ndarray]:
    """Add so many mirrored samples at each end of a mono stream."""
    held, has_begun = np.zeros(0, np.float32), False
    for block in blocks:
        held = np.concatenate([held, block])
        if (ready := len(held) - samples - 1) > 0:
            yield held[:ready] if has_begun else np.concatenate([held[samples:0:-1], held[:ready]])
            held, has_begun = held[ready:], True
    yield np.pad(held, (0 if has_begun else samples, samples), "reflect" if len(held) else "constant")


def join(pieces: Iterable[Chunk], hop: int, fade: int) -> Iterator[np.ndarray]:
    """Stream processed chunks back out, each fading in over `fade` frames of the last one's context.

    The fade is linear because both sides are nearly the same signal, in phase.
    """
    tail = np.zeros(0, np.float32)
    for piece in pieces:
        stop = (piece.stop - piece.first) * hop
        body = piece.own(hop).copy()
        if len(tail):
            body[: len(tail)] += ((tail - body[: len(tail)]).T * np.linspace(1, 0, len(tail), endpoint=False)).T
        tail = piece.samples[stop : stop + fade * hop]
        yield body


def quiet_cuts(rms: np.ndarray, longest: int) -> list[int]:
    """Find the quietest frames that cut a recording into pieces up to `longest`. Both ends are included."""
    cuts = [0]
    shortest = longest // 3
    width = longest // 50 + 1  # a pause beats the brief closure of a consonant
    smooth = np.convolve(rms, np.ones(width))[width // 2 :]
    while len(rms) - cuts[-1] > longest:
        low, high = cuts[-1] + shortest, min(cuts[-1] + longest, len(rms) - shortest)
        cuts.append(low + int(smooth[low:high].argmin()))
    return [*cuts, len(rms)]


def split(blocks: Iterable[np.ndarray], cuts: list[int], hop: int, fill: Fill = "edge") -> Iterator[np.ndarray]:
    """The samples between each pair of neighbouring `cuts`. What lies past the stream's end is filled in."""
    held = np.zeros(0, np.float32)
    source = iter(blocks)
    for length in (np.diff(cuts) * hop).tolist():
        while len(held) < length and (block := next(source, None)) is not None:
            held = _appended(held, block)
        yield padded(held[:length], length, fill)
        held = held[length:]


def excerpts(blocks: Iterable[np.ndarray], spans: Iterable[tuple[int, int]]) -> Iterator[Iterator[np.ndarray]]:
    """Yield the blocks of each span of samples. The spans are in order and apart, and must be read in turn."""
    edges = [edge for span in spans for edge in span]
    cuts = sorted({*range(0, max(edges, default=0), BLOCK_SAMPLES), *edges})
    pieces = zip(cuts, split(blocks, cuts, 1, "constant"))
    for edges_passed, group in groupby(pieces, lambda piece: bisect_right(edges, piece[0])):
        if edges_passed % 2:
            yield (samples for _, samples in group)


def regrouped(blocks: Iterable[np.ndarray], samples: int) -> Iterator[np.ndarray]:
    """Cut a stream, or pad it with silence, to `samples`. All such streams have the same blocks, and can be zipped."""
    return split(blocks, [*range(0, samples, BLOCK_SAMPLES), samples], 1, "constant")


def padded(block: np.ndarray, length: int, fill: Fill = "constant") -> np.ndarray:
    if len(block) >= length:
        return block
    return np.pad(block, [(0, length - len(block)), *[(0, 0)] * (block.ndim - 1)], fill)


def _appended(held: np.ndarray, block: np.ndarray) -> np.ndarray:
    return np.concatenate([held.reshape(len(held), *block.shape[1:]), block])
