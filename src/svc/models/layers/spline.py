"""Monotonic rational-quadratic splines (Durkan, Bekasov, Murray and Papamakarios, 2019: "Neural spline flows")."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional as F

BINS = 10
PARAMETERS = 3 * BINS - 1  # widths, heights, and the slopes at the inner knots

_BOUND = 5.0  # beyond it the spline is the identity
_LEAST = 1e-3  # of a bin's share of the range, and of a slope


def _knots(logits: Tensor) -> Tensor:
    shares = _LEAST + (1 - _LEAST * BINS) * logits.softmax(-1)
    return 2 * _BOUND * F.pad(F.pad(shares[..., :-1].cumsum(-1), (1, 0)), (0, 1), value=1.0) - _BOUND


def spline(value: Tensor, parameters: Tensor, inverse: bool = False) -> tuple[Tensor, Tensor]:
    """Maps each of `value` by its own `[..., PARAMETERS]`. Also returns the log of that map's slope."""
    across, up = _knots(parameters[..., :BINS]), _knots(parameters[..., BINS : 2 * BINS])
    slopes = F.pad(_LEAST + F.softplus(parameters[..., 2 * BINS :]), (1, 1), value=1.0)
    inside, clamped = value.abs() <= _BOUND, value.clamp(-_BOUND, _BOUND)
    number = (clamped.unsqueeze(-1) >= (up if inverse else across)[..., 1:-1]).sum(-1, keepdim=True)
    ends = torch.cat([number, number + 1], -1)
    (left, right), (low, high), (first, last) = (table.gather(-1, ends).unbind(-1) for table in (across, up, slopes))
    width, height = right - left, high - low
    slope = height / width
    bend = first + last - 2 * slope
    if inverse:
        rise = clamped - low
        a, b, c = height * (slope - first) + rise * bend, height * first - rise * bend, slope * rise
        along = 2 * c / (b + (b * b + 4 * a * c).clamp(min=0).sqrt())
    else:
        along = (clamped - left) / width
    middle = along * (1 - along)
    divisor = slope + bend * middle
    result = left + along * width if inverse else low + height * (slope * along * along + first * middle) / divisor
    steepness = slope * slope * (last * along * along + 2 * slope * middle + first * (1 - along) ** 2) / divisor**2
    return torch.where(inside, result, value), steepness.log() * inside * (-1 if inverse else 1)
