"""Steadies the content of held notes.

An encoder's features drift while a vowel is held, and a voice would follow them. So each frame is averaged with its
neighbours, for as far as the recording itself stays the same. A consonant ends that, and is never blurred.
"""

from __future__ import annotations

import numpy as np
import soxr
import torch
from numpy.lib.stride_tricks import sliding_window_view

from svc.dsp.level import around
from svc.dsp.mel import mel_filters

_RATE, _WINDOW, _BANDS = 16000, 512, 8
_TOP_HZ = 6000
_RANGE = 1e-4  # of the power: a band that is fainter than this does not count as a change
_BLURRED_FRAMES = 3  # each way. Vibrato carries harmonics from band to band
_REACH = 26  # frames each way
_SAME_DB, _OTHER_DB = 2.0, 4.0
_HELD_FRAMES = 8, 16  # of the same sound. The vowels of speech are shorter, and are left as they are
_BATCH_FRAMES = 128


def band_levels(samples: np.ndarray, sample_rate: int, hop: int) -> np.ndarray:
    """Measure the broad shape of each frame's spectrum, `[frames, bands]` in dB."""
    middles = np.round((np.arange(len(samples) // hop) + 0.5) * hop * _RATE / sample_rate).astype(int)
    narrow = np.pad(soxr.resample(samples, sample_rate, _RATE), (_WINDOW // 2, _WINDOW))
    windows = torch.from_numpy(sliding_window_view(narrow, _WINDOW)[middles]) * torch.hann_window(_WINDOW)
    filters = torch.from_numpy(mel_filters(_RATE, _WINDOW, _BANDS, 0, _TOP_HZ)).float()
    power = (torch.fft.rfft(windows).abs().square() @ (filters / filters.amax(1, keepdim=True)).T).numpy()
    levels = 10 * np.log10(power + _RANGE * power.sum(1, keepdims=True) + 1e-12)
    return np.stack([around(band, _BLURRED_FRAMES).mean(1) for band in levels.T], 1)


def steadied(content: np.ndarray, levels: np.ndarray, voiced: np.ndarray) -> np.ndarray:
    """Average `[frames, width]` within held notes. `levels` are the same frames' `band_levels`."""
    frames = np.arange(len(content))
    near = frames[:, None] + np.arange(-_REACH, _REACH + 1)
    is_voiced = voiced.take(near, mode="clip") & (near >= 0) & (near < len(content))
    distance = np.sqrt(np.square(levels.take(near, 0, mode="clip") - levels[:, None]).mean(2))
    alike = np.interp(distance, (_SAME_DB, _OTHER_DB), (1, 0)) * is_voiced
    for side in (alike[:, _REACH:], alike[:, _REACH::-1]):  # nothing counts beyond a change
        np.minimum.accumulate(side, 1, out=side)
    weights = alike * np.hanning(2 * _REACH + 3)[1:-1] * np.interp(alike.sum(1), _HELD_FRAMES, (0, 1))[:, None]
    weights[:, _REACH] = 1
    weights /= weights.sum(1, keepdims=True)
    result, padded = np.empty_like(content), np.pad(content, ((_REACH, _REACH), (0, 0)))
    for start in frames[::_BATCH_FRAMES]:
        own = weights[start:][:_BATCH_FRAMES]
        matrix = np.zeros((len(own), len(own) + 2 * _REACH), np.float32)
        np.put_along_axis(matrix, near[: len(own)] + _REACH, own, 1)
        result[start:][: len(own)] = matrix @ padded[start:][: matrix.shape[1]]
    return result
