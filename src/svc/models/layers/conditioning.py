"""Pitch, voicing, loudness and speaker as input channels."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from svc.dsp.level import SILENT_RMS, WORKING_RMS
from svc.models.types import Controls
from svc.utils.torch_compat import is_exporting

CONTROL_CHANNELS = 3  # without the expression


def log_level(rms: Tensor) -> Tensor:
    """Natural log of the loudness, 0 at the working level."""
    return torch.log(rms.clamp(min=SILENT_RMS)) - math.log(WORKING_RMS)


def scaled_level(rms: Tensor) -> Tensor:
    return log_level(rms) / 2 + 0.5


def scaled_pitch(f0_hz: Tensor) -> Tensor:
    """Pitch as a network input: half octaves from 220 Hz."""
    return 2 * torch.log2(f0_hz.clamp(min=1) / 220)


def controls_from(pitch: Tensor, voicing: Tensor, level: Tensor, frame_rate: float) -> Controls:
    """Invert `conditioning`, for a sentence's predicted curves. Each is `[batch, frames]`."""
    f0_hz = (220 * 2 ** (pitch / 2)).clamp(40, 1500)
    advance = _fraction(f0_hz / frame_rate)
    if is_exporting():  # torch sums in float64 of its own accord, but onnxruntime does not
        advance = advance.double()
    rms = (WORKING_RMS * torch.exp(2 * level - 1)).clamp(max=1)
    return Controls.plain(f0_hz, _fraction(advance.cumsum(1) - advance).float(), f0_hz, (voicing > 0).float(), rms)


def _fraction(x: Tensor) -> Tensor:
    return x - x.floor()


def conditioning(controls: Controls, speaker: Tensor, count: int = CONTROL_CHANNELS) -> Tensor:
    """Stack `count` controls on `speaker`, `[batch, channels, 1]`, as `[batch, count + channels, frames]`."""
    curves = [
        scaled_pitch(controls.register_hz),
        2 * controls.voiced - 1,
        scaled_level(controls.rms),
        controls.effort,
        controls.breathiness,
    ][:count]
    frames = controls.rms.shape[1]
    return torch.cat([torch.stack(curves, 2), speaker.transpose(1, 2).expand(-1, frames, -1)], 2).transpose(1, 2)
