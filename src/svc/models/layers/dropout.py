"""Dropout that takes a quarter of the random numbers, which a CPU draws one at a time."""

from __future__ import annotations

import torch
from torch import Tensor, nn

_LEVELS = 1 << 16
_MANY_VALUES = 100_000


class Dropout(nn.Dropout):
    tuned = False  # by `tune_for_cpu`

    def forward(self, input: Tensor) -> Tensor:
        dropped = round(self.p * _LEVELS)
        if not (self.tuned and self.training and 0 < dropped < _LEVELS and input.numel() >= _MANY_VALUES):
            return super().forward(input)
        bits = torch.empty(-(-input.numel() // 4), dtype=torch.int64).random_(-(1 << 63), None).view(torch.int16)
        kept = torch.empty_like(input)
        torch.ge(bits.as_strided(kept.shape, kept.stride()), dropped - _LEVELS // 2, out=kept)
        return input * kept.mul_(_LEVELS / (_LEVELS - dropped))
