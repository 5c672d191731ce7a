"""What the priors that read text have in common."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from svc.models.types import Controls, Gaussian

LONGEST_TOKEN_FRAMES = 1000  # an untrained duration predictor can ask for hours


def as_length(frames: Tensor) -> Any:
    """An int, except in an export, whose graph would then keep that one length."""
    return frames.long() if torch.jit.is_tracing() else int(frames)


class Script(NamedTuple):
    """The content of a batch of speech. Every field is `[batch, tokens]`."""

    ids: Tensor
    durations: Tensor  # in frames, from an aligner; 0 without one
    mask: Tensor

    @staticmethod
    def unpack(content: Tensor) -> Script:
        """From `[batch, 3, tokens]`."""
        return Script(content[:, 0], content[:, 1].float(), content[:, 2].float())


class Expectation(NamedTuple):
    """A text laid over the frames of its recording."""

    prior: Gaussian
    durations: Tensor  # [batch, tokens]
    terms: dict[str, Tensor]  # the prior's own losses


class Reading(NamedTuple):
    """A text laid over frames of the prior's own choosing."""

    prior: Gaussian
    durations: Tensor  # [1, tokens]
    controls: Controls


class TextPrior(nn.Module):
    def expect(self, script: Script, flowed: Tensor, controls: Controls, speaker: Tensor, mask: Tensor) -> Expectation:
        """`flowed` is the recording's latent on the prior's side of the flow."""
        raise NotImplementedError

    def read(self, ids: Tensor, speaker: Tensor, speed: float, noise: Tensor) -> Reading:
        """One sentence: `ids` is `[1, tokens]`, and `noise`, for the durations, is `[1, 2, tokens]` and scaled."""
        raise NotImplementedError
