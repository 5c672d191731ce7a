"""A generator with all but one span's arrays decided, so that a stream can compile it."""

from __future__ import annotations

from torch import Tensor, nn

from svc.models.types import Controls
from svc.models.vits import Vits


class Synthesis(nn.Module):
    speaker: Tensor

    def __init__(self, generator: Vits, speaker: Tensor, decoded: slice, contrast: float, is_bottleneck: bool) -> None:
        super().__init__()
        self.generator, self.settings = generator, (decoded, contrast, is_bottleneck)
        self.register_buffer("speaker", speaker)

    def extra_repr(self) -> str:
        return repr(self.settings)

    def forward(self, content: Tensor, controls: Tensor, latent_noise: Tensor, source_noise: Tensor) -> Tensor:
        """Give `[samples]`. `controls` are `[fields, frames]`, and the others `[frames, values]`."""
        curves, noise = (
            Controls(*(controls[field : field + 1] for field in range(len(Controls._fields)))),
            source_noise[self.settings[0]].reshape(1, -1),
        )
        return self.generator(content.T[None], curves, self.speaker, latent_noise.T[None], noise, *self.settings)[0]
