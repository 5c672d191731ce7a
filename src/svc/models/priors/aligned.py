"""A text prior whose durations come from an aligner, so that a training step has fixed shapes and no search.

It also predicts pitch, voicing and loudness. That lets it drive the source-filter decoder, which a CPU can train.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svc.dsp.exact import full_precision
from svc.models.alignment import alignment_matrix
from svc.models.layers.conditioning import CONTROL_CHANNELS, conditioning, controls_from
from svc.models.layers.convnext import ConvNeXt
from svc.models.priors.text import LONGEST_TOKEN_FRAMES, Expectation, Reading, Script, TextPrior, as_length
from svc.models.types import Controls, Gaussian

_PLACE_CHANNELS = 5
_TYPICAL_FRAMES = 5.0
_PREDICTOR_LAYERS = 2
_DURATION_SPREAD = 0.1  # of a log duration, at a noise of 1


class AlignedPrior(TextPrior):
    def __init__(
        self,
        symbols: int,
        latent: int,
        speaker_channels: int,
        frame_rate: float,
        channels: int,
        layers: int,
        frame_layers: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.frame_rate, self.dropout = frame_rate, nn.Dropout(dropout)
        self.symbol_table = nn.Embedding(symbols, channels)
        self.encoder = ConvNeXt(channels, channels, speaker_channels, channels, layers, kernel=3)
        self.durations = ConvNeXt(channels, 1, speaker_channels, channels // 2, _PREDICTOR_LAYERS, kernel=5)
        placed = channels + _PLACE_CHANNELS
        self.contours = ConvNeXt(
            placed, CONTROL_CHANNELS, speaker_channels, channels // 2, _PREDICTOR_LAYERS, kernel=15
        )
        self.frames = ConvNeXt(placed, 2 * latent, CONTROL_CHANNELS + speaker_channels, channels, frame_layers)
        for network in (self.durations, self.contours, self.frames):
            network.start_quiet(0.1)

    def expect(self, script: Script, flowed: Tensor, controls: Controls, speaker: Tensor, mask: Tensor) -> Expectation:
        token_mask = script.mask.unsqueeze(1)
        hidden = self._encode(script.ids, speaker, token_mask)
        # Poisson's likelihood is unbiased in frames, as a distance between logs is not, and allows durations of 0.
        log_frames = self._log_durations(hidden.detach(), speaker, token_mask)
        wanted = script.durations
        surprise = log_frames.exp() - wanted + wanted * (torch.log(wanted.clamp(min=1)) - log_frames)
        placed = self._over_frames(hidden, wanted, mask.shape[2])
        condition = conditioning(controls, speaker)
        error = self.contours(placed, speaker, mask).float() - condition[:, :CONTROL_CHANNELS]
        terms = {
            "duration": (surprise * script.mask).sum() / script.mask.sum(),
            "contour": (error.square() * mask).sum() / mask.sum(),
        }
        return Expectation(Gaussian(*self.frames(placed, condition, mask).float().chunk(2, 1)), wanted, terms)

    def read(self, ids: Tensor, speaker: Tensor, speed: float, noise: Tensor) -> Reading:
        mask = torch.ones_like(noise[:, :1])
        hidden = self._encode(ids, speaker, mask)
        log_frames = self._log_durations(hidden, speaker, mask) + _DURATION_SPREAD * noise[:, 0]
        ends = (log_frames.exp() / speed).nan_to_num().clamp(max=LONGEST_TOKEN_FRAMES).cumsum(1).round().clamp(min=1)
        durations, frames = ends - F.pad(ends, (1, 0))[:, :-1], as_length(ends[0, -1])
        placed, mask = self._over_frames(hidden, durations, frames), noise.new_ones(1, 1, frames)
        height, voicing, level = self.contours(placed, speaker, mask).float().unbind(1)
        controls = controls_from(height, voicing, level, self.frame_rate)
        prior = Gaussian(*self.frames(placed, conditioning(controls, speaker), mask).float().chunk(2, 1))
        return Reading(prior, durations, controls)

    def _encode(self, ids: Tensor, speaker: Tensor, mask: Tensor) -> Tensor:
        return self.encoder(self.dropout(self.symbol_table(ids)).transpose(1, 2), speaker, mask)

    def _log_durations(self, hidden: Tensor, speaker: Tensor, mask: Tensor) -> Tensor:
        return self.durations(self.dropout(hidden), speaker, mask).float()[:, 0] + math.log(_TYPICAL_FRAMES)

    def _over_frames(self, hidden: Tensor, durations: Tensor, frames: int) -> Tensor:
        """Each frame's token, with its place in that token and in the sentence."""
        with full_precision():
            path, ends = alignment_matrix(durations, frames), durations.cumsum(1)
            length, end = (torch.stack([durations, ends], 1) @ path).chunk(2, 1)
            time = torch.arange(frames, device=hidden.device, dtype=torch.float32) + 0.5
            total = durations.sum(1).reshape(-1, 1, 1)
            along = (1 - (end - time) / length.clamp(min=1)).clamp(0, 1)
            to_end = torch.exp(-(total - time).clamp(min=0) / (0.5 * self.frame_rate))
            length = torch.log(length.clamp(min=1) / _TYPICAL_FRAMES)
            place = [2 * along - 1, torch.sin(math.pi * along), length, (time / total).clamp(max=1), to_end]
        return torch.cat([self.dropout(hidden) @ path, *(4 * each for each in place)], 1)
