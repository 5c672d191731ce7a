"""Working through audio of any length in overlapping pieces."""

from __future__ import annotations

from typing import Iterable, Iterator, NamedTuple

import numpy as np


class Chunk(NamedTuple):
    """Frames `start` to `stop` of a recording, with up to some frames of context on each side."""

    samples: np.ndarray  # whole frames, context included
    first: int  # the frame that `samples` begins with
    start: int
    stop: int

    def trim(self, per_frame: np.ndarray) -> np.ndarray:
        """Drop the context from values computed on `samples`."""
        return per_frame[self.start - self.first : self.stop - self.first]

    def frames(self, hop: int) -> slice:
        """The frames of the recording that `samples` holds."""
        return slice(self.first, self.first + len(self.samples) // hop)


def chunks(blocks: Iterable[np.ndarray], hop: int, frames: int, context: int) -> Iterator[Chunk]:
    """Regroup a stream into overlapping chunks. The last is padded to a whole frame, and may be `context` longer."""
    held = np.zeros(0, np.float32)
    first = 0
    start = 0
    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) > (needed := (start + frames + context - first) * hop):
            yield Chunk(held[:needed], first, start, start + frames)
            start += frames
            dropped = max(0, start - context) - first
            held, first = held[dropped * hop :], first + dropped
    if len(held):
        held = np.pad(held, (0, -len(held) % hop), "edge")
        yield Chunk(held, first, start, first + len(held) // hop)


def join(pieces: Iterable[Chunk], hop: int, fade: int) -> Iterator[np.ndarray]:
    """Stream processed chunks back out, each fading in over `fade` frames of the last one's context.

    The fade is linear because both sides are nearly the same signal, in phase.
    """
    tail = np.zeros(0, np.float32)
    for piece in pieces:
        start, stop = (piece.start - piece.first) * hop, (piece.stop - piece.first) * hop
        body = piece.samples[start:stop].copy()
        body[: len(tail)] += (tail - body[: len(tail)]) * np.linspace(1, 0, len(tail), endpoint=False)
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


def split(blocks: Iterable[np.ndarray], cuts: list[int], hop: int) -> Iterator[np.ndarray]:
    """The samples between each pair of neighbouring `cuts`, the last padded to a whole frame."""
    held = np.zeros(0, np.float32)
    source = iter(blocks)
    for length in (np.diff(cuts) * hop).tolist():
        while len(held) < length and (block := next(source, None)) is not None:
            held = np.concatenate([held, block])
        yield np.pad(held[:length], (0, max(0, length - len(held))), "edge")
        held = held[length:]
