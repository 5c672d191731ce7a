"""Sums a result's tracks, which may replace only a section of a recording."""

from __future__ import annotations

import itertools
from functools import reduce
from typing import Iterable, Iterator, Mapping

import numpy as np

from svc.audio.reading import Section
from svc.audio.spool import Spool
from svc.dsp.chunks import BLOCK_SAMPLES, regrouped
from svc.dsp.level import limited

Tracks = Mapping[str, Iterable[np.ndarray]]  # blocks of `[samples, 1 or 2]`, by their stems' names

_FADE_SECONDS = 0.02


def mixed(tracks: Tracks, samples: int, channels: int, stems: bool) -> tuple[Iterable[np.ndarray], Tracks]:
    """Give the sum, and the tracks again if `stems`. All are limited together, so that they still add up."""

    def stacked(*blocks: np.ndarray) -> np.ndarray:
        every = [reduce(np.add, blocks), *blocks] if len(blocks) > 1 else blocks
        columns = np.empty((len(blocks[0]), len(every), channels), np.float32)
        for number, block in enumerate(every):
            columns[:, number] = block
        return columns.reshape(len(columns), -1)

    def track(number: int) -> Iterator[np.ndarray]:
        return (block[:, number * channels :][:, :channels] for block in blocks)

    blocks: Iterable[np.ndarray] = limited(map(stacked, *(regrouped(x, samples) for x in tracks.values())), samples)
    blocks = Spool.of(blocks) if stems else blocks
    return track(0), {name: track(1 + number) for number, name in enumerate(tracks) if stems}


def spliced(tracks: Tracks, originals: Tracks, section: Section, samples: int, rate: int) -> Tracks:
    """Put `tracks`, which cover what is around a section, in that section's place among the `originals`."""
    start, stop = section.start * rate, min(section.end * rate, samples + rate)
    fade = min(_FADE_SECONDS * rate, (stop - start) / 2)

    def within(name: str) -> Iterator[np.ndarray]:
        first = next(blocks := iter(tracks[name]))
        silence = itertools.repeat(np.zeros((rate, first.shape[1]), np.float32), section.around()[0])
        new = regrouped(itertools.chain(silence, [first], blocks), samples)
        old = regrouped(originals[name], samples) if name in originals else itertools.repeat(np.float32(0))
        for number, (ours, theirs) in enumerate(zip(new, old)):
            places = number * BLOCK_SAMPLES + np.arange(len(ours))[:, None]
            share = (
                (np.minimum(places - start if start else np.inf, stop - places) / fade).clip(0, 1).astype(np.float32)
            )
            yield share * ours + (1 - share) * theirs

    return {name: within(name) for name in tracks}
