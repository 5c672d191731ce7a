"""Predicts, from the past alone, what a base model's content layers will make of the newest audio.

Those layers and Whisper both listen far ahead, which a live stream cannot wait for. recipes/live trains it.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from svc.models.layers.convnext import ConvNeXt

WHISPER_LAYERS = 0, 2  # of `CausalWhisper`; a linear probe finds less in later ones
ROW_RATE = 100  # predictions for each second of audio
PAST_ROWS, FUTURE_ROWS = 12, 4  # that each frame predicts, around its own end
_CHANNELS, _KERNEL = 256, 5


class CausalEncoder(nn.Module):
    def __init__(self, features: int, width: int, layers: int) -> None:
        super().__init__()
        self.width = width
        self.network = ConvNeXt(features, (PAST_ROWS + FUTURE_ROWS) * width, 0, _CHANNELS, layers, _KERNEL, causal=True)

    def forward(self, features: Tensor) -> Tensor:
        """Turn `[batch, frames, features]` into `[batch, frames, rows, width]`."""
        x = features.transpose(1, 2)
        return self.network(x, None, torch.ones_like(x[:, :1])).transpose(1, 2).unflatten(2, (-1, self.width))

    def no_past(self) -> Tensor:
        """What each layer has read before a stream begins, `[layers, frames, channels]`."""
        return torch.zeros(len(self.network.blocks), _KERNEL - 1, _CHANNELS)

    def continued(self, features: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        """Turn a stream's next frame, `[1, features]`, into `[rows, width]`. Also returns the next frame's `past`."""
        network, read = self.network, []
        x = network.input(features)
        blocks: Any = network.blocks
        for number, block in enumerate(blocks):
            read.append(torch.cat([past[number], x]))
            x = block.continued(x, read[-1])
        return network.output(network.norm(x)).reshape(-1, self.width), torch.stack(read)[:, 1:]
