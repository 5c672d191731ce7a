"""The generator: a prior, a posterior encoder, the flow between them, a decoder and a speaker table."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn

from svc.models.flow import Flow
from svc.models.priors.attention import AttentionPrior
from svc.models.types import Controls, Gaussian


class Latents(NamedTuple):
    """What training needs from a real recording. Latents are `[batch, latent, frames]`."""

    prior: Gaussian
    posterior: Gaussian
    latent: Tensor  # drawn from the posterior
    flowed: Tensor  # the same, carried to the prior's side of the flow


class Vits(nn.Module):
    def __init__(
        self,
        speaker_table: nn.Embedding,
        prior: nn.Module,
        posterior: nn.Module,
        flow: Flow,
        decoder: nn.Module,
        pitch_predictor: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.speaker_table, self.prior, self.posterior = speaker_table, prior, posterior
        self.flow, self.decoder, self.pitch_predictor = flow, decoder, pitch_predictor

    def speaker(self, number: Tensor) -> Tensor:
        """`[batch]` rows of the table to `[batch, channels, 1]`."""
        return self.speaker_table(number).unsqueeze(2)

    def encode(self, content: Tensor, spectrum: Tensor, controls: Controls, speaker: Tensor, mask: Tensor) -> Latents:
        """`content` and `spectrum` are `[batch, channels, frames]`; `mask` is `[batch, 1, frames]`."""
        prior = self.prior(content, controls, speaker, mask)
        posterior = self.posterior(spectrum, controls, speaker, mask)
        latent = posterior.sample(torch.randn_like(posterior.mean)) * mask
        return Latents(prior, posterior, latent, self.flow(latent, speaker, mask))

    def forward_training(
        self, content: Tensor, spectrum: Tensor, controls: Controls, speaker: Tensor, mask: Tensor
    ) -> tuple[Latents, dict[str, Tensor]]:
        """`encode`, and the losses that the prior has of its own."""
        return self.encode(content, spectrum, controls, speaker, mask), {}

    def predict_pitch(
        self, content: Tensor, controls: Controls, contour: Tensor, speaker: Tensor, mask: Tensor
    ) -> Tensor:
        """Heights, `[batch, frames]`, for a generator that has a pitch predictor."""
        assert self.pitch_predictor is not None and isinstance(self.prior, AttentionPrior)
        return self.pitch_predictor(self.prior.embed(content, controls, mask), contour, speaker, mask)

    def forward(
        self,
        content: Tensor,
        controls: Controls,
        speaker_number: Tensor,
        latent_noise: Tensor,
        source_noise: Tensor,
        decoded: slice | None = None,
        contrast: float = 1.0,
    ) -> Tensor:
        """Synthesise `[batch, frames * hop]` from `content`, `[batch, width, frames]`.

        `latent_noise` is `[batch, latent, frames]`, already scaled; `source_noise` is standard normal and
        as long as the result. If only some frames are `decoded`, the rest are context for the prior and the flow.
        The prior's mean hedges between the sounds that the content might be, and a `contrast` over 1 makes up for it.
        """
        speaker, mask = self.speaker(speaker_number), torch.ones_like(controls.rms).unsqueeze(1)
        mean, log_scale = self.prior(content, controls, speaker, mask)
        drawn = Gaussian(contrast * mean, log_scale).sample(latent_noise)
        latent = self.flow.inverse(drawn, speaker, mask)
        if decoded is not None:
            latent, mask = latent[:, :, decoded], mask[:, :, decoded]
            controls = Controls(*(curve[:, decoded] for curve in controls))
        return self.decoder(latent, controls, speaker, mask, source_noise)
