"""A convolutional prior, cheap enough to train on a CPU."""

from __future__ import annotations

from torch import Tensor, nn
from torch.nn import functional as F

from svc.config.parts import ConvNeXtPriorConfig
from svc.models.layers.conditioning import conditioning
from svc.models.layers.convnext import ConvNeXt
from svc.models.layers.dropout import Dropout
from svc.models.types import Controls, Gaussian, Sizes


class ConvNeXtPrior(nn.Module):
    """Its content layers know neither the speaker nor the pitch, so what they learn from many voices holds for any."""

    def __init__(self, sizes: Sizes, config: ConvNeXtPriorConfig) -> None:
        super().__init__()
        self.width, self.controls = sizes.content, sizes.controls
        self.dropout = Dropout(config.dropout)
        self.content = None
        if config.content_layers:
            self.content = ConvNeXt(sizes.content, config.content_channels, 0, config.channels, config.content_layers)
        self.network = ConvNeXt(
            config.content_channels if config.content_layers else sizes.content,
            2 * sizes.latent,
            sizes.controls + sizes.speaker,
            config.channels,
            config.layers,
            modulating=sizes.speaker * config.modulated,
        )
        self.network.start_quiet(0.1)

    def bottleneck(self, content: Tensor, mask: Tensor) -> Tensor:
        """Run the content layers on `[batch, width, frames]`."""
        content = self.dropout(F.layer_norm(content.transpose(1, 2), (self.width,))).transpose(1, 2)
        return content if self.content is None else self.content(content, None, mask)

    def from_bottleneck(self, bottleneck: Tensor, controls: Controls, speaker: Tensor, mask: Tensor) -> Gaussian:
        condition = conditioning(controls, speaker, self.controls)
        return Gaussian(*self.network(bottleneck, condition, mask).float().chunk(2, 1))

    def forward(self, content: Tensor, controls: Controls, speaker: Tensor, mask: Tensor) -> Gaussian:
        return self.from_bottleneck(self.bottleneck(content, mask), controls, speaker, mask)
