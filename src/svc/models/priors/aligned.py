"""A text prior whose durations come from an aligner, so that a training step has fixed shapes and no search.

It also predicts pitch, voicing and loudness. That lets it drive the source-filter decoder, which a CPU can train.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svc.config.parts import AlignedPriorConfig
from svc.dsp.precision import full_precision
from svc.models.layers.conditioning import CONTROL_CHANNELS, conditioning, controls_from
from svc.models.layers.convnext import ConvNeXt
from svc.models.priors.text import (
    LONGEST_TOKEN_FRAMES,
    AlignedText,
    PredictedText,
    TextPrior,
    Tokens,
    alignment_matrix,
)
from svc.models.types import Controls, Gaussian, Sizes
from svc.utils.torch_compat import as_length

_POSITION_CHANNELS = 5
_TYPICAL_FRAMES = 5.0
_PREDICTOR_LAYERS = 2
_DURATION_SPREAD = 0.1  # of a log duration, at a noise of 1


class AlignedPrior(TextPrior):
    def __init__(self, sizes: Sizes, config: AlignedPriorConfig) -> None:
        super().__init__()
        channels = config.channels
        self.frame_rate = sizes.phase_rate
        self.dropout = nn.Dropout(config.dropout)
        self.symbol_table = nn.Embedding(sizes.content, channels)
        self.encoder = ConvNeXt(channels, channels, sizes.speaker, channels, config.layers, kernel=3)
        self.durations = ConvNeXt(channels, 1, sizes.speaker, channels // 2, _PREDICTOR_LAYERS, kernel=5)
        width = channels + _POSITION_CHANNELS
        self.contours = ConvNeXt(width, CONTROL_CHANNELS, sizes.speaker, channels // 2, _PREDICTOR_LAYERS, kernel=15)
        self.frames = ConvNeXt(width, 2 * sizes.latent, CONTROL_CHANNELS + sizes.speaker, channels, config.frame_layers)
        for network in (self.durations, self.contours, self.frames):
            network.start_quiet(0.1)

    def align(self, text: Tokens, flowed: Tensor, controls: Controls, speaker: Tensor, mask: Tensor) -> AlignedText:
        token_mask = text.mask.unsqueeze(1)
        hidden = self._encode(text.ids, speaker, token_mask)
        # Poisson's likelihood is unbiased in frames, as a distance between logs is not, and allows durations of 0.
        log_frames = self._log_durations(hidden.detach(), speaker, token_mask)
        target = text.durations
        deviance = log_frames.exp() - target + target * (torch.log(target.clamp(min=1)) - log_frames)
        expanded = self._expand(hidden, target, mask.shape[2])
        condition = conditioning(controls, speaker)
        error = self.contours(expanded, speaker, mask).float() - condition[:, :CONTROL_CHANNELS]
        terms = {
            "duration": (deviance * text.mask).sum() / text.mask.sum(),
            "contour": (error.square() * mask).sum() / mask.sum(),
        }
        return AlignedText(Gaussian(*self.frames(expanded, condition, mask).float().chunk(2, 1)), target, terms)

    def predict(self, ids: Tensor, speaker: Tensor, speed: float, noise: Tensor) -> PredictedText:
        mask = torch.ones_like(noise[:, :1])
        hidden = self._encode(ids, speaker, mask)
        log_frames = self._log_durations(hidden, speaker, mask) + _DURATION_SPREAD * noise[:, 0]
        ends = (log_frames.exp() / speed).nan_to_num().clamp(max=LONGEST_TOKEN_FRAMES).cumsum(1).round().clamp(min=1)
        durations = ends - F.pad(ends, (1, 0))[:, :-1]
        frames = as_length(ends[0, -1])
        expanded = self._expand(hidden, durations, frames)
        mask = noise.new_ones(1, 1, frames)
        pitch, voicing, level = self.contours(expanded, speaker, mask).float().unbind(1)
        controls = controls_from(pitch, voicing, level, self.frame_rate)
        prior = Gaussian(*self.frames(expanded, conditioning(controls, speaker), mask).float().chunk(2, 1))
        return PredictedText(prior, durations, controls)

    def _encode(self, ids: Tensor, speaker: Tensor, mask: Tensor) -> Tensor:
        return self.encoder(self.dropout(self.symbol_table(ids)).transpose(1, 2), speaker, mask)

    def _log_durations(self, hidden: Tensor, speaker: Tensor, mask: Tensor) -> Tensor:
        return self.durations(self.dropout(hidden), speaker, mask).float()[:, 0] + math.log(_TYPICAL_FRAMES)

    def _expand(self, hidden: Tensor, durations: Tensor, frames: int) -> Tensor:
        """Repeat each token over its frames, with each frame's position in the token and in the sentence."""
        with full_precision():
            path = alignment_matrix(durations, frames)
            ends = durations.cumsum(1)
            length, end = (torch.stack([durations, ends], 1) @ path).chunk(2, 1)
            time = torch.arange(frames, device=hidden.device, dtype=torch.float32) + 0.5
            total = durations.sum(1).reshape(-1, 1, 1)
            along = (1 - (end - time) / length.clamp(min=1)).clamp(0, 1)
            to_end = torch.exp(-(total - time).clamp(min=0) / (0.5 * self.frame_rate))
            length = torch.log(length.clamp(min=1) / _TYPICAL_FRAMES)
            position = [2 * along - 1, torch.sin(math.pi * along), length, (time / total).clamp(max=1), to_end]
        return torch.cat([self.dropout(hidden) @ path, *(4 * each for each in position)], 1)
