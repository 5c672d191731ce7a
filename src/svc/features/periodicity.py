"""Finds the pitches that each frame might have, from the peaks of its autocorrelation.

The method is Boersma's (1993, "Accurate short-term analysis of the fundamental frequency and the
harmonics-to-noise ratio of a sampled sound").
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import soxr

from svc.dsp.power import autocorrelations, power_spectra
from svc.dsp.windows import centred, mirrored, sliding

SAMPLE_RATE = 16000
LOWEST_HZ, HIGHEST_HZ = 38.0, 2120.0  # a little beyond 40 and 2,000 Hz, to leave room for vibrato

_WINDOW = 864  # three periods at 55 Hz
_OVERSAMPLING = 2  # a soprano's period is 11 samples, too few to place a peak between them
_CANDIDATES = 8
_OCTAVE_COST = 0.025  # a period correlates as well as its multiples: lean to the shortest
_FREE_HZ = 1500.0  # where that cost is 0
_BATCH_FRAMES = 256  # larger temporaries fragment the heap, which then grows with the recording

# Lower pitches need a longer window, which would blur the others. They are looked for in a narrower copy.
_LOW_HZ, _LOW_RATE, _LOW_WINDOW = 54.0, 4000, 340
REACH_SECONDS = _LOW_WINDOW / _LOW_RATE / 2  # of a frame, each way
_LOW_COST = 0.05  # rumble is commoner than such a note

_FRY_HZ = 80.0
_FRY_SMOOTHING = 20  # samples
_FRY_STRENGTH = 0.7  # at most, so that a true period wins

_MISSING_POWER = 1e-3  # of the strongest partial's
_NONE = np.float32(-10)


class Candidates(NamedTuple):
    hz: np.ndarray  # [frames, candidates]
    strength: np.ndarray  # about 1 for an exact period
    peak: np.ndarray  # [frames]: the amplitude around the middle of each


def find_candidates(samples: np.ndarray, seconds: np.ndarray) -> Candidates:
    """Analyse 16 kHz audio around each of the rising `seconds`."""
    samples = samples.astype(np.float32, copy=False)
    lengthened = np.concatenate([samples, samples[-1:].repeat(SAMPLE_RATE // _LOW_RATE)])
    narrow = soxr.resample(lengthened, SAMPLE_RATE, _LOW_RATE)
    signals = (samples, SAMPLE_RATE, _WINDOW), (narrow, _LOW_RATE, _LOW_WINDOW)
    views = [_windows(signal, round(seconds[-1] * rate), size) for signal, rate, size in signals]
    hz, strength = np.empty((2, len(seconds), _CANDIDATES + 2), np.float32)
    peak = np.empty(len(seconds), np.float32)
    for start in range(0, len(seconds), _BATCH_FRAMES):
        batch = slice(start, start + _BATCH_FRAMES)
        short, long = (
            centred(view[np.rint(seconds[batch] * rate).astype(int)]) for view, (_, rate, _) in zip(views, signals)
        )
        found = _sung(short), _low(long), _fry(long)
        hz[batch], strength[batch] = (np.concatenate(parts, 1) for parts in zip(*found))
        peak[batch] = np.abs(short[:, _WINDOW // 3 : -_WINDOW // 3]).max(1)
    return Candidates(hz, strength, peak)


def _windows(signal: np.ndarray, last: int, size: int) -> np.ndarray:
    return sliding(mirrored(signal, size // 2, size // 2 + max(0, last + 1 - len(signal))), size)


def _sung(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the usual candidates, and demote those that are only a period that two notes share.

    A fifth repeats an octave below its lower note, and more exactly than that note does. But nothing sounds there.
    """
    power = _power(windows)
    hz, strength = _peaks(power, _WINDOW, SAMPLE_RATE, _LOW_HZ - 2, HIGHEST_HZ, _CANDIDATES)
    bins = np.rint(hz * (2 * (power.shape[1] - 1) / SAMPLE_RATE)).astype(int)
    is_missing = power[np.arange(len(power))[:, None], bins] < _MISSING_POWER * power.max(1, keepdims=True)
    ratio = hz[:, None] / hz[:, :, None]
    is_multiple = (ratio > 1.5) & (np.abs(ratio - np.rint(ratio)) < 0.04 * np.rint(ratio))
    rival = np.where(is_multiple & ~is_missing[:, None], strength[:, None], _NONE).max(2)
    is_shared = is_missing & (rival > 0.7 * strength)
    return hz, np.where(is_shared, np.minimum(strength, rival - 0.1), strength)


