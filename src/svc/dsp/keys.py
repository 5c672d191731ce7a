"""Finds the tuning and the key of a band or a melody, from how much each pitch sounds in any octave."""

from __future__ import annotations

from typing import Iterable

import numpy as np
import torch

from svc.dsp.chunks import chunks
from svc.dsp.notes import NAMES, scale_of, semitones_of

CHROMA_RATE = 8000
BINS = 240  # of a chroma: an octave from C, in steps of five cents

_WINDOW = 4096
_LOWEST_HZ, _HIGHEST_HZ = 100, 2000
_PROMINENCE, _NEIGHBOURS = 3.0, 25  # a note's peak is so many times the mean of so many bins around it
_CLEAR_TUNING = 0.2  # drums alone have none
# How much each step above the tonic speaks for a key. Its chord counts most, and a note outside its scale against it.
_PROFILES = {
    "major": (1.3, -1, 1, -1, 1.15, 1, -1, 1.2, -1, 1, -1, 0.95),
    "minor": (1.3, -1, 1, 1.15, -1, 1, -1, 1.2, 0.95, -1, 1, -0.3),
}


def chroma_of_notes(semitones: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    return np.bincount(np.round(semitones * BINS / 12).astype(int) % BINS, weights, BINS).astype(float)


def chroma_of_audio(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """Sum the spectral peaks of mono audio at `CHROMA_RATE`."""
    chroma = np.zeros(BINS)
    for chunk in chunks(blocks, _WINDOW, 32, 0):
        size = torch.fft.rfft(torch.from_numpy(chunk.samples).view(-1, _WINDOW) * torch.hann_window(_WINDOW)).abs()
        floor = torch.nn.functional.avg_pool1d(size.unsqueeze(1), _NEIGHBOURS, 1, _NEIGHBOURS // 2)[:, 0, 1:-1].numpy()
        before, here, after = (size.numpy()[:, start:][:, : floor.shape[1]] + 1e-9 for start in range(3))
        is_peak = (here > np.maximum(before, after)) & (here > _PROMINENCE * floor)
        rise, fall = (np.log(here[is_peak] / each[is_peak]) for each in (before, after))
        hz = (np.nonzero(is_peak)[1] + 1 + 0.5 * (rise - fall) / (rise + fall + 1e-9)) * CHROMA_RATE / _WINDOW
        chroma += chroma_of_notes(semitones_of(hz), np.sqrt(here[is_peak]) * (hz > _LOWEST_HZ) * (hz < _HIGHEST_HZ))
    return chroma


def transposed(chroma: np.ndarray, semitones: float) -> np.ndarray:
    return np.roll(chroma, round(semitones * BINS / 12))


def tuning_of(chroma: np.ndarray) -> float:
    """Find how many semitones the notes lie above those of A = 440 Hz, from -0.5 to 0.5. It is 0 if that is unclear."""
    mean = chroma @ np.exp(2j * np.pi * np.arange(BINS) * 12 / BINS) / (chroma.sum() + 1e-12)
    return float(np.angle(mean) / (2 * np.pi)) if abs(mean) > _CLEAR_TUNING else 0.0


def key_of(chromas: Iterable[np.ndarray], tuning: float) -> str:
    """Name the key that fits best, such as "F# minor". Each of the `chromas` counts as much as any other."""
    total = sum((each / (each.sum() + 1e-12) for each in chromas), np.zeros(BINS))
    classes = transposed(total, 0.5 - tuning).reshape(12, -1).sum(1)
    fits = {
        f"{name} {mode}": classes @ np.roll(profile, tonic)
        for mode, profile in _PROFILES.items()
        for tonic, name in enumerate(NAMES)
    }
    return max(fits, key=fits.__getitem__)


def is_key(name: str | None) -> bool:
    """Whether `name` has a scale to count steps on, which the chromatic one has not."""
    return len(scale_of(name or "") or ()) == 7
