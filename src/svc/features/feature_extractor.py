"""The strided convolutions with which wav2vec2 and HuBERT turn samples into frames, in the form a CPU runs fastest."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_TILE_FRAMES = 50  # of a whole chunk, the first layer's output alone would take 76 MB


class Moments(NamedTuple):
    """Weighted sums over the patches of samples that the first layer sees.

    They are float64, and so on the CPU, because a high-pass filter's variance is a small difference of large terms.
    """

    weight: float
    total: Tensor  # [kernel]
    products: Tensor  # [kernel, kernel]

    def then(self, later: Moments, kept: float) -> Moments:
        """These, counting for `kept` of what they did, and `later`."""
        total, products = kept * self.total + later.total, kept * self.products + later.products
        return Moments(kept * self.weight + later.weight, total, products)


class FeatureExtractor:
    """`blocks` are torchaudio's. `field` is the samples that a frame sees, and `hop` those between frames."""

    def __init__(self, blocks: Any, dtype: torch.dtype) -> None:
        self.blocks, self.dtype, self.field, self.hop = list(blocks), dtype, 1, 1
        self._weights = [block.conv.weight.detach().to(dtype).unsqueeze(2) for block in self.blocks]
        self._weights = [weight.contiguous(memory_format=torch.channels_last) for weight in self._weights]
        for block in self.blocks:
            self.field += (block.conv.kernel_size[0] - 1) * self.hop
            self.hop *= block.conv.stride[0]

    def moments(self, waveform: Tensor) -> Moments:
        patches = self._patches(waveform.cpu().double())
        return Moments(len(patches), patches.sum(0), patches.T @ patches)

    def __call__(self, waveform: Tensor, moments: Moments) -> Tensor:
        """`[samples]` to `[1, frames, channels]`. A first layer that is normalised over time takes `moments`."""
        folded = self._folded(moments) if isinstance(self.blocks[0].layer_norm, nn.GroupNorm) else None
        step = _TILE_FRAMES * self.hop if waveform.device.type == "cpu" else len(waveform)
        starts = range(0, len(waveform) - self.field + 1, step)
        reach = step - self.hop + self.field if len(starts) > 1 else len(waveform)
        return torch.cat([self._tile(waveform[start : start + reach], folded) for start in starts], 1).float()

    def _patches(self, waveform: Tensor) -> Tensor:
        return waveform.unfold(0, self.blocks[0].conv.kernel_size[0], self.blocks[0].conv.stride[0])

    def _folded(self, moments: Moments) -> tuple[Tensor, Tensor]:
        """The first layer is linear, so its normalisation can be made part of its weight and bias."""
        conv, norm = self.blocks[0].conv, self.blocks[0].layer_norm
        weight, mean = conv.weight[:, 0].cpu().double(), moments.total / moments.weight
        covariance = moments.products / moments.weight - mean.outer(mean)
        variance = ((weight @ covariance) * weight).sum(1).clamp(min=0)
        weight = weight * (norm.weight.cpu() / (variance + norm.eps).sqrt()).unsqueeze(1)
        return weight.to(conv.weight), norm.bias - (weight @ mean).to(norm.bias)

    def _tile(self, waveform: Tensor, folded: tuple[Tensor, Tensor] | None) -> Tensor:
        x = waveform[None, :, None]
        for number, (block, weight) in enumerate(zip(self.blocks, self._weights)):
            if folded and not number:
                x = F.linear(self._patches(waveform), *folded).to(self.dtype)[None]
            else:
                conv, norm = block.conv, block.layer_norm
                image = x.to(self.dtype).unsqueeze(1).permute(0, 3, 1, 2)
                bias = None if conv.bias is None else conv.bias.to(self.dtype)
                x = F.conv2d(image, weight, bias, (1, conv.stride[0])).permute(0, 2, 3, 1).squeeze(1)
                if norm is not None:
                    x = F.layer_norm(x.float(), norm.normalized_shape, norm.weight, norm.bias, norm.eps)
            x = F.gelu(x)
        return x
