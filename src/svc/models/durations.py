"""VITS's stochastic duration predictor: a flow between noise and the log durations of tokens.

Durations are whole numbers and a flow needs real ones, with a second channel to couple to. In training a small
posterior supplies both the fraction and that channel.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svc.dsp.exact import full_precision
from svc.models.layers.attention import ChannelNorm
from svc.models.layers.spline import BINS, PARAMETERS, spline

_KERNEL, _LAYERS, _DROPOUT = 3, 3, 0.5


class _Layer(nn.Module):
    def __init__(self, channels: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.mix_time = nn.Conv1d(channels, channels, _KERNEL, padding=dilation, dilation=dilation, groups=channels)
        self.mix_channels = nn.Conv1d(channels, channels, 1)
        self.time_norm, self.channel_norm = ChannelNorm(channels), ChannelNorm(channels)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        y = F.gelu(self.time_norm(self.mix_time(x * mask)))
        return x + self.dropout(F.gelu(self.channel_norm(self.mix_channels(y))))


class _Stack(nn.Module):
    """Dilated separable convolutions from `[batch, inputs, tokens]` to `[batch, outputs, tokens]`."""

    def __init__(self, inputs: int, channels: int, outputs: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.input = nn.Conv1d(inputs, channels, 1)
        self.layers = nn.ModuleList(_Layer(channels, _KERNEL**number, dropout) for number in range(_LAYERS))
        self.output = nn.Conv1d(channels, outputs, 1)

    def forward(self, x: Tensor, condition: Tensor | float, mask: Tensor) -> Tensor:
        x = self.input(x) + condition
        for layer in self.layers:
            x = layer(x, mask)
        return self.output(x) * mask


class _SplineFlow(nn.Module):
    """On `[batch, 2, tokens]`: a shift and a scale, and then couplings that bend each channel in turn."""

    def __init__(self, channels: int, couplings: int) -> None:
        super().__init__()
        self.shift, self.log_scale = nn.Parameter(torch.zeros(2, 1)), nn.Parameter(torch.zeros(2, 1))
        self.couplings = nn.ModuleList(_Stack(1, channels, PARAMETERS) for _ in range(couplings))
        for name, parameter in self.couplings.named_parameters():
            if ".output." in name:
                nn.init.zeros_(parameter)
        self.damping = channels**-0.5

    def _bend(self, coupling: nn.Module, x: Tensor, condition: Tensor, mask: Tensor, inverse: bool) -> list[Tensor]:
        kept, moved = x.chunk(2, 1)
        raw = coupling(kept, condition, mask).float().transpose(1, 2).unsqueeze(1)
        with full_precision():
            parameters = torch.cat([raw[..., : 2 * BINS] * self.damping, raw[..., 2 * BINS :]], 3)
            moved, log_slope = spline(moved, parameters, inverse)
        return [torch.cat([kept, moved], 1) * mask, (log_slope * mask).sum()]

    def forward(self, x: Tensor, condition: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The result, and the log determinant summed over the batch."""
        x, log_determinant = (self.shift + self.log_scale.exp() * x) * mask, (self.log_scale * mask).sum()
        for coupling in self.couplings:
            x, change = self._bend(coupling, x.flip(1), condition, mask, inverse=False)
            log_determinant = log_determinant + change
        return x.flip(1), log_determinant

    def inverse(self, x: Tensor, condition: Tensor, mask: Tensor) -> Tensor:
        for coupling in reversed(self.couplings):
            x, _ = self._bend(coupling, x.flip(1), condition, mask, inverse=True)
        return (x.flip(1) - self.shift) * torch.exp(-self.log_scale) * mask


class DurationPosterior(nn.Module):
    """Used in training only."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.context, self.flow = _Stack(1, channels, channels), _SplineFlow(channels, 3)

    def forward(self, durations: Tensor, condition: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """A draw of `[batch, 2, tokens]`, log durations and the second channel, and its summed log density."""
        noise = torch.randn(len(mask), 2, mask.shape[2], device=mask.device) * mask
        durations = durations.clamp(min=1)
        drawn, log_determinant = self.flow(noise, condition + self.context(durations.log(), 0.0, mask), mask)
        logit, second = drawn.chunk(2, 1)
        log_durations = torch.log((durations - 1 + torch.sigmoid(-logit)).clamp(min=1e-5)) * mask
        squashing = (F.logsigmoid(logit) + F.logsigmoid(-logit) - log_durations) * mask
        return torch.cat([log_durations, second], 1), -0.5 * noise.square().sum() - log_determinant - squashing.sum()


class StochasticDurations(nn.Module):
    """`hidden` is the text encoder's `[batch, channels, tokens]`, and `mask` is `[batch, 1, tokens]`."""

    def __init__(self, inputs: int, speaker_channels: int, channels: int, couplings: int) -> None:
        super().__init__()
        self.speaker = nn.Conv1d(speaker_channels, channels, 1)
        self.context, self.flow = _Stack(inputs, channels, channels, _DROPOUT), _SplineFlow(channels, couplings)

    def loss(self, posterior: nn.Module, durations: Tensor, hidden: Tensor, speaker: Tensor, mask: Tensor) -> Tensor:
        """An upper bound, in nats per token, on the surprise of `durations`, `[batch, tokens]`."""
        condition = self.context(hidden.detach(), self.speaker(speaker.detach()), mask)
        drawn, log_density = posterior(durations.float().unsqueeze(1), condition, mask)
        noise, log_determinant = self.flow(drawn, condition, mask)
        return (0.5 * noise.square().sum() - log_determinant + log_density) / mask.sum()

    def forward(self, hidden: Tensor, speaker: Tensor, mask: Tensor, noise: Tensor) -> Tensor:
        """Durations in frames, not yet rounded, `[batch, tokens]`, from scaled `noise`, `[batch, 2, tokens]`."""
        condition = self.context(hidden, self.speaker(speaker), mask)
        return self.flow.inverse(noise, condition, mask)[:, 0].exp() * mask[:, 0]
