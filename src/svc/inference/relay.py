"""Speaks a text in a voice that converts: another voice reads it, and that reading is converted."""

from __future__ import annotations

from typing import Iterable, Iterator

import numpy as np

from svc.audio.spool import Spool
from svc.dsp.resample import resampled
from svc.inference.convert import Converter, Transpose
from svc.utils.progress import Stage


class _Reading:
    """Mono blocks that can be read again, as a converter needs."""

    def __init__(self, blocks: Iterable[np.ndarray]) -> None:
        self._spool = Spool.of(block[:, None] for block in blocks if len(block))

    def __iter__(self) -> Iterator[np.ndarray]:
        return (block[:, 0] for block in self._spool)


def relayed(
    sentences: Iterable[np.ndarray], rate: int, converter: Converter, speaker: int, transpose: Transpose, seed: int
) -> Iterator[np.ndarray]:
    """Convert `sentences` as one recording, so that they move by one interval and keep their intonation."""
    reading = _Reading(resampled(sentences, rate, converter.audio.sample_rate))
    conversion = converter.convert(reading, speaker, transpose, seed)
    with Stage("Converting", 2 * conversion.samples) as stage:
        for samples in conversion.encoding:
            stage.advance(samples)
        yield from stage.through(conversion.blocks, len)
