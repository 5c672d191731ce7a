"""The reverb of a made-up room."""

from __future__ import annotations

from typing import Iterable, Iterator

import numpy as np
import torch

from svc.dsp.chunks import BLOCK_SAMPLES

_DELAY_SECONDS = 0.02
_BAND_HZ = np.array([0, 80, 250, 2000, 6000, 16000])
_BAND_LEVELS = np.array([0, 0.3, 1, 1, 0.8, 0.3])
_DAMPED_HZ = 4000  # higher sounds die away in half the time


def reverb_of(blocks: Iterable[np.ndarray], rate: int, decay_seconds: float) -> Iterator[np.ndarray]:
    """Give a stereo reverb that is as loud as the voice. Blocks are `[samples, 1 or 2]`, of at most `BLOCK_SAMPLES`."""
    response = _tail(rate, decay_seconds)
    size = BLOCK_SAMPLES * (2 + response.shape[1] // BLOCK_SAMPLES)
    spectrum = torch.fft.rfft(torch.from_numpy(response).float(), size)
    ringing = torch.zeros(2, size)
    for block in blocks:
        if block.any():
            ringing += torch.fft.irfft(torch.fft.rfft(torch.from_numpy(block).T, size) * spectrum)
        yield ringing[:, : len(block)].T.numpy().copy()
        ringing = torch.nn.functional.pad(ringing[:, len(block) :], (0, len(block)))


def _tail(rate: int, decay_seconds: float) -> np.ndarray:
    """Decaying noise, `[2, samples]`, that passes the middle of a voice's range at a gain of 1 on average."""
    time = np.arange(round(decay_seconds * rate)) / rate
    hz = np.fft.rfftfreq(len(time), 1 / rate)
    noise = np.fft.rfft(np.random.default_rng(0).standard_normal((2, len(time)))) * np.interp(
        hz, _BAND_HZ, _BAND_LEVELS
    )
    fall = 1e-3 ** (time / decay_seconds)
    low, high = (np.fft.irfft(noise * band, len(time)) for band in (hz < _DAMPED_HZ, hz >= _DAMPED_HZ))
    tail = (low * fall + high * fall**2) / np.linalg.norm(fall)
    return np.pad(tail, ((0, 0), (round(_DELAY_SECONDS * rate), 0)))
