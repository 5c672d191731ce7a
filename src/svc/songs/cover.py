"""Gives a new vocal the old one's place in a song: its side, its room, and a band in its key."""

from __future__ import annotations

import itertools
from typing import Iterable, Iterator

import numpy as np

from svc.dsp.chunks import chunks, regrouped
from svc.dsp.level import following, hann_weights
from svc.dsp.pitch import band_shift
from svc.dsp.pitch_shift import pitch_shifted
from svc.dsp.reverb import reverb_of
from svc.features.tags import PART_SECONDS
from svc.songs.stems import Blocks, Mono, Stems

_DRY_DB = -22.0, -19.0  # the tagger cannot tell less reverb than the first from none. The second counts in full
_DECAY_SECONDS = 0.2, 3.0
_BALANCE_SECONDS, _BALANCE_REACH = 0.02, 10  # a step, and how many of them are averaged each way
_MOST_BALANCE = 2.5  # a voice on one side alone has 2


class Balance:
    """Each channel's level against the mono vocal's, from moment to moment."""

    def __init__(self, vocal: Blocks, mono: Mono, rate: int) -> None:
        self._step = step = round(_BALANCE_SECONDS * rate)
        rows = []
        for chunk in chunks(vocal(), step, 100, 0):
            signals = np.vstack([mono.mixdown(chunk.samples), chunk.samples.T])
            rows.append(signals.reshape(len(signals), -1, step).var(2))
        window = hann_weights(_BALANCE_REACH)
        powers = np.array([np.convolve(row, window)[_BALANCE_REACH:-_BALANCE_REACH] for row in np.hstack(rows)])
        powers += 1e-6 * powers.mean(1, keepdims=True) + 1e-30  # a rest has the usual balance
        self._gains = np.sqrt(powers[1:] / powers[0]).T.clip(0, _MOST_BALANCE)

    def __call__(self, blocks: Iterable[np.ndarray], sides: tuple[float, ...]) -> Iterator[np.ndarray]:
        """Place a part that has been spread to those `sides`. It keeps its level, even if the vocal is on the other."""
        powers, spread = np.square(self._gains) * np.ones(len(sides)), np.square(sides)
        kept = powers.mean(1) * spread.mean() / ((powers * spread).mean(1) + 1e-12)
        return following(blocks, self._gains * np.sqrt(kept)[:, None], self._step)


def in_room(stems: Stems, sung: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Add as much reverb to `[samples, 1 or 2]` as the old vocal has at each moment, and none where that is silent."""
    decibels, step = stems.tags.reverbs_db, stems.rate * PART_SECONDS
    wet = 10 ** (decibels.clip(max=0) / 20) * np.interp(decibels, _DRY_DB, (0, 1))
    if not wet.any():
        return iter(sung)
    dry, sent = itertools.tee(following(regrouped(sung, stems.samples), 1 / np.hypot(1, wet), step))
    decay_seconds = float(np.clip(stems.tags.decay_seconds, *_DECAY_SECONDS))
    return map(
        np.add, dry, following(reverb_of(following(sent, wet, step), stems.rate, decay_seconds), stems.sung, step)
    )


def band_in_key(blocks: Iterable[np.ndarray], samples: int, rate: int, semitones: float) -> Iterator[np.ndarray]:
    """Give a band of so many `samples`, in the key of a vocal that moved by `semitones`."""
    band, shift = regrouped(blocks, samples), band_shift(semitones)
    return pitch_shifted(band, samples, rate, shift) if shift else band
