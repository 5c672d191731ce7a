"""Made-up singers, so that the demo needs nobody's recordings: vowels and hisses on a pentatonic scale."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

SAMPLE_RATE = 22050

_FORMANTS_HZ = np.array(  # a, e, i, o, u
    [
        [750, 1200, 2600, 3400],
        [480, 1900, 2550, 3400],
        [300, 2250, 2950, 3500],
        [480, 850, 2550, 3300],
        [330, 750, 2400, 3300],
    ]
)
_BANDWIDTHS_HZ = np.array([110, 130, 190, 260])
_SCALE = np.array([0, 2, 4, 7, 9, 12])
_STEP = 64  # samples between the points that the curves are drawn through
_RATE = SAMPLE_RATE / _STEP


class Singer(NamedTuple):
    lowest_hz: float
    formant_scale: float  # above 1 for a small throat


ALTO, BARITONE = Singer(196.0, 1.15), Singer(98.0, 0.9)


def _smooth(curve: np.ndarray, seconds: float) -> np.ndarray:
    window = np.hanning(2 * round(seconds * _RATE / 2) + 1)
    return np.convolve(np.pad(curve, len(window) // 2, "edge"), window / window.sum(), "valid")


def sing(singer: Singer, seconds: float, seed: int) -> np.ndarray:
    """Synthesise a random tune at `SAMPLE_RATE`, with a short rest at each end."""
    random = np.random.default_rng(seed)
    samples = np.arange(round(seconds * SAMPLE_RATE))
    time = np.arange(len(samples) // _STEP + 2) / _RATE
    onsets = np.cumsum(np.r_[0, random.choice([0.3, 0.45, 0.6], int(seconds / 0.3) + 1)])
    note = np.searchsorted(onsets, time, "right") - 1

    def per_note(choices: np.ndarray) -> np.ndarray:
        return choices[random.integers(len(choices), size=len(onsets))][note]

    def per_sample(curve: np.ndarray) -> np.ndarray:
        return np.interp(samples / _STEP, np.arange(len(curve)), curve)

    semitones = _smooth(per_note(_SCALE), 0.08) + 0.2 * np.sin(2 * np.pi * 5.5 * time)
    f0_hz = singer.lowest_hz * 2 ** (semitones / 12)
    formants = np.stack([_smooth(track, 0.08) for track in per_note(_FORMANTS_HZ).T], 1) * singer.formant_scale
    level = per_note(np.array([0.6, 0.8, 1.0])) * ((time > 0.15) & (time < seconds - 0.15))
    consonant = per_note(np.array([0, 0, 1])) * (time - onsets[note] < 0.09)

    angle = 2 * np.pi * np.cumsum(per_sample(f0_hz)) / SAMPLE_RATE
    tone = np.zeros(len(samples))
    for harmonic in range(1, int(0.45 * SAMPLE_RATE / f0_hz.max())):
        hz = harmonic * f0_hz[:, None]
        response = (formants**2 / (formants**2 - hz**2 + 1j * hz * _BANDWIDTHS_HZ)).prod(1) / harmonic
        phase = harmonic * angle
        tone += per_sample(response.real) * np.cos(phase) - per_sample(response.imag) * np.sin(phase)
    hiss = np.diff(random.standard_normal(len(samples) + 2), 2)
    mix = tone / tone.std() * per_sample(_smooth(level * (1 - consonant), 0.04))
    mix += 0.1 * hiss * per_sample(_smooth(level * consonant, 0.04)) + 0.002 * random.standard_normal(len(samples))
    return (0.5 * mix / np.abs(mix).max()).astype(np.float32)
