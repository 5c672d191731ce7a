"""A convolutional prior, cheap enough to train on a CPU."""

from __future__ import annotations

from torch import Tensor, nn
from torch.nn import functional as F

from svc.config.parts import ConvNeXtPriorConfig
from svc.models.layers.conditioning import CONTROL_CHANNELS, conditioning
from svc.models.layers.convnext import ConvNeXt
from svc.models.layers.dropout import Dropout
from svc.models.types import Controls, Gaussian, Sizes


class ConvNeXtPrior(nn.Module):
    def __init__(self, sizes: Sizes, config: ConvNeXtPriorConfig) -> None:
        super().__init__()
        self.dropout = Dropout(config.dropout)
        conditions = CONTROL_CHANNELS + sizes.speaker
        self.network = ConvNeXt(sizes.content, 2 * sizes.latent, conditions, config.channels, config.layers)
        self.network.start_quiet(0.1)

    def forward(self, content: Tensor, controls: Controls, speaker: Tensor, mask: Tensor) -> Gaussian:
        """`content` is `[batch, width, frames]`."""
        content = self.dropout(F.layer_norm(content.transpose(1, 2), (self.network.input.in_features,))).transpose(1, 2)
        return Gaussian(*self.network(content, conditioning(controls, speaker), mask).float().chunk(2, 1))
