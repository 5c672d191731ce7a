"""How a stream is cut up in time."""

from __future__ import annotations

from dataclasses import asdict, dataclass

from svc.errors import UserError

_LONGEST_SECONDS = 5.0


@dataclass(frozen=True)
class Timing:
    """A stream's block sizes. Each is rounded to whole frames, which last 12 ms in most voices."""

    block_seconds: float = 0.09  # converted at a time
    ahead_seconds: float = 0.1  # of look-ahead after a block
    before_seconds: float = 0.2  # and how much before it the networks see again
    fade_seconds: float = 0.025  # between blocks; at most the block, and the look-ahead

    def __post_init__(self) -> None:
        for name, seconds in asdict(self).items():
            if not 0 <= seconds <= _LONGEST_SECONDS:
                raise UserError(f"{name} is {seconds}. Give from 0 to {_LONGEST_SECONDS:g} seconds.")

    def frames(self, frame_rate: float) -> BlockFrames:
        block, ahead, before, fade = (round(seconds * frame_rate) for seconds in asdict(self).values())
        block, ahead = max(2, block), max(3, ahead)  # less leaves the content encoder without a whole frame
        return BlockFrames(block, ahead, max(1, before), min(fade, block, ahead))


@dataclass(frozen=True)
class BlockFrames:
    block: int
    ahead: int
    before: int
    fade: int
