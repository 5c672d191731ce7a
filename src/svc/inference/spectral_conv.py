"""A long, wide convolution in a third of the multiplications, by short Fourier transforms along time.

The signal is cut into overlapping tiles. At each frequency of a tile the convolution is one complex matrix product
over the channels, which Gauss's trick makes three real ones. The transforms are small matrix products too.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svc.models.layers.weight_norm import NormedConv1d

_TILE = 24  # longer ones save more products, but cost more in transforms and in stored weights


def is_worthwhile(layer: NormedConv1d) -> bool:
    """For narrower layers or shorter kernels, the transforms cost more than they save."""
    _, inputs, kernel = layer.weight.shape
    return inputs >= 128 and 7 <= kernel <= _TILE // 2 and layer.stride == layer.groups == 1


def _transforms(kernel: int) -> tuple[Tensor, ...]:
    """Of a tile, of a kernel and of a tile's outputs; each is `[products, samples]`."""
    rows: list[tuple[np.ndarray, ...]] = []
    for frequency in range(_TILE // 2 + 1):
        angle = 2 * np.pi * frequency / _TILE * np.arange(_TILE)
        cos, sin = np.cos(angle), np.sin(angle)
        if 2 * frequency % _TILE == 0:
            rows.append((cos, cos, cos / 2))
        else:
            rows += [(cos - sin, cos, cos - sin), (cos, sin - cos, -sin), (-sin, cos + sin, -cos)]
    signal, taps, outputs = torch.from_numpy(np.array(rows, np.float32)).unbind(1)
    return signal.contiguous(), taps[:, :kernel], outputs[:, : _TILE - kernel + 1] * (2 / _TILE)


class SpectralConv(nn.Module):
    """Stands in for `layer` on float32 `[batch, channels, 1, length]` with the channels last, on a CPU."""

    def __init__(self, layer: NormedConv1d) -> None:
        super().__init__()
        self.dilation = layer.dilation
        self.padding = layer.padding
        self.bias = layer.bias
        self.analysis, taps, outputs = _transforms(layer.weight.shape[2])
        self.products = torch.einsum("pk,oik->pio", taps, layer.weight).contiguous()
        self.synthesis = outputs.T

    def forward(self, x: Tensor) -> Tensor:
        assert self.bias is not None
        batch, channels, _, length = x.shape
        kept = len(self.synthesis)
        span = kept * self.dilation
        row = channels * self.dilation  # dilation interleaves that many signals
        tiles = -(-length // span)
        padded = F.pad(x[:, :, 0].transpose(1, 2), (0, 0, self.padding, tiles * span - length + self.padding))
        pieces = padded.reshape(batch, -1, row).unfold(1, _TILE, kept).permute(3, 0, 1, 2).reshape(_TILE, -1)
        spectra = torch.bmm((self.analysis @ pieces).view(len(self.products), -1, channels), self.products)
        outputs = (self.synthesis @ spectra.flatten(1)).view(kept, batch, tiles, self.dilation, -1)
        result = outputs.new_empty(batch, tiles, kept, *outputs.shape[3:])
        torch.add(outputs.permute(1, 2, 0, 3, 4), self.bias, out=result)
        return result.view(batch, 1, tiles * span, -1)[:, :, :length].permute(0, 3, 1, 2)