def _low(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    hz, strength = _peaks(_power(windows), _LOW_WINDOW, _LOW_RATE, LOWEST_HZ, _LOW_HZ + 1, 1)
    return hz, strength - _LOW_COST


def _fry(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the rate of vocal fry. Its pulses are too uneven for the waveform to repeat, but the envelope does."""
    slopes = np.zeros((len(windows), _LOW_WINDOW + _FRY_SMOOTHING))
    slopes[:, _FRY_SMOOTHING // 2 + 1 : -_FRY_SMOOTHING // 2] = np.abs(windows[:, 1:] - windows[:, :-1])
    sums = slopes.cumsum(1)
    envelope = ((sums[:, _FRY_SMOOTHING:] - sums[:, :-_FRY_SMOOTHING]) / _FRY_SMOOTHING).astype(np.float32)
    ripple = centred(envelope)
    depth = np.sqrt(np.square(ripple).sum(1) / (_LOW_WINDOW - 1)) / (envelope.sum(1) / _LOW_WINDOW + 1e-12)
    hz, strength = _peaks(_power(ripple), _LOW_WINDOW, _LOW_RATE, LOWEST_HZ, _FRY_HZ, 1)
    return hz, np.minimum(strength + 0.2, _FRY_STRENGTH * np.minimum(depth[:, None] / 0.7, 1) ** 2)


def _power(windows: np.ndarray) -> np.ndarray:
    """The spectrum, with enough padding that no lag in use wraps around."""
    return power_spectra(windows, -(-windows.shape[1] * 7 // 1280) * 256)


def _correlation(power: np.ndarray, shortest: int, longest: int) -> np.ndarray:
    lags = autocorrelations(power, _OVERSAMPLING)
    return (lags[:, shortest - 1 : longest + 2] / (lags[:, :1] + 1e-30)).astype(np.float32, copy=False)


@lru_cache(maxsize=None)
def _taper(size: int, shortest: int, longest: int) -> np.ndarray:
    """The window's own correlation."""
    return _correlation(_power(np.ones((1, size), np.float32)), shortest, longest)


def _peaks(
    power: np.ndarray, size: int, rate: int, low_hz: float, high_hz: float, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Find the frequency and strength of each frame's best peaks, both `[frames, count]`."""
    rate *= _OVERSAMPLING
    shortest, longest = int(rate / high_hz), int(rate / low_hz)
    r = _correlation(power, shortest, longest) / _taper(size, shortest, longest)
    frames, lags = ((r[:, 1:-1] > r[:, :-2]) & (r[:, 1:-1] >= r[:, 2:])).nonzero()
    before, here, after = r[frames, lags], r[frames, lags + 1], r[frames, lags + 2]
    shift = 0.5 * (after - before) / np.maximum((here - before) + (here - after), 1e-9)
    height = here + 0.25 * (after - before) * shift
    hz = rate / (shortest + lags + shift)
    # Dividing out the taper can lift a peak past 1 when the level changes fast; that is no better than 1.
    strength = np.minimum(height, 2 - height) - _OCTAVE_COST * np.log2(_FREE_HZ / hz)
    order = np.lexsort((-strength, frames))
    rank = np.arange(len(frames)) - frames.searchsorted(frames)  # of `order`, within each frame
    is_kept = rank < count
    places, best = (frames[is_kept], rank[is_kept]), order[is_kept]
    found = np.empty((2, len(power), count), np.float32)
    found[0], found[1] = low_hz, _NONE
    found[0][places], found[1][places] = hz[best], strength[best]
    return found[0], found[1]
