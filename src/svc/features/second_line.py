"""Follows two lines that are sung at once, such as a lead and its harmony.

A note that rings on in a room also makes two pitches, for a moment. So a second line has to last for much of a phrase.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from svc.dsp.level import around, narrowed, stretches, widened
from svc.dsp.notes import semitones_of
from svc.features.pitch_pairs import PairFinder, Pairs

_GLANCE_SECONDS = 0.06  # between the frames of a first look, which spares a solo most of the work
_LEAST_GAIN, _SURE_GAIN, _SURE_FIT = 0.02, 0.1, 0.7
_LEAST_SHARE = 0.04  # of the power, for the weaker line
_STEP_SEMITONES = 0.9  # between frames, within a note
_NOTE_SECONDS = 0.08
_PHRASE_SECONDS, _PHRASE_SHARE, _LEAST_SECONDS = 1.0, 0.5, 0.4  # so much of what sounds within that time each way
_GAP_SECONDS = 0.4
_SOLO_FIT, _SOLO_SECONDS = 0.85, 0.12
_SOUNDING = 0.1  # of the loudest frame nearby
_GROWL = 0.7  # of the lower pitch. The period that two notes share is at least an octave down
_SHARE_SECONDS = 0.05


class Lines(NamedTuple):
    lead_hz: np.ndarray  # 0 where unvoiced, as is the next
    second_hz: np.ndarray
    second_share: np.ndarray  # of the power


def follow_lines(samples: np.ndarray, sample_rate: int, hop: int, f0_hz: np.ndarray, rms: np.ndarray) -> Lines:
    """Correct the pitch that a tracker found, `f0_hz`, wherever a second line misled it, and add that line."""

    def frames(seconds: float) -> int:
        return max(1, round(seconds * sample_rate / hop))

    lines = Lines(f0_hz.copy(), *np.zeros((2, len(f0_hz)), np.float32))
    find, step = PairFinder(samples, sample_rate, hop, f0_hz), frames(_GLANCE_SECONDS)
    sounding = rms > _SOUNDING * around(rms, frames(_PHRASE_SECONDS)).max(1)
    glanced = find(np.flatnonzero(sounding[::step]) * step)
    is_likely = narrowed(np.pad(_is_sure(glanced)[::step], 1), 1)[1:-1].repeat(step)[: len(f0_hz)]
    pairs = find(np.flatnonzero(widened(is_likely, 2 * frames(_PHRASE_SECONDS)) & (rms > 0)))
    held = _held(pairs, frames(_NOTE_SECONDS))
    is_growl = held & (f0_hz > 0) & (f0_hz < _GROWL * pairs.low_hz)
    lines.lead_hz[is_growl] = np.where(pairs.high_share > 0.5, pairs.high_hz, pairs.low_hz)[is_growl]

    count, possible = (around(np.pad(x, 1), frames(_PHRASE_SECONDS))[1:-1].sum(1) for x in (held & sounding, sounding))
    is_dense = count > np.maximum(_PHRASE_SHARE * possible, frames(_LEAST_SECONDS))
    is_solo = widened(narrowed(pairs.tracked_fit > _SOLO_FIT, reach := frames(_SOLO_SECONDS / 2)), reach) & ~held
    reach = frames(_GAP_SECONDS / 2)
    for passage in stretches(widened(held, reach) & ~is_solo):
        if widened(is_dense, frames(_PHRASE_SECONDS))[passage].any() and held[passage].any():
            own = Pairs(*(each[passage] for each in pairs))
            found = _passage(own, held[passage], f0_hz[passage], rms[passage], frames(_SHARE_SECONDS))
            for curve, values in zip(lines, found):
                curve[passage] = values
    return lines


def _is_sure(pairs: Pairs) -> np.ndarray:
    is_audible = np.minimum(pairs.high_share, 1 - pairs.high_share) > _LEAST_SHARE
    return (pairs.gain > _SURE_GAIN) & (pairs.fit > _SURE_FIT) & (pairs.own_peaks > 1) & is_audible


def _held(pairs: Pairs, shortest: int) -> np.ndarray:
    """Mark the runs of frames in which both pitches move smoothly, and which are sure for long enough."""
    is_found = pairs.gain > _LEAST_GAIN
    moves = np.abs(np.diff(semitones_of(np.stack(pairs[:2])), prepend=0)).max(0)
    runs = np.cumsum((moves > _STEP_SEMITONES) | ~is_found)
    is_long = np.bincount(runs, is_found) >= shortest
    return is_found & (is_long & (np.bincount(runs, _is_sure(pairs)) >= shortest / 2))[runs]


def _passage(pairs: Pairs, held: np.ndarray, f0_hz: np.ndarray, rms: np.ndarray, reach: int) -> Lines:
    """Fill in the lines between the `held` frames. The louder one is the lead."""
    known, frames = np.flatnonzero(held), np.arange(len(held))
    nearest = known[np.interp(frames, known, np.arange(len(known))).round().astype(int)]
    found = np.stack(pairs[:2])
    both = found[:, nearest]
    # Between notes, a pitch counts if it is near the closest note. A line that has none moves with the other.
    off = semitones_of(found) - semitones_of(both)
    tracked_off = semitones_of(f0_hz) - semitones_of(both)
    off = np.concatenate([off, tracked_off])
    nearer = np.take_along_axis(off, np.abs(off).argmin(0)[None], 0)[0]
    is_near = np.abs(nearer) < 2
    both = both * 2 ** (np.where(np.abs(off[:2]).max(0) < 2, off[:2], nearer * is_near) / 12)
    voiced = held | (f0_hz > 0) | (is_near & (pairs.fit > _SURE_FIT))
    voiced |= narrowed(widened(voiced, 1), 1)

    weights = held * np.square(rms, dtype=float) + 1e-20
    share = np.interp(
        frames, known, (around(weights * pairs.high_share, reach).sum(1) / around(weights, reach).sum(1))[known]
    )
    if np.average(share, weights=weights) > 0.45:
        both, share = both[::-1], 1 - share
    is_outside = ((frames < known[0]) | (frames > known[-1])) & (pairs.tracked_fit > _SOLO_FIT)
    return Lines(np.where(is_outside, f0_hz, both[0] * voiced), both[1] * voiced * ~is_outside, share * ~is_outside)
