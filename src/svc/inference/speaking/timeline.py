"""Lays utterances out in time."""

from __future__ import annotations

from typing import Iterable, Iterator

import numpy as np

from svc.dsp.level import limited
from svc.inference.speaking.reading import Utterance


def laid_out(utterances: Iterable[Utterance], rate: int) -> Iterator[np.ndarray]:
    """Yield the audio. A subtitle that is too long is mixed with the next, so that none is late and no word is lost."""
    held, place = np.zeros(0, np.float32), 0  # what a later utterance may still overlap, and where that begins
    for line, samples, start, _, silence in utterances:
        samples = samples * np.float32(10 ** (line.style.decibels / 20))
        ahead = len(held) + round(silence * rate) if start is None else round(start * rate) - place
        samples, ahead = samples[max(0, -ahead) :], max(0, ahead)
        if ahead and len(held):
            yield held[:ahead]
        yield from (np.zeros(min(left, rate), np.float32) for left in range(ahead - len(held), 0, -rate))
        rest, place = held[ahead:], place + ahead
        held = np.pad(samples, (0, max(0, len(rest) - len(samples))))
        held[: len(rest)] += rest
        if np.abs(held).max(initial=0) > 1:
            held = np.concatenate(list(limited([held], len(held))))
    if len(held):
        yield held
