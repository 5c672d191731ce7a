"""Writes a conversion or a cover as files, at the rate and the depth that were asked for."""

from __future__ import annotations

from pathlib import Path
from typing import Iterable, Iterator, NamedTuple

import numpy as np

from svc.audio.spool import Spool
from svc.audio.writing import ENCODINGS, Purpose, holds_rate, write_audio
from svc.dsp.level import limited
from svc.dsp.resample import resampled
from svc.songs.cover import BAND, COVER, VOCAL

SESSION_RATE = 44100  # from here up, a recording is taken to be part of a project that has its rate

_USUAL_RATE = 48000


class Format(NamedTuple):
    """None leaves a choice to the recording."""

    rate: int | None
    bits: int | None

    def rate_for(self, output: Path, natural: int) -> int:
        """The `natural` rate, unless another was asked for or the file's format cannot hold it."""
        return self.rate or (natural if holds_rate(output, natural) else _USUAL_RATE)

    def write(self, output: Path, blocks: Iterable[np.ndarray], rate: int) -> None:
        write_audio(output, blocks, rate, Purpose.RESULT, ENCODINGS[self.bits] if self.bits else None)

    def write_cover(self, output: Path, stems: list[Path], blocks: Iterable[np.ndarray], rate: int) -> None:
        """Write what `mixed` gave, and its vocal and its band if there are places for them."""
        blocks = Spool.of(blocks) if stems else blocks
        for path, channels in zip([output, *stems], (COVER, VOCAL, BAND)):
            self.write(path, (block[:, channels] for block in blocks), rate)


def at_rate(blocks: Iterable[np.ndarray], rate: int, new_rate: int, samples: int) -> Iterator[np.ndarray]:
    """Resample to exactly so many `samples`. That can raise the peaks, so they are limited afterwards."""
    return limited(resampled(blocks, rate, new_rate), samples)
