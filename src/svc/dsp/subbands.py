"""Splitting a waveform into critically sampled bands and merging them again (a pseudo-QMF bank)."""

from __future__ import annotations

from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from svc.dsp.precision import full_precision

TAPS = 63  # of the four-band design, and of a learned merge

Design = Literal["matched", "four-band"]

_KAISER_BETA = 9.0
_TAPS_PER_BAND = 16
_CUTOFF_IN_BANDS = 0.566  # the prototype's cutoff at which neighbouring bands' powers add up most evenly


def filter_bank(bands: int, synthesis: bool, design: Design = "matched") -> Tensor:
    """Design the cosine-modulated filters, `[bands, taps]`.

    `four-band` is so-vits-svc-fork's design, which it uses for any number of bands. It reconstructs only 4.
    """
    if design == "four-band" or bands == 4:
        length = TAPS
        cutoff = 0.15
        centre = 30.5  # half a tap off the prototype's; trained weights depend on it
    else:
        length = _TAPS_PER_BAND * bands + 1
        cutoff = _CUTOFF_IN_BANDS / bands
        centre = length // 2
    taps = np.arange(length)
    band = np.arange(bands)[:, None]
    prototype = cutoff * np.sinc(cutoff * (taps - length // 2)) * np.kaiser(length, _KAISER_BETA)
    phase = (-1.0) ** band * np.pi / 4 * (-1 if synthesis else 1)
    carrier = np.cos((2 * band + 1) * np.pi / (2 * bands) * (taps - centre) + phase)
    return torch.from_numpy(2 * prototype * carrier).float()


def split(waveform: Tensor, filters: Tensor) -> Tensor:
    """Split `[batch, samples]` into `[batch, bands, samples / bands]`."""
    bands, taps = filters.shape
    with full_precision():
        return F.conv1d(waveform.unsqueeze(1), filters.unsqueeze(1), stride=bands, padding=taps // 2)


def merge(signals: Tensor, filters: Tensor) -> Tensor:
    """Undo `split`. This equals filtering each band with zeros between its samples, without multiplying the zeros."""
    bands, taps = map(int, filters.shape)  # a traced size is a tensor, which a stride cannot be
    with full_precision():
        merged = F.conv_transpose1d(signals, bands * filters.flip(1).unsqueeze(1), stride=bands)
        return merged[:, 0, taps // 2 : taps // 2 + bands * signals.shape[2]]
