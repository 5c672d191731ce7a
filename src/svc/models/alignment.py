"""Which frames belong to which token."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor


def search_alignment(scores: Tensor, tokens: Tensor, frames: Tensor) -> Tensor:
    """Monotonic alignment search: the durations, `[batch, tokens]`, of the path with the highest total score.

    `scores` is `[batch, frames, tokens]`; `tokens` and `frames` are each item's lengths. Every token gets at least
    a frame. It runs on the host, where a frame of the whole batch is three array operations.
    """
    values = scores.detach().float().cpu().numpy()
    token_counts, frame_counts = tokens.cpu().numpy().astype(int), frames.cpu().numpy().astype(int)
    items, length, width = values.shape
    best = np.full((items, width + 1), -np.inf)  # with a column before the first token
    best[:, 1] = values[:, 0, 0]
    advanced = np.zeros((length, items, width), bool)
    for frame in range(1, length):
        np.greater(best[:, :-1], best[:, 1:], out=advanced[frame])
        best[:, 1:] = np.maximum(best[:, :-1], best[:, 1:]) + values[:, frame]

    durations = np.zeros((items, width), np.int64)
    rows, token = np.arange(items), token_counts - 1
    for frame in range(length - 1, -1, -1):
        inside = frame < frame_counts
        durations[rows, token] += inside
        token = token - (inside & (token > 0) & (advanced[frame, rows, token] | (token >= frame)))
    return torch.from_numpy(durations).to(scores.device)


def alignment_matrix(durations: Tensor, frames: int) -> Tensor:
    """`[batch, tokens]` whole durations to `[batch, tokens, frames]`, 1 where the frame is the token's."""
    durations = durations.float().unsqueeze(2)
    ends, place = durations.cumsum(1), torch.arange(frames, device=durations.device, dtype=torch.float32) + 0.5
    return ((place > ends - durations) & (place < ends)).float()
