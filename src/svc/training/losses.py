"""Loss terms.

They avoid torch's `*_loss` functions, each of which PopTorch would take for the final loss.
"""

from __future__ import annotations

from typing import Sequence

import torch
from torch import Tensor

from svc.models.types import DiscriminatorOutput
from svc.models.vits import Latents


def masked_l1(generated: Tensor, real: Tensor, mask: Tensor) -> Tensor:
    """The mean distance between two `[batch, channels, frames]` where `mask`, `[batch, 1, frames]`, is 1."""
    return ((generated - real).abs() * mask).sum() / (mask.sum() * generated.shape[1])


def kl_divergence(latents: Latents, mask: Tensor) -> Tensor:
    """Nats per frame from the posterior to the prior, estimated from the one sample that was drawn."""
    prior = latents.prior
    distance = (latents.flowed - prior.mean) * torch.exp(-prior.log_scale)
    nats = prior.log_scale - latents.posterior.log_scale + 0.5 * (distance.square() - 1)
    return (nats * mask).sum() / mask.sum()


def least_squares(outputs: Sequence[DiscriminatorOutput], target: float) -> Tensor:
    """How far the scores are from `target`, summed over the discriminators."""
    return torch.stack([(output.score.float() - target).square().mean() for output in outputs]).sum()


def feature_matching(generated: Sequence[DiscriminatorOutput], real: Sequence[DiscriminatorOutput]) -> Tensor:
    pairs = [pair for ours, theirs in zip(generated, real) for pair in zip(ours.features, theirs.features)]
    return torch.stack([(ours - theirs.detach()).abs().mean().float() for ours, theirs in pairs]).sum()
