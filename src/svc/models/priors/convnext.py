"""A convolutional prior, cheap enough to train on a CPU."""

from __future__ import annotations

from torch import Tensor, nn
from torch.nn import functional as F

from svc.models.layers.conditioning import CONTROL_CHANNELS, conditioning
from svc.models.layers.convnext import ConvNeXt
from svc.models.layers.cpu import Dropout
from svc.models.types import Controls, Gaussian


class ConvNeXtPrior(nn.Module):
    def __init__(
        self,
        content_width: int,
        latent: int,
        speaker_channels: int,
        channels: int,
        layers: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.network = ConvNeXt(content_width, 2 * latent, CONTROL_CHANNELS + speaker_channels, channels, layers)
        self.network.start_quiet(0.1)

    def forward(self, content: Tensor, controls: Controls, speaker: Tensor, mask: Tensor) -> Gaussian:
        """`content` is `[batch, width, frames]`."""
        content = self.dropout(F.layer_norm(content.transpose(1, 2), (self.network.input.in_features,))).transpose(1, 2)
        return Gaussian(*self.network(content, conditioning(controls, speaker), mask).float().chunk(2, 1))
