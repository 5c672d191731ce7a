"""The pitch tracker: windowed autocorrelation and a best path through its peaks.

The method is Boersma's (1993, "Accurate short-term analysis of the fundamental frequency and the
harmonics-to-noise ratio of a sampled sound"). docs/quality.md compares it with other trackers.
"""

from __future__ import annotations

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from svc.dsp.level import around

SAMPLE_RATE = 16000
LOWEST_HZ, HIGHEST_HZ = 52.0, 1500.0  # a little beyond 55 and 1,400 Hz, to leave room for vibrato

_WINDOW = 864  # three periods at 55 Hz
_FFT = 1280
_OVERSAMPLING = 2  # a soprano's period is 11 samples, too few to place a peak between them
_BATCH_FRAMES = 256  # larger temporaries fragment the heap, which then grows with the recording
_CANDIDATES = 8
_VOICING_THRESHOLD = 0.45
_SILENCE_RATIO = 0.03
_OCTAVE_COST = 0.025  # a period correlates as well as its multiples: lean to the shortest
_JUMP_COST = 1.0  # per octave, at 100 frames a second
_VOICING_CHANGE_COST = 0.4
_STRAY_OCTAVES = 1.0
_SURE_STRENGTH = 0.8


def track_pitch(samples: np.ndarray, frames: int, frame_rate: float) -> np.ndarray:
    """Track the pitch in Hz at the middle of each frame of 16 kHz audio; 0 where it is unvoiced."""
    centres = np.round((np.arange(frames) + 0.5) * SAMPLE_RATE / frame_rate).astype(int)
    padded = np.pad(samples, (_WINDOW // 2, _WINDOW // 2 + max(0, centres[-1] - len(samples))), "reflect")
    hz, strength = np.empty((2, frames, _CANDIDATES), np.float32)
    peak = np.empty(frames, np.float32)
    for start in range(0, frames, _BATCH_FRAMES):
        batch = slice(start, start + _BATCH_FRAMES)
        windows = sliding_window_view(padded, _WINDOW)[centres[batch]]
        windows = windows - windows.mean(1, keepdims=True)
        hz[batch], strength[batch] = _candidates(windows)
        peak[batch] = np.abs(windows[:, _WINDOW // 3 : -_WINDOW // 3]).max(1)

    # Quiet is judged against the surrounding seconds, so that a soft verse keeps its pitch.
    relative = peak / (around(peak, round(frame_rate)).max(1) + 1e-12)
    unvoiced = _VOICING_THRESHOLD + np.maximum(0, 2 - relative * (1 + _VOICING_THRESHOLD) / _SILENCE_RATIO)
    hz, strength = np.column_stack([np.zeros(frames), hz]), np.column_stack([unvoiced, strength])
    path = np.arange(frames), _best_path(hz, strength, frame_rate / 100)
    return _without_strays(hz[path], strength[path], peak, round(frame_rate)).astype(np.float32)


def _without_strays(f0_hz: np.ndarray, strength: np.ndarray, weight: np.ndarray, reach: int) -> np.ndarray:
    """Unvoice doubtful stretches far from the pitch around them: a ringing consonant is not a high note."""
    kept = f0_hz.copy()
    octaves = np.log2(np.maximum(f0_hz, 1))
    weight = weight * (f0_hz > 0) + 1e-12
    for start, stop in np.flatnonzero(np.diff(np.pad(f0_hz > 0, 1))).reshape(-1, 2):
        near = slice(max(0, start - reach), stop + reach)
        distance = octaves[start:stop].mean() - np.average(octaves[near], weights=weight[near])
        if abs(distance) > _STRAY_OCTAVES and strength[start:stop].mean() < _SURE_STRENGTH:
            kept[start:stop] = 0
    return kept


def _autocorrelation(windowed: torch.Tensor, lags: int) -> torch.Tensor:
    spectrum = torch.view_as_real(torch.fft.rfft(windowed, _FFT))
    power = spectrum[..., 0].square() + spectrum[..., 1].square()
    correlation = torch.fft.irfft(power, _FFT * _OVERSAMPLING)[..., :lags]
    return correlation / (correlation[..., :1] + 1e-30)


def _candidates(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the frequency and strength of each frame's best peaks, both `[frames, candidates]`."""
    rate = SAMPLE_RATE * _OVERSAMPLING
    shortest, longest = int(rate / HIGHEST_HZ), int(rate / LOWEST_HZ)
    taper = torch.hann_window(_WINDOW)
    tapered = torch.from_numpy(windows).float() * taper
    r = (_autocorrelation(tapered, longest + 2) / _autocorrelation(taper, longest + 2))[:, shortest - 1 :]
    before, here, after = r[:, :-2], r[:, 1:-1], r[:, 2:]
    is_peak = (here > before) & (here >= after)
    shift = (0.5 * (after - before) / (2 * here - before - after).clamp(min=1e-9)).clamp(-0.5, 0.5)
    height = here + 0.25 * (after - before) * shift
    hz = rate / (torch.arange(shortest, longest + 1) + shift)
    # Dividing out the taper can lift a peak past 1 when the level changes fast; that is no better than 1.
    strength = torch.minimum(height, 2 - height) - _OCTAVE_COST * torch.log2(HIGHEST_HZ / hz)
    best = torch.where(is_peak, strength, torch.tensor(-10.0)).topk(_CANDIDATES)
    return hz.gather(1, best.indices).numpy(), best.values.numpy()


def _best_path(hz: np.ndarray, strength: np.ndarray, cost_scale: float) -> np.ndarray:
    """Viterbi search over `[frames, choices]`, of which choice 0 is unvoiced."""
    octaves = np.log2(np.maximum(hz, 1))
    cost = _JUMP_COST * np.abs(octaves[1:, :, None] - octaves[:-1, None, :])
    cost[:, 0, 1:] = cost[:, 1:, 0] = _VOICING_CHANGE_COST
    gain = strength[1:, :, None] - cost * cost_scale
    score = strength[0]
    came_from = []
    for step in gain:
        options = step + score
        came_from.append(options.argmax(1))
        score = options.max(1)
    path = [score.argmax()]
    for origins in reversed(came_from):
        path.append(origins[path[-1]])
    return np.array(path[::-1])
