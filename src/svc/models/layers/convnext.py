"""ConvNeXt stacks at the frame rate: nearly all of their work is large matrix products."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any, Callable, Sequence, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F


class _Block(nn.Module):
    def __init__(self, channels: int, kernel: int, speaker: int, causal: bool) -> None:
        super().__init__()
        self.delay = (kernel - 1) * causal
        padding = 0, 0 if causal else kernel // 2
        self.mix_time = nn.Conv2d(channels, channels, (1, kernel), padding=padding, groups=channels)
        self.is_long = kernel > 13  # oneDNN 3.12 can then loop for ever over a bfloat16 kernel of few channels
        self.norm = nn.LayerNorm(channels)
        self.expand = nn.Linear(channels, 2 * channels)
        self.project = nn.Linear(2 * channels, channels)
        self.scale = nn.Parameter(torch.ones(channels))
        self.modulation = nn.Linear(speaker, 2 * channels, bias=False) if speaker else None
        if self.modulation is not None:
            nn.init.zeros_(self.modulation.weight)

    def forward(self, x: Tensor, gain: Tensor | None, shift: Tensor | None, mask: Tensor) -> Tensor:
        masked = F.pad(x * mask, (0, 0, self.delay, 0)) if self.delay else x * mask
        image = masked.unsqueeze(1).permute(0, 3, 1, 2)  # channels-last, with no copy
        with torch.autocast("cpu", enabled=False) if self.is_long else nullcontext():
            y = self.mix_time(image.to(self.mix_time.weight) if self.is_long else image).permute(0, 2, 3, 1).squeeze(1)
        y = self.norm(y)
        if gain is not None:
            y = y * gain + shift
        return self._added(x, y)

    def continued(self, x: Tensor, around: Tensor, speaker: Tensor | None = None) -> Tensor:
        """Do as `forward` for a few `[frames, channels]`. `around` also has the others that the kernel reads."""
        kernel = self.mix_time.weight.flatten(1).T
        places = np.arange(len(x))[:, None] + np.arange(len(kernel))
        taps = around[None] if len(x) == 1 else F.embedding(torch.from_numpy(places).to(x.device), around)
        y = self.norm((taps * kernel).sum(1) + cast(Tensor, self.mix_time.bias))
        if self.modulation is not None:
            both = self.modulation(speaker)
            y = y * (1 + both[:, : x.shape[1]]) + both[:, x.shape[1] :]
        return self._added(x, y)

    def _added(self, x: Tensor, y: Tensor) -> Tensor:
        return x + self.scale * self.project(F.gelu(self.expand(y)))


class ConvNeXt(nn.Module):
    """Maps `[batch, inputs, frames]` to `[batch, outputs, frames]`; masked frames affect no others.

    The last `modulating` of the conditions are the same in every frame, and also scale and shift each layer.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        conditions: int,
        channels: int,
        layers: int,
        kernel: int = 7,
        modulating: int = 0,
        causal: bool = False,
    ) -> None:
        super().__init__()
        self.modulating = modulating
        self.reach = layers * (kernel // 2)  # frames on each side
        self.input = nn.Linear(inputs, channels)
        self.condition = nn.Linear(conditions, channels) if conditions else None
        self.blocks = nn.ModuleList(_Block(channels, kernel, modulating, causal) for _ in range(layers))
        self.norm = nn.LayerNorm(channels)
        self.output = nn.Linear(channels, outputs)

    def start_quiet(self, factor: float) -> None:
        """Scale the initial output by `factor`, so that training starts from what the caller adds it to."""
        with torch.no_grad():
            self.output.weight.mul_(factor)
            self.output.bias.zero_()

    def forward(self, x: Tensor, condition: Tensor | None, mask: Tensor) -> Tensor:
        """`condition` is `[batch, conditions, frames or 1]` and `mask` is `[batch, 1, frames]`."""
        mask = mask.transpose(1, 2)
        x = self.input(x.transpose(1, 2))
        gains: Sequence[Tensor | None] = [None] * len(self.blocks)
        shifts = gains
        if self.condition is not None and condition is not None:
            x = x + self.condition(condition.transpose(1, 2))
            if self.modulating:
                gains, shifts = self._modulations(condition[:, -self.modulating :, :1].transpose(1, 2))
        reduced_mask = mask.to(x.dtype)
        for block, gain, shift in zip(self.blocks, gains, shifts):
            x = block(x, gain, shift, reduced_mask)
        return (self.output(self.norm(x)) * mask).transpose(1, 2)

    def continued(
        self, x: Tensor, condition: Tensor, speaker: Tensor, around: Callable[[Tensor, int], Tensor]
    ) -> Tensor:
        """Do as `forward` for a stream's `[frames, inputs]`. `around` adds so many frames on each side of a layer's."""
        x = self.input(x) + cast(nn.Linear, self.condition)(condition)
        blocks: Any = self.blocks
        for block in blocks:
            x = block.continued(x, around(x, self.reach // len(blocks)), speaker)
        return self.output(self.norm(x))

    def _modulations(self, speaker: Tensor) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
        """Compute every block's gain and shift with one product."""
        blocks: Any = self.blocks
        both = F.linear(speaker, torch.cat([block.modulation.weight for block in blocks]))
        gains, shifts = both.reshape(both.shape[0], len(blocks), -1).chunk(2, 2)
        return (1 + gains).chunk(len(blocks), 1), shifts.chunk(len(blocks), 1)
