"""The discriminators' losses in few operators, for a GPU, which takes longer to launch a small one than to run it.

Real and generated audio go through as one batch, and all layers' outputs are compared as one vector. That is more
arithmetic, since the generator's gradient visits both halves, so it suits neither a CPU nor the full discriminators.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Sequence

import torch
from torch import Tensor

from svc.models.discriminators import DiscriminatorInput, Discriminators
from svc.training.objective import Terms


def losses_in_one_pass(
    discriminator: Discriminators, real: DiscriminatorInput, generated: DiscriminatorInput
) -> tuple[Terms, Tensor]:
    """Return what `adversarial_terms` and `discriminator_loss` do."""
    outputs = discriminator(DiscriminatorInput(*map(torch.cat, zip(real, generated))))
    (real_scores, scores), score_shares = _joined([output.score for output in outputs])
    (real_features, features), shares = _joined([each for output in outputs for each in output.features])
    terms = {
        "adversarial": (scores - 1).square().dot(score_shares),
        "feature_matching": (features - real_features.detach()).abs().dot(shares),
    }
    return terms, ((real_scores - 1).square() + scores.square()).dot(score_shares)


def _joined(images: Sequence[Tensor]) -> tuple[Sequence[Tensor], Tensor]:
    """Flatten and join each half of the batch. Also returns each value's share of the mean of its own image."""
    values = torch.cat([image.permute(0, 2, 3, 1).flatten() for image in images])  # channels last, so with no copy
    order, shares = _layout(tuple(image.numel() for image in images), values.device)
    return values.index_select(0, order).float().chunk(2), shares


@lru_cache(maxsize=4)
def _layout(sizes: tuple[int, ...], device: torch.device) -> tuple[Tensor, Tensor]:
    halves = [places.reshape(2, -1) for places in torch.arange(sum(sizes), device=device).split(list(sizes))]
    shares = [torch.full((size // 2,), 2 / size, device=device) for size in sizes]
    return torch.cat(halves, 1).flatten(), torch.cat(shares)
