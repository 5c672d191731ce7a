"""The interface of the text priors, and the alignment of tokens to frames."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from svc.models.types import Controls, Gaussian

LONGEST_TOKEN_FRAMES = 1000  # an untrained duration predictor can ask for hours


class Tokens(NamedTuple):
    """The content of a batch of speech. Every field is `[batch, tokens]`."""

    ids: Tensor
    durations: Tensor  # in frames, from an aligner; 0 without one
    mask: Tensor

    @staticmethod
    def unpack(content: Tensor) -> Tokens:
        """Split a batch's packed content, `[batch, 3, tokens]`."""
        return Tokens(content[:, 0], content[:, 1].float(), content[:, 2].float())


class AlignedText(NamedTuple):
    """The prior of a text, aligned to the frames of its recording."""

    prior: Gaussian
    durations: Tensor  # [batch, tokens]
    terms: dict[str, Tensor]  # the prior's own losses


class PredictedText(NamedTuple):
    """The prior of a text, with predicted durations and controls."""

    prior: Gaussian
    durations: Tensor  # [1, tokens]
    controls: Controls


class TextPrior(nn.Module):
    def align(self, text: Tokens, flowed: Tensor, controls: Controls, speaker: Tensor, mask: Tensor) -> AlignedText:
        """Align a text to its recording, whose latent in the prior's space is `flowed`."""
        raise NotImplementedError

    def predict(self, ids: Tensor, speaker: Tensor, speed: float, noise: Tensor) -> PredictedText:
        """Predict one sentence from `ids`, `[1, tokens]`, and the durations' scaled `noise`, `[1, 2, tokens]`."""
        raise NotImplementedError


def search_alignment(scores: Tensor, tokens: Tensor, frames: Tensor) -> Tensor:
    """Monotonic alignment search: the durations, `[batch, tokens]`, of the path with the highest total score.

    `scores` is `[batch, frames, tokens]`; `tokens` and `frames` are each item's lengths. Every token gets at least
    a frame. It runs on the host, where a frame of the whole batch is three array operations.
    """
    values = scores.detach().float().cpu().numpy()
    token_counts = tokens.cpu().numpy().astype(int)
    frame_counts = frames.cpu().numpy().astype(int)
    items, length, width = values.shape
    best = np.full((items, width + 1), -np.inf)  # with a column before the first token
    best[:, 1] = values[:, 0, 0]
    advanced = np.zeros((length, items, width), bool)
    for frame in range(1, length):
        np.greater(best[:, :-1], best[:, 1:], out=advanced[frame])
        best[:, 1:] = np.maximum(best[:, :-1], best[:, 1:]) + values[:, frame]

    durations = np.zeros((items, width), np.int64)
    rows = np.arange(items)
    token = token_counts - 1
    for frame in range(length - 1, -1, -1):
        inside = frame < frame_counts
        durations[rows, token] += inside
        token = token - (inside & (token > 0) & (advanced[frame, rows, token] | (token >= frame)))
    return torch.from_numpy(durations).to(scores.device)


def alignment_matrix(durations: Tensor, frames: int) -> Tensor:
    """Expand whole durations, `[batch, tokens]`, to `[batch, tokens, frames]`, 1 where the frame is the token's."""
    durations = durations.float().unsqueeze(2)
    ends = durations.cumsum(1)
    centres = torch.arange(frames, device=durations.device, dtype=torch.float32) + 0.5
    return ((centres > ends - durations) & (centres < ends)).float()
