"""How a stream is cut up in time."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import NamedTuple

from svc.errors import UserError

MEMORY_SECONDS = 20.0  # of sound, over which the level, the usual pitch and the mean content are taken

_LONGEST_SECONDS = 5.0


class UsualTiming(NamedTuple):
    seconds: tuple[float, ...]  # in the order of `Timing`'s fields
    buffer_blocks: float  # the time allowed for computing one
    guessed_frames: int = 4  # after a window, so that the networks do not see an ending


# Short blocks are the more easily late, so they get all that a latency of 75 ms leaves.
CAUSAL = UsualTiming((0.023, 0.035, 0.105, 0.012), 0.725)
REMEMBERING = UsualTiming((0.023, 0.035, 0.023, 0.012), 0.725, 1)  # its layers keep what came before
LOOKING_AHEAD = UsualTiming((0.09, 0.1, 0.2, 0.025), 1)


@dataclass(frozen=True)
class Timing:
    """A stream's block sizes, or None for what suits the voice. Each is rounded to frames, of 12 ms in most voices."""

    block_seconds: float | None = None  # converted at a time
    ahead_seconds: float | None = None  # of look-ahead after a block
    before_seconds: float | None = None  # and how much before it the networks see again
    fade_seconds: float | None = None  # between blocks; at most the block, and the look-ahead

    def __post_init__(self) -> None:
        for name, seconds in asdict(self).items():
            if not 0 <= (seconds or 0) <= _LONGEST_SECONDS:
                raise UserError(f"{name} is {seconds}. Give from 0 to {_LONGEST_SECONDS:g} seconds.")

    def frames(self, frame_rate: float, usual: UsualTiming = LOOKING_AHEAD) -> BlockFrames:
        times = zip(asdict(self).values(), usual.seconds)
        block, ahead, before, fade = (round((own if given is None else given) * frame_rate) for given, own in times)
        block, ahead = max(2, block), max(3, ahead)  # less leaves the content encoder without a whole frame
        return BlockFrames(block, ahead, max(1, before), min(fade, block, ahead))


@dataclass(frozen=True)
class BlockFrames:
    block: int
    ahead: int
    before: int
    fade: int
