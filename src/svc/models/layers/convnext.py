"""ConvNeXt stacks at the frame rate: nearly all of their work is large matrix products."""

from __future__ import annotations

from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class _Block(nn.Module):
    def __init__(self, channels: int, kernel: int, scale: float) -> None:
        super().__init__()
        self.mix_time = nn.Conv2d(channels, channels, (1, kernel), padding=(0, kernel // 2), groups=channels)
        self.is_long = kernel > 13  # oneDNN 3.12 can then loop for ever over a bfloat16 kernel of few channels
        self.norm = nn.LayerNorm(channels)
        self.expand = nn.Linear(channels, 2 * channels)
        self.project = nn.Linear(2 * channels, channels)
        self.scale = nn.Parameter(torch.full((channels,), scale))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        image = (x * mask).unsqueeze(1).permute(0, 3, 1, 2)  # channels-last, with no copy
        with torch.autocast("cpu", enabled=False) if self.is_long else nullcontext():
            y = self.mix_time(image).permute(0, 2, 3, 1).squeeze(1)
        return x + self.scale * self.project(F.gelu(self.expand(self.norm(y))))


class ConvNeXt(nn.Module):
    """Maps `[batch, inputs, frames]` to `[batch, outputs, frames]`; masked frames affect no others."""

    def __init__(self, inputs: int, outputs: int, conditions: int, channels: int, layers: int, kernel: int = 7) -> None:
        super().__init__()
        self.input = nn.Linear(inputs, channels)
        self.condition = nn.Linear(conditions, channels)
        self.blocks = nn.ModuleList(_Block(channels, kernel, 1.0) for _ in range(layers))
        self.norm = nn.LayerNorm(channels)
        self.output = nn.Linear(channels, outputs)

    def start_quiet(self, factor: float) -> None:
        """Scale the initial output by `factor`, so that training starts from what the caller adds it to."""
        with torch.no_grad():
            self.output.weight.mul_(factor)
            self.output.bias.zero_()

    def forward(self, x: Tensor, condition: Tensor, mask: Tensor) -> Tensor:
        """`condition` is `[batch, conditions, frames or 1]` and `mask` is `[batch, 1, frames]`."""
        mask = mask.transpose(1, 2)
        x = self.input(x.transpose(1, 2)) + self.condition(condition.transpose(1, 2))
        for block in self.blocks:
            x = block(x, mask)
        return (self.output(self.norm(x)) * mask).transpose(1, 2)
