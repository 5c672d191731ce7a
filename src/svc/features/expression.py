"""How something is sung, besides its pitch and level: with how much effort, and how much breath.

Both are given to a voice as distances from the singer's own habit, so that they bring no timbre along.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import soxr

from svc.dsp.level import WORKING_RMS, hann_weights
from svc.dsp.power import power_spectra
from svc.dsp.windows import centred, sliding

CURVES = 2  # effort and breathiness
REACH = 20  # the frames each way that they are averaged over, which blurs single sounds and keeps single notes
CLEAR_DB = -14.0  # the breathiness of an ordinary sung note

_RATE = 8000  # every recording has this band, so none measures as dull for its microphone or its format
_WINDOW = 256
_BRIGHT_HZ = 1500
_OVERSAMPLING = 4
_COMPARED_SECONDS = 0.012  # so short that vibrato and glides count for little
_SLACK = 3  # samples by which a period may differ from the pitch's
_LEAST_NOISE = 0.02
_BATCH_FRAMES = 256

_UNITS_DB = np.array([[10.0], [4.0]])  # about the spread of each
_FARTHEST = 3.0  # in those units
_USUAL_DB = np.array([-20.0, -9.0])  # the habit of a typical speaker
_USUAL_FRAMES = 200  # its weight in a singer's habit. A lone vowel must not be its own habit
_PAUSE_WEIGHT = 0.01  # in a pause, the distances fade to 0


class Habit(NamedTuple):
    """The weighted sum of a singer's measurements, and their weight."""

    total: np.ndarray = np.zeros(CURVES)
    weight: float = 0.0

    def heard(self, measured: np.ndarray, voiced: np.ndarray, rms: np.ndarray) -> Habit:
        """Add frames. `measured` is from `measure_expression`, and `rms` is at the working level."""
        weights = _weights(voiced, rms)
        return Habit(self.total + measured @ weights, self.weight + weights.sum())

    def fading(self, most_frames: float) -> Habit:
        """Forget enough of the past to leave it no more than so much weight."""
        kept = min(1.0, most_frames / max(self.weight, 1))
        return Habit(kept * self.total, kept * self.weight)

    def distances(self, measured: np.ndarray, voiced: np.ndarray, rms: np.ndarray) -> np.ndarray:
        """Give the curves that a voice takes, `[CURVES, frames]`, for the arguments of `heard`."""
        mean = (self.total + _USUAL_FRAMES * _USUAL_DB) / (self.weight + _USUAL_FRAMES)
        # Held notes are clearer than anyone's speech, and stay so in a voice that has only spoken.
        mean[1] = max(mean[1], _USUAL_DB[1])
        weights, window = _weights(voiced, rms), hann_weights(REACH)
        rows = [*(weights * (measured - mean[:, None]) / _UNITS_DB), weights]
        *sums, support = (np.convolve(row, window)[REACH:-REACH] for row in rows)
        return np.clip(sums / (support + _PAUSE_WEIGHT), -_FARTHEST, _FARTHEST).astype(np.float32)


def measure_expression(samples: np.ndarray, sample_rate: int, hop: int, f0_hz: np.ndarray) -> np.ndarray:
    """Measure `[CURVES, frames]` in dB. Only the frames that have a pitch are measured; the rest are 0."""
    measured, frames = np.zeros((CURVES, len(f0_hz)), np.float32), np.flatnonzero(f0_hz > 0)
    if len(frames):
        narrow = soxr.resample(samples, sample_rate, _RATE)
        sharpened = soxr.resample(narrow - np.concatenate([narrow[:1], narrow[:-1]]), _RATE, _RATE * _OVERSAMPLING)
        for start in range(0, len(frames), _BATCH_FRAMES):
            batch = frames[start : start + _BATCH_FRAMES]
            seconds = (batch + 0.5) * hop / sample_rate
            measured[:, batch] = _effort_db(narrow, seconds), _breath_db(sharpened, seconds, f0_hz[batch])
    return measured


def _weights(voiced: np.ndarray, rms: np.ndarray) -> np.ndarray:
    return voiced * np.minimum(1.0, 2 * rms.astype(float) / WORKING_RMS)


def _windows(signal: np.ndarray, middles: np.ndarray, size: int) -> np.ndarray:
    """Read `size` samples around each of `middles`. Those at the signal's ends move inwards."""
    signal = np.pad(signal, (0, size - len(signal))) if len(signal) < size else signal
    return sliding(signal, size)[(np.rint(middles) - size // 2).clip(0, len(signal) - size).astype(int)]


def _effort_db(narrow: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """The upper harmonics' power against the lower ones'. Folds that close harder make more of them."""
    power, bright = power_spectra(centred(_windows(narrow, seconds * _RATE, _WINDOW))), _WINDOW * _BRIGHT_HZ // _RATE
    low, high = power[:, :bright].sum(1) + 1e-20, power[:, bright:].sum(1) + 1e-20
    return 10 * np.log10(high / low).clip(-4.5, 1)


def _breath_db(signal: np.ndarray, seconds: np.ndarray, f0_hz: np.ndarray) -> np.ndarray:
    """The share of the sound that is not repeated a period later."""
    rate = _RATE * _OVERSAMPLING
    size, half_period = round(_COMPARED_SECONDS * rate), rate / f0_hz / 2
    middles = np.clip(seconds * rate, half_period + size, len(signal) - half_period - size)
    earlier = _windows(signal, middles - half_period, size)
    later = sliding(_windows(signal, middles + half_period, size + 2 * _SLACK), size)
    powers = np.einsum("fs,fs->f", earlier, earlier)[:, None].astype(float) * np.einsum("fls,fls->fl", later, later)
    correlation = (np.einsum("fs,fls->fl", earlier, later) / np.sqrt(powers + 1e-60)).max(1)
    return 10 * np.log10(1 - correlation.clip(0, 1) + _LEAST_NOISE)
