"""VITS's text prior: a transformer gives each token a Gaussian, and a search finds the frames that fit it."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from svc.config.parts import SearchedPriorConfig
from svc.dsp.precision import full_precision
from svc.models.durations import DurationPosterior, StochasticDurations
from svc.models.layers.attention import transformer_layers
from svc.models.priors.text import (
    LONGEST_TOKEN_FRAMES,
    AlignedText,
    PredictedText,
    TextPrior,
    Tokens,
    alignment_matrix,
    search_alignment,
)
from svc.models.types import Controls, Gaussian, Sizes
from svc.utils.torch_compat import as_length


class SearchedPrior(TextPrior):
    def __init__(self, sizes: Sizes, config: SearchedPriorConfig) -> None:
        super().__init__()
        channels = config.channels
        self.symbol_table = nn.Embedding(sizes.content, channels)
        nn.init.normal_(self.symbol_table.weight, std=channels**-0.5)
        self.layers = transformer_layers(config)
        self.output = nn.Conv1d(channels, 2 * sizes.latent, 1)
        self.durations = StochasticDurations(
            channels, sizes.speaker, config.duration_channels, config.duration_couplings
        )
        self.duration_posterior = DurationPosterior(config.duration_channels)

    def forward(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Gaussian]:
        """The hidden states and each token's Gaussian. `ids` is `[batch, tokens]` and `mask` `[batch, 1, tokens]`."""
        x = self.symbol_table(ids).transpose(1, 2) * self.symbol_table.embedding_dim**0.5
        for layer in self.layers:
            x = layer(x, mask)
        return x * mask, Gaussian(*(self.output(x) * mask).float().chunk(2, 1))

    def align(self, text: Tokens, flowed: Tensor, controls: Controls, speaker: Tensor, mask: Tensor) -> AlignedText:
        token_mask = text.mask.unsqueeze(1)
        hidden, tokens = self(text.ids, token_mask)
        with torch.no_grad():
            durations = search_alignment(_log_likelihood(flowed, tokens), text.mask.sum(1), mask.sum((1, 2)))
        loss = self.durations.loss(self.duration_posterior, durations, hidden, speaker, token_mask)
        return AlignedText(_expand(tokens, durations, mask.shape[2]), durations, {"duration": loss})

    def predict(self, ids: Tensor, speaker: Tensor, speed: float, noise: Tensor) -> PredictedText:
        mask = torch.ones_like(noise[:, :1])
        hidden, tokens = self(ids, mask)
        durations = whole_frames(self.durations(hidden, speaker, mask, noise), speed)
        frames = as_length(durations.sum())
        unused = noise.new_zeros(1, frames)  # the pitch and the loudness are in the latent
        return PredictedText(_expand(tokens, durations, frames), durations, Controls(*[unused] * len(Controls._fields)))


def whole_frames(durations: Tensor, speed: float) -> Tensor:
    return torch.ceil(durations / speed).nan_to_num().clamp(1, LONGEST_TOKEN_FRAMES)


def _log_likelihood(flowed: Tensor, tokens: Gaussian) -> Tensor:
    """Score each frame under each token's Gaussian, up to a constant, as `[batch, frames, tokens]`."""
    with full_precision():
        frames = flowed.float().transpose(1, 2)
        precision = torch.exp(-2 * tokens.log_scale)
        fixed = (tokens.log_scale + 0.5 * tokens.mean.square() * precision).sum(1, keepdim=True)
        return frames @ (tokens.mean * precision) - 0.5 * frames.square() @ precision - fixed


def _expand(tokens: Gaussian, durations: Tensor, frames: int) -> Gaussian:
    with full_precision():
        path = alignment_matrix(durations, frames)
        return Gaussian(tokens.mean @ path, tokens.log_scale @ path)
