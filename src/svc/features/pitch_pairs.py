"""Finds the two pitches that best account for the peaks of each frame's spectrum."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import soxr
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

_RATE, _WINDOW, _N_FFT = 6000, 420, 1024
_LOWEST_HZ, _HIGHEST_HZ, _TOP_HZ = 75, 1200, 2500
_PEAKS, _STRONGEST = 20, 7  # the strongest may be the first, second or third harmonic of a note
_FAINTEST = 0.025  # of the strongest peak's amplitude
_SLACK_HZ, _SLACK_SHARE = 5.0, 0.008
_CHANCE_COST = 0.35  # a low pitch has harmonics everywhere, and matches some peaks by chance
_ENOUGH = 0.92  # a frame whose tracked pitch accounts for so much is not searched
_CLOSEST = 2 ** (2.4 / 12)
_BATCH_FRAMES = 256


class Pairs(NamedTuple):
    """Each has a value for every frame. All but the last are 0 where no two pitches were found."""

    low_hz: np.ndarray
    high_hz: np.ndarray
    high_share: np.ndarray  # of the power
    gain: np.ndarray  # the share of the peaks that no single pitch accounts for
    fit: np.ndarray  # the share that the two account for
    own_peaks: np.ndarray  # how many belong to one of them alone, for the one that has fewer
    tracked_fit: np.ndarray  # the share that the tracker's pitch accounts for; 0 if nothing sounds at that pitch


class PairFinder:
    def __init__(self, samples: np.ndarray, sample_rate: int, hop: int, f0_hz: np.ndarray) -> None:
        """`f0_hz` is what a tracker of one pitch found."""
        narrow = np.pad(soxr.resample(samples, sample_rate, _RATE), (_WINDOW // 2, _WINDOW))
        self._windows, self._step, self._f0_hz = sliding_window_view(narrow, _WINDOW), hop * _RATE / sample_rate, f0_hz

    def __call__(self, frames: np.ndarray) -> Pairs:
        """Analyse the frames with those numbers. The result covers all frames."""
        found = np.zeros((len(Pairs._fields), len(self._f0_hz)), np.float32)
        for start in range(0, len(frames), _BATCH_FRAMES):
            batch = frames[start : start + _BATCH_FRAMES]
            size = _spectrum(torch.from_numpy(self._windows[np.round((batch + 0.5) * self._step).astype(int)]).float())
            hz, heights = _peaks(size)
            tracked = torch.from_numpy(self._f0_hz[batch]).float().clamp(min=1).unsqueeze(1)
            fit = (_matches(tracked, hz)[:, 0] * _weights(heights)).sum(1) * _has_fundamental(size, tracked)[:, 0]
            found[-1, batch] = fit.numpy()
            if (searched := (fit < _ENOUGH) & heights.any(1)).any():
                found[:-1, batch[searched.numpy()]] = _best_pairs(
                    size[searched], hz[searched], heights[searched]
                ).numpy()
        return Pairs(*found)


def _spectrum(windows: Tensor) -> Tensor:
    """Give the amplitudes, `[frames, bins]`, as shares of each frame's largest."""
    spectrum = torch.fft.rfft((windows - windows.mean(1, keepdim=True)) * torch.hann_window(_WINDOW), _N_FFT)
    power = torch.view_as_real(spectrum[:, : _TOP_HZ * _N_FFT // _RATE]).square()
    size = (power[..., 0] + power[..., 1]).sqrt()
    return size / (size.amax(1, keepdim=True) + 1e-12)


def _peaks(size: Tensor) -> tuple[Tensor, Tensor]:
    """Give the frequency and height of the strongest peaks, both `[frames, _PEAKS]`."""
    is_peak = (size[:, 1:-1] > size[:, :-2]) & (size[:, 1:-1] >= size[:, 2:]) & (size[:, 1:-1] > _FAINTEST)
    is_peak[:, : _LOWEST_HZ * _N_FFT // _RATE - 1] = False
    heights, bins = (size[:, 1:-1] * is_peak).topk(_PEAKS)
    before, here, after = ((size.gather(1, bins + step) + 1e-9).log() for step in range(3))
    shift = (0.5 * (after - before) / (2 * here - before - after).clamp(min=1e-6)).clamp(-0.5, 0.5)
    return (bins + 1 + shift) * _RATE / _N_FFT, heights


def _weights(heights: Tensor) -> Tensor:
    weights = (heights.sqrt() - 0.8 * _FAINTEST**0.5).clamp(min=0)
    return weights / (weights.sum(1, keepdim=True) + 1e-12)


def _slack_hz(hz: Tensor) -> Tensor:
    return (_SLACK_HZ + _SLACK_SHARE * hz).unsqueeze(1)


def _numbers(f0_hz: Tensor, hz: Tensor) -> Tensor:
    return (hz.unsqueeze(1) / f0_hz.unsqueeze(2)).round().clamp(min=1)


def _matches(f0_hz: Tensor, hz: Tensor) -> Tensor:
    """How near each peak is to a harmonic of each pitch, `[frames, pitches, peaks]`, from 0 to 1."""
    off = ((hz.unsqueeze(1) - _numbers(f0_hz, hz) * f0_hz.unsqueeze(2)) / _slack_hz(hz)).square()
    return 1 / (1 + off.square())


def _has_fundamental(size: Tensor, f0_hz: Tensor) -> Tensor:
    """Two notes share a period that is far longer than their own, but nothing sounds at that pitch."""
    bins = (f0_hz * _N_FFT / _RATE).round().long().clamp(max=size.shape[1] - 1)
    return (size.gather(1, bins) > _FAINTEST) & (f0_hz > _LOWEST_HZ) & (f0_hz < _HIGHEST_HZ)


def _best_pairs(size: Tensor, hz: Tensor, heights: Tensor) -> Tensor:
    """Give the fields of `Pairs` but the last, stacked."""
    weights, frames = _weights(heights).unsqueeze(1), torch.arange(len(hz))
    f0_hz = torch.cat([hz[:, :_STRONGEST] / number for number in (1, 2, 3)], 1)
    near, numbers = _matches(f0_hz, hz) * weights + 1e-9, _numbers(f0_hz, hz)
    f0_hz = (near * hz.unsqueeze(1)).sum(2) / (near * numbers).sum(2)
    matches = _matches(f0_hz, hz)
    explained = matches * weights
    chance = ((2.2 * _slack_hz(hz) / f0_hz.unsqueeze(2)).clamp(max=1) * weights).sum(2)
    cost = _CHANCE_COST * chance + ~_has_fundamental(size, f0_hz)
    alone = explained.sum(2) - cost
    together = explained.sum(2).unsqueeze(1) + explained.sum(2).unsqueeze(2) - explained @ matches.transpose(1, 2)
    is_apart = f0_hz.unsqueeze(1) > _CLOSEST * f0_hz.unsqueeze(2)
    score, best = ((together - cost.unsqueeze(1) - cost.unsqueeze(2)) * is_apart).flatten(1).max(1)
    low, high = best // f0_hz.shape[1], best % f0_hz.shape[1]
    lower, higher = matches[frames, low], matches[frames, high]
    own = [(ours - theirs).relu() for ours, theirs in ((lower, higher), (higher, lower))]
    low_power, high_power = ((each * heights.square()).sum(1) + 1e-9 for each in own)
    peaks = torch.minimum(*(((each > 0.5) & (heights > 0)).sum(1) for each in own))
    share, fit = high_power / (low_power + high_power), together.flatten(1)[frames, best]
    pairs = torch.stack([f0_hz[frames, low], f0_hz[frames, high], share, score - alone.amax(1), fit, peaks.float()])
    return pairs * ((score > 0) & (peaks > 0))
