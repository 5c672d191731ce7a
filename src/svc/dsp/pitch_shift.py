"""Transposes any audio, chords and all, keeping its length: a phase vocoder stretches it, and it is then resampled.

Phases are locked around each spectral peak (Laroche and Dolson, 1999, "Improved phase vocoder time-scale modification
of audio"). All channels are turned alike, which keeps the stereo image.
"""

from __future__ import annotations

import itertools
from typing import Iterable, Iterator

import numpy as np
import torch

from svc.dsp.chunks import regrouped
from svc.dsp.resample import resampled

_WINDOW_SECONDS = 0.07
_OVERLAP = 4
_ONSET_RISE = 4.0  # a peak that grows by so much in a hop is a new sound, and keeps its own phase and so its attack


def pitch_shifted(blocks: Iterable[np.ndarray], samples: int, rate: int, semitones: float) -> Iterator[np.ndarray]:
    """Shift a stream of so many `samples`, as `[samples, channels]`."""
    ratio = 2 ** (semitones / 12)
    hop = 128 * max(1, round(_WINDOW_SECONDS * rate / _OVERLAP / 128))
    stretched = _stretched(regrouped(blocks, samples + 4 * _OVERLAP * hop), ratio, hop)
    return regrouped(resampled(stretched, rate * ratio, rate), samples)


def _stretched(blocks: Iterable[np.ndarray], ratio: float, hop: int) -> Iterator[np.ndarray]:
    size = _OVERLAP * hop
    window = torch.hann_window(size)
    bins = np.arange(size // 2 + 1)
    turn, tail, before, unwanted = np.zeros(len(bins)), None, None, size // 2
    for places, frames in _frames(blocks, size, hop / ratio):
        spectra = torch.fft.rfft(torch.from_numpy(frames) * window).numpy()
        turns = np.empty((len(frames), 1, len(bins)), np.float32)
        for number, (place, spectrum, power) in enumerate(zip(places, spectra, np.square(np.abs(spectra)).sum(1))):
            if before is not None:
                step = place - before[0]
                is_peak = (power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:])
                peaks = np.r_[0, np.flatnonzero(is_peak) + 1]
                expected = 2 * np.pi * peaks / size * step
                surprise = np.angle((spectrum[:, peaks] * before[1][:, peaks].conj()).sum(0) * np.exp(-1j * expected))
                turned = turn[peaks] + (expected + surprise) / step * (hop - step)
                turned *= power[peaks] < _ONSET_RISE**2 * before[2][peaks]
                turn = turned[np.searchsorted((peaks[1:] + peaks[:-1]) / 2, bins)] % (2 * np.pi)
            turns[number], before = turn, (place, spectrum, power)
        rotated = torch.from_numpy(spectra) * torch.polar(torch.ones(1), torch.from_numpy(turns))
        parts = (torch.fft.irfft(rotated) * window / (3 / 8 * _OVERLAP)).numpy().reshape(len(frames), -1, _OVERLAP, hop)
        summed = np.zeros((len(frames) + _OVERLAP - 1, *parts[0, :, 0].shape), np.float32)
        for part in range(_OVERLAP):
            summed[part : part + len(frames)] += parts[:, :, part]
        summed[: _OVERLAP - 1] += 0 if tail is None else tail
        done, tail = summed[: len(frames)].swapaxes(1, 2).reshape(len(frames) * hop, -1), summed[len(frames) :]
        yield done[unwanted:]
        unwanted = max(0, unwanted - len(done))


def _frames(blocks: Iterable[np.ndarray], size: int, step: float) -> Iterator[tuple[list[int], np.ndarray]]:
    """Yield the centres of some frames, `step` apart, and the frames as `[frames, channels, size]`."""
    held, first, number = None, 0, 0
    for block in blocks:
        held = np.pad(block, ((size // 2, 0), (0, 0))) if held is None else np.concatenate([held, block])
        room = first + len(held) - size
        places = list(itertools.takewhile(room.__ge__, (round(each * step) for each in itertools.count(number))))
        if places:
            yield places, np.stack([held[place - first :][:size].T for place in places])
            held, first, number = held[places[-1] - first :], places[-1], number + len(places)
