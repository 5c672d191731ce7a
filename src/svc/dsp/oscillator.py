"""Periodic signals that follow a pitch curve."""

from __future__ import annotations

import math

import torch
from torch import Tensor


def sample_phase(f0_hz: Tensor, phase: Tensor, sample_rate: int, hop: int) -> Tensor:
    """The phase of every sample, in cycles from -0.5 to 0.5, as `[batch, frames, hop]`.

    Within a frame the pitch follows the curve's slope while its mean stays `f0_hz`, so each frame ends
    at the `phase` where the next begins and nothing is summed over samples.
    """
    padded = torch.cat([f0_hz[:, :1], f0_hz, f0_hz[:, -1:]], 1)
    slope = (padded[:, 2:] - padded[:, :-2]).unsqueeze(2) / 2
    time = torch.arange(hop, device=f0_hz.device, dtype=torch.float32) / hop
    cycles = phase.unsqueeze(2) + (f0_hz.unsqueeze(2) + slope * ((time - 1) / 2)) * (time * (hop / sample_rate))
    return cycles - torch.round(cycles)


def pulse_train(f0_hz: Tensor, cycles: Tensor, sample_rate: int) -> Tensor:
    """Equal harmonics up to the Nyquist frequency, with unit power, `[batch, samples]`, at each `sample_phase`."""
    half_angle = math.pi * cycles
    half_angle = torch.where(half_angle.abs() < 1e-6, torch.full_like(half_angle, 1e-6), half_angle)
    harmonics = torch.floor(0.49 * sample_rate / f0_hz).unsqueeze(2)
    # The closed form of 2 * (cos(x) + cos(2x) + ...), which costs the same for 400 harmonics as for one.
    pulses = torch.sin((2 * harmonics + 1) * half_angle) / torch.sin(half_angle) - 1
    return (pulses * torch.sqrt(f0_hz / sample_rate).unsqueeze(2)).flatten(1)
