"""Gives a stream back the detail of its words, which a causal encoder blurs.

The result's spectrum differs from the source's for two reasons: it is another voice, and the content was misjudged. The
first is the same whenever the same sound is made, so a regression on the content learns it as the stream goes on. What
that cannot explain is taken for the second, and a filter removes most of it.
"""

from __future__ import annotations

import numpy as np

from svc.config.schema import AudioConfig
from svc.dsp.level import SOUNDING_RMS
from svc.dsp.mel import interpolation, mel_spaced_hz
from svc.dsp.windows import hann, sliding
from svc.inference.features import Features
from svc.inference.live.timing import MEMORY_SECONDS, BlockFrames

_BANDS, _TOP_HZ = 16, 7500
_SHARE, _MOST_DB = 0.7, 4.0  # more gives clearer words, in a less natural voice
_FLOOR = 1e-3  # of a band's mean power
_RIDGE_FRAMES = 300  # of sound, by which the regression is half trusted
_FULL_RMS = 2.5 * SOUNDING_RMS  # quieter frames teach it less
_HELD_SECONDS = 0.5, 0.8  # of unbroken pitch, over which the filter fades out. It would only roughen a held note


class Articulation:
    """Corrects the windows of one recording in turn. It needs no look-ahead of its own."""

    def __init__(self, audio: AudioConfig, frames: BlockFrames) -> None:
        self._hop, self._frame_rate = audio.hop, audio.frame_rate
        self._block = slice(frames.before, frames.before + frames.block)
        self._window = np.sqrt(hann(2 * audio.hop))
        bin_hz, edges = np.fft.rfftfreq(2 * audio.hop, 1 / audio.sample_rate), mel_spaced_hz(_BANDS + 1, 0, _TOP_HZ)
        middles = (edges[1:] + edges[:-1]) / 2
        self._to_bins = np.ascontiguousarray(interpolation(bin_hz, middles).T, np.float32)
        self._to_bands = np.ascontiguousarray(self._to_bins[:, bin_hz < _TOP_HZ].T)
        self._forgotten = frames.block / audio.frame_rate / MEMORY_SECONDS
        self._power, self._heard = np.zeros((2, 1, _BANDS)), 0.0
        self._regression: _Regression | None = None
        self._held = 0

    def __call__(self, source: np.ndarray, result: np.ndarray, features: Features) -> np.ndarray:
        """Filter a window's `result`. `source` has the same frames, and `features` describe them."""
        hop = self._hop
        padded = np.zeros((2, len(result) + hop), np.float32)
        padded[0, hop // 2 : -hop // 2], padded[1, hop // 2 : -hop // 2] = source * features.gain, result
        spectra = np.fft.rfft(sliding(padded, 2 * hop)[:, ::hop] * self._window)
        wanted_db = self._unexplained_db(spectra, features).clip(-_MOST_DB, _MOST_DB) * self._shares(features.voiced)
        change = np.expm1((wanted_db * (np.log(10) / 20)).astype(np.float32) @ self._to_bins)
        pieces = np.fft.irfft(spectra[1] * change) * self._window
        padded[1, :-hop] += pieces[:, :hop].ravel()
        padded[1, hop:] += pieces[:, hop:].ravel()
        return padded[1, hop // 2 : -hop // 2]

    def _unexplained_db(self, spectra: np.ndarray, features: Features) -> np.ndarray:
        """Learn from the block, and give the part of the difference that is to be made up, `[frames, bands]`."""
        block, low = self._block, spectra[..., : len(self._to_bands)]
        power = (np.square(low.real) + np.square(low.imag)) @ self._to_bands
        self._heard = self._heard * (1 - self._forgotten) + 1
        self._power += (power[:, block].mean(1, keepdims=True) - self._power) / self._heard
        heard_db, made_db = 10 * np.log10(power + _FLOOR * self._power + 1e-12)
        (span,) = features.spans
        content = span.content[: len(features.rms)]
        weights = np.minimum(1, features.rms * features.gain / _FULL_RMS)
        self._regression = regression = self._regression or _Regression(content.shape[1], _BANDS)
        regression.learn(content[block], (heard_db - made_db)[block], weights[block], self._forgotten)
        return _SHARE * (heard_db - made_db - regression(content))

    def _shares(self, voiced: np.ndarray) -> np.ndarray:
        held = np.full(len(voiced), self._held)
        for frame in range(self._block.start, len(voiced)):
            held[frame] = (held[frame - 1] + 1) * voiced[frame]
        self._held = held[self._block.stop - 1]
        return np.interp(held / self._frame_rate, _HELD_SECONDS, (1, 0))[:, None]


class _Regression:
    """A ridge regression that is brought up to date by each new row, as a Kalman filter is."""

    def __init__(self, inputs: int, outputs: int) -> None:
        self._prior = np.append(np.full(inputs, 1 / _RIDGE_FRAMES), 100)  # the intercept is free
        self._covariance, self._weights = np.diag(self._prior), np.zeros((inputs + 1, outputs))

    def learn(self, inputs: np.ndarray, outputs: np.ndarray, weights: np.ndarray, forgotten: float) -> None:
        self._covariance *= 1 - forgotten
        self._covariance.flat[:: len(self._prior) + 1] += forgotten * np.minimum(self._prior, self._prior[0])
        for row, wanted, weight in zip(np.hstack([inputs, np.ones((len(inputs), 1))]), outputs, weights):
            spread = self._covariance @ row
            gain = spread[:, None] * (weight / (1 + weight * (row @ spread)))
            self._weights += gain * (wanted - row @ self._weights)
            self._covariance -= gain * spread

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self._weights[:-1] + self._weights[-1]
