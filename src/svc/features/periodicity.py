"""Finds the pitches that each frame might have, from the peaks of its autocorrelation.

The method is Boersma's (1993, "Accurate short-term analysis of the fundamental frequency and the
harmonics-to-noise ratio of a sampled sound").
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import soxr
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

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
_FRY_STRENGTH = 0.7  # at most, so that a true period wins

_MISSING_POWER = 1e-3  # of the strongest partial's
_NONE = -10.0


class Candidates(NamedTuple):
    hz: np.ndarray  # [frames, candidates]
    strength: np.ndarray  # about 1 for an exact period
    peak: np.ndarray  # [frames]: the amplitude around the middle of each


def find_candidates(samples: np.ndarray, seconds: np.ndarray) -> Candidates:
    """Analyse 16 kHz audio around each of the rising `seconds`."""
    narrow = soxr.resample(np.pad(samples, (0, SAMPLE_RATE // _LOW_RATE), "edge"), SAMPLE_RATE, _LOW_RATE)
    signals = (samples, SAMPLE_RATE, _WINDOW), (narrow, _LOW_RATE, _LOW_WINDOW)
    views = [_windows(signal, round(seconds[-1] * rate), size) for signal, rate, size in signals]
    hz, strength = np.empty((2, len(seconds), _CANDIDATES + 2), np.float32)
    peak = np.empty(len(seconds), np.float32)
    for start in range(0, len(seconds), _BATCH_FRAMES):
        batch = slice(start, start + _BATCH_FRAMES)
        short, long = (
            _centred(torch.from_numpy(view[np.round(seconds[batch] * rate).astype(int)]).float())
            for view, (_, rate, _) in zip(views, signals)
        )
        found = _sung(short), _low(long), _fry(long)
        hz[batch], strength[batch] = (torch.cat(parts, 1).numpy() for parts in zip(*found))
        peak[batch] = short[:, _WINDOW // 3 : -_WINDOW // 3].abs().amax(1).numpy()
    return Candidates(hz, strength, peak)


def _windows(signal: np.ndarray, last: int, size: int) -> np.ndarray:
    return sliding_window_view(np.pad(signal, (size // 2, size // 2 + max(0, last + 1 - len(signal))), "reflect"), size)


def _centred(windows: Tensor) -> Tensor:
    return windows - windows.mean(1, keepdim=True)


def _sung(windows: Tensor) -> tuple[Tensor, Tensor]:
    """Find the usual candidates, and demote those that are only a period that two notes share.

    A fifth repeats an octave below its lower note, and more exactly than that note does. But nothing sounds there.
    """
    power = _power(windows)
    hz, strength = _peaks(power, _WINDOW, SAMPLE_RATE, _LOW_HZ - 2, HIGHEST_HZ, _CANDIDATES)
    bins = (hz * 2 * (power.shape[1] - 1) / SAMPLE_RATE).round().long()
    is_missing = power.gather(1, bins) < _MISSING_POWER * power.amax(1, keepdim=True)
    ratio = hz.unsqueeze(1) / hz.unsqueeze(2)
    is_multiple = (ratio > 1.5) & ((ratio / ratio.round() - 1).abs() < 0.04)
    rival = torch.where(is_multiple & ~is_missing.unsqueeze(1), strength.unsqueeze(1), _NONE).amax(2)
    is_shared = is_missing & (rival > 0.7 * strength)
    return hz, torch.where(is_shared, torch.minimum(strength, rival - 0.1), strength)


def _low(windows: Tensor) -> tuple[Tensor, Tensor]:
    hz, strength = _peaks(_power(windows), _LOW_WINDOW, _LOW_RATE, LOWEST_HZ, _LOW_HZ + 1, 1)
    return hz, strength - _LOW_COST


def _fry(windows: Tensor) -> tuple[Tensor, Tensor]:
    """Find the rate of vocal fry. Its pulses are too uneven for the waveform to repeat, but the envelope does."""
    envelope = torch.nn.functional.avg_pool1d(windows.diff().abs().unsqueeze(1), 20, 1, 10).squeeze(1)
    depth = envelope.std(1, keepdim=True) / (envelope.mean(1, keepdim=True) + 1e-12)
    hz, strength = _peaks(_power(_centred(envelope)), _LOW_WINDOW, _LOW_RATE, LOWEST_HZ, _FRY_HZ, 1)
    return hz, torch.minimum(strength + 0.2, _FRY_STRENGTH * (depth / 0.7).clamp(max=1) ** 2)


def _power(windows: Tensor) -> Tensor:
    """The spectrum under a Hann window, with enough padding that no lag in use wraps around."""
    size = windows.shape[1]
    spectrum = torch.view_as_real(torch.fft.rfft(windows * torch.hann_window(size), -(-size * 7 // 1280) * 256))
    return spectrum[..., 0].square() + spectrum[..., 1].square()


def _correlation(power: Tensor, shortest: int, longest: int) -> Tensor:
    lags = torch.fft.irfft(power, 2 * (power.shape[1] - 1) * _OVERSAMPLING)
    return lags[:, shortest - 1 : longest + 2] / (lags[:, :1] + 1e-30)


@lru_cache(maxsize=None)
def _taper(size: int, shortest: int, longest: int) -> Tensor:
    """The window's own correlation."""
    return _correlation(_power(torch.ones(1, size)), shortest, longest)


def _peaks(power: Tensor, size: int, rate: int, low_hz: float, high_hz: float, count: int) -> tuple[Tensor, Tensor]:
    """Find the frequency and strength of each frame's best peaks, both `[frames, count]`."""
    rate *= _OVERSAMPLING
    shortest, longest = int(rate / high_hz), int(rate / low_hz)
    r = _correlation(power, shortest, longest) / _taper(size, shortest, longest)
    before, here, after = r[:, :-2], r[:, 1:-1], r[:, 2:]
    is_peak = (here > before) & (here >= after)
    shift = (0.5 * (after - before) / (2 * here - before - after).clamp(min=1e-9)).clamp(-0.5, 0.5)
    height = here + 0.25 * (after - before) * shift
    hz = rate / (torch.arange(shortest, longest + 1) + shift)
    # Dividing out the taper can lift a peak past 1 when the level changes fast; that is no better than 1.
    strength = torch.minimum(height, 2 - height) - _OCTAVE_COST * torch.log2(_FREE_HZ / hz)
    best = torch.where(is_peak, strength, torch.tensor(_NONE)).topk(count)
    return hz.gather(1, best.indices), best.values
