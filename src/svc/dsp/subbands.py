"""Splitting a waveform into critically sampled bands and merging them again (a pseudo-QMF bank)."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from svc.dsp.exact import full_precision

TAPS = 63

_CUTOFF, _KAISER_BETA = 0.15, 9.0
_CENTRE = 30.5  # half a tap off the prototype's; trained weights depend on it


def filter_bank(bands: int, synthesis: bool) -> Tensor:
    """`[bands, TAPS]`"""
    taps, band = np.arange(TAPS), np.arange(bands)[:, None]
    prototype = _CUTOFF * np.sinc(_CUTOFF * (taps - TAPS // 2)) * np.kaiser(TAPS, _KAISER_BETA)
    turn = (-1.0) ** band * np.pi / 4 * (-1 if synthesis else 1)
    return torch.from_numpy(
        2 * prototype * np.cos((2 * band + 1) * np.pi / (2 * bands) * (taps - _CENTRE) + turn)
    ).float()


def split(waveform: Tensor, filters: Tensor) -> Tensor:
    """`[batch, samples]` to `[batch, bands, samples / bands]`."""
    with full_precision():
        return F.conv1d(waveform.unsqueeze(1), filters.unsqueeze(1), stride=len(filters), padding=TAPS // 2)


def merge(signals: Tensor, filters: Tensor) -> Tensor:
    """The reverse: equal to filtering each band with zeros between its samples, without multiplying the zeros."""
    bands, length = int(signals.shape[1]), signals.shape[2]  # a traced size is a tensor, which a stride cannot be
    with full_precision():
        merged = F.conv_transpose1d(signals, bands * filters.flip(1).unsqueeze(1), stride=bands)
        return merged[:, 0, TAPS // 2 : TAPS // 2 + bands * length]
