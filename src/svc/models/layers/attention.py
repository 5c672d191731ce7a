"""Transformer layers with relative-position attention or causal attention."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svc.config.parts import TransformerConfig
from svc.models.layers.dropout import Dropout

_USUAL_REACH = 4


class ChannelNorm(nn.LayerNorm):
    """Layer norm over the channels of `[batch, channels, frames]`."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.transpose(1, 2)).transpose(1, 2)


def _from_band(band: Tensor) -> Tensor:
    """Skew `[..., frames, 2 * reach + 1]` by relative position into `[..., frames, frames]` by absolute position."""
    frames, width = band.shape[-2:]
    flat = F.pad(band, (0, frames)).flatten(-2)[..., : frames * (frames + width - 1)]
    return flat.reshape(*band.shape[:-1], -1)[..., width // 2 : width // 2 + frames]


def _to_band(square: Tensor, reach: int) -> Tensor:
    """The reverse of `_from_band`."""
    flat = F.pad(F.pad(square, (reach, reach)).flatten(-2), (0, square.shape[-1]))
    return flat.reshape(*square.shape[:-1], -1)[..., : 2 * reach + 1]


class Attention(nn.Module):
    """Multi-head self-attention. Subclasses implement `attend`, on `[batch, heads, frames, width]`."""

    def __init__(self, channels: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.output = (nn.Conv1d(channels, channels, 1) for _ in range(4))
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """`x` is `[batch, channels, frames]` and `mask` is `[batch, 1, frames]`."""
        query, key, value = (
            layer(x).reshape(x.shape[0], self.heads, -1, x.shape[2]).transpose(2, 3)
            for layer in (self.query, self.key, self.value)
        )
        attended = self.attend(query * query.shape[3] ** -0.5, key, value, mask)
        return self.output(attended.transpose(2, 3).reshape(x.shape))

    def attend(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
        raise NotImplementedError


class RelativeAttention(Attention):
    """Frames that are further apart than `reach` have no position term."""

    def __init__(self, channels: int, heads: int, dropout: float, reach: int = _USUAL_REACH) -> None:
        super().__init__(channels, heads, dropout)
        self.reach = reach
        width = channels // heads
        self.key_offsets = nn.Parameter(torch.randn(2 * reach + 1, width) * width**-0.5)
        self.value_offsets = nn.Parameter(torch.randn(2 * reach + 1, width) * width**-0.5)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
        scores = query @ key.transpose(2, 3) + _from_band(query @ self.key_offsets.t())
        weights = self.dropout(scores.masked_fill(mask.unsqueeze(1) == 0, -1e4).softmax(3))
        return weights @ value + _to_band(weights, self.reach) @ self.value_offsets


class CausalAttention(Attention):
    """Attends only to the past. It needs no mask, since padding comes last."""

    def attend(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
        position = torch.arange(query.shape[2], device=query.device)
        scores = (query @ key.transpose(2, 3)).masked_fill(position > position.unsqueeze(1), -1e4)
        return self.dropout(scores.softmax(3)) @ value


class TransformerLayer(nn.Module):
    """Attention, then a convolutional feed-forward, each normalised after its residual sum."""

    def __init__(
        self, channels: int, heads: int, hidden: int, kernel: int, dropout: float, causal: bool, reach: int
    ) -> None:
        super().__init__()
        self.attention = (
            CausalAttention(channels, heads, dropout) if causal else RelativeAttention(channels, heads, dropout, reach)
        )
        self.attention_norm = ChannelNorm(channels)
        self.expand = nn.Conv1d(channels, hidden, kernel)
        self.project = nn.Conv1d(hidden, channels, kernel)
        self.feed_forward_norm = ChannelNorm(channels)
        self.dropout = Dropout(dropout)
        self.padding = (kernel - 1, 0) if causal else ((kernel - 1) // 2, kernel // 2)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        x = self.attention_norm(x + self.dropout(self.attention(x, mask)))
        hidden = self.dropout(F.relu(self.expand(F.pad(x * mask, self.padding))))
        return self.feed_forward_norm(x + self.dropout(self.project(F.pad(hidden * mask, self.padding))))


def transformer_layers(config: TransformerConfig, causal: bool = False, reach: int = _USUAL_REACH) -> nn.ModuleList:
    shape = config.channels, config.heads, config.feed_forward_channels, config.kernel
    return nn.ModuleList(TransformerLayer(*shape, config.dropout, causal, reach) for _ in range(config.layers))
