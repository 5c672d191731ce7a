"""VITS's stochastic duration predictor: a flow between noise and the log durations of tokens.

Durations are whole numbers and a flow needs real ones, with a second channel to couple to. In training a small
posterior supplies both the fraction and that channel.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svc.dsp.precision import full_precision
from svc.models.layers.attention import ChannelNorm

BINS = 10
PARAMETERS = 3 * BINS - 1  # widths, heights, and the slopes at the inner knots

_BOUND = 5.0  # beyond it the spline is the identity
_LEAST = 1e-3  # of a bin's share of the range, and of a slope


_KERNEL = 3
_LAYERS = 3
_DROPOUT = 0.5


def _knots(logits: Tensor) -> Tensor:
    shares = _LEAST + (1 - _LEAST * BINS) * logits.softmax(-1)
    return 2 * _BOUND * F.pad(F.pad(shares[..., :-1].cumsum(-1), (1, 0)), (0, 1), value=1.0) - _BOUND


def spline(value: Tensor, parameters: Tensor, inverse: bool = False) -> tuple[Tensor, Tensor]:
    """Map each value by its own monotonic rational-quadratic spline. Returns the result and the log of its slope.

    `parameters` is `[..., PARAMETERS]`. See Durkan, Bekasov, Murray and Papamakarios, 2019: "Neural spline flows".
    """
    across, up = _knots(parameters[..., :BINS]), _knots(parameters[..., BINS : 2 * BINS])
    slopes = F.pad(_LEAST + F.softplus(parameters[..., 2 * BINS :]), (1, 1), value=1.0)
    inside = value.abs() <= _BOUND
    clamped = value.clamp(-_BOUND, _BOUND)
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
    """A flow on `[batch, 2, tokens]`: a shift and a scale, then spline couplings on each channel in turn."""

    def __init__(self, channels: int, couplings: int) -> None:
        super().__init__()
        self.shift, self.log_scale = nn.Parameter(torch.zeros(2, 1)), nn.Parameter(torch.zeros(2, 1))
        self.couplings = nn.ModuleList(_Stack(1, channels, PARAMETERS) for _ in range(couplings))
        for name, parameter in self.couplings.named_parameters():
            if ".output." in name:
                nn.init.zeros_(parameter)
        self.damping = channels**-0.5

    def _couple(self, layer: nn.Module, x: Tensor, condition: Tensor, mask: Tensor, inverse: bool) -> list[Tensor]:
        kept, moved = x.chunk(2, 1)
        raw = layer(kept, condition, mask).float().transpose(1, 2).unsqueeze(1)
        with full_precision():
            parameters = torch.cat([raw[..., : 2 * BINS] * self.damping, raw[..., 2 * BINS :]], 3)
            moved, log_slope = spline(moved, parameters, inverse)
        return [torch.cat([kept, moved], 1) * mask, (log_slope * mask).sum()]

    def forward(self, x: Tensor, condition: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The result, and the log determinant summed over the batch."""
        x = (self.shift + self.log_scale.exp() * x) * mask
        log_determinant = (self.log_scale * mask).sum()
        for coupling in self.couplings:
            x, change = self._couple(coupling, x.flip(1), condition, mask, inverse=False)
            log_determinant = log_determinant + change
        return x.flip(1), log_determinant

    def inverse(self, x: Tensor, condition: Tensor, mask: Tensor) -> Tensor:
        for coupling in reversed(self.couplings):
            x, _ = self._couple(coupling, x.flip(1), condition, mask, inverse=True)
        return (x.flip(1) - self.shift) * torch.exp(-self.log_scale) * mask


class DurationPosterior(nn.Module):
    """Turns whole durations into the two real channels that the flow takes. Used in training only."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.context = _Stack(1, channels, channels)
        self.flow = _SplineFlow(channels, 3)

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
    """Predicts durations from the text encoder's `[batch, channels, tokens]`. `mask` is `[batch, 1, tokens]`."""

    def __init__(self, inputs: int, speaker_channels: int, channels: int, couplings: int) -> None:
        super().__init__()
        self.speaker = nn.Conv1d(speaker_channels, channels, 1)
        self.context = _Stack(inputs, channels, channels, _DROPOUT)
        self.flow = _SplineFlow(channels, couplings)

    def loss(self, posterior: nn.Module, durations: Tensor, hidden: Tensor, speaker: Tensor, mask: Tensor) -> Tensor:
        """An upper bound, in nats per token, on the negative log likelihood of `durations`, `[batch, tokens]`."""
        condition = self.context(hidden.detach(), self.speaker(speaker.detach()), mask)
        drawn, log_density = posterior(durations.float().unsqueeze(1), condition, mask)
        noise, log_determinant = self.flow(drawn, condition, mask)
        return (0.5 * noise.square().sum() - log_determinant + log_density) / mask.sum()

    def forward(self, hidden: Tensor, speaker: Tensor, mask: Tensor, noise: Tensor) -> Tensor:
        """Durations in frames, not yet rounded, `[batch, tokens]`, from scaled `noise`, `[batch, 2, tokens]`."""
        condition = self.context(hidden, self.speaker(speaker), mask)
        return self.flow.inverse(noise, condition, mask)[:, 0].exp() * mask[:, 0]
