"""Runs a decoder's stage on overlapping tiles, of a few fixed lengths that fit the processor's cache.

A CPU's convolution library plans anew for each length, which for a sentence takes as long as the convolution.
"""

from __future__ import annotations

from typing import Iterator, NamedTuple

import torch
from torch import Tensor, nn

from svc.models.decoders.upsampler import UpsamplingStage
from svc.utils.parallel import parallel_map

_TILE_VALUES = 1 << 18  # of one activation
_FEWEST_MARGINS = 48  # in a tile, so that little is computed twice
_LENGTHS = 8


class _Tile(NamedTuple):
    read: slice
    kept: slice


def _tiles(length: int, longest: int, margin: int) -> Iterator[_Tile]:
    """Cover `length` with tiles, each a multiple of an eighth of `longest` unless the whole is shorter than that."""
    unit = longest // _LENGTHS
    done = 0
    assert unit > 2 * margin
    while done < length:
        first = max(0, done - margin)
        size = min(longest, -(-(length - first) // unit) * unit, length // unit * unit or length)
        first = min(first, length - size)
        end = length if first + size == length else first + size - margin
        yield _Tile(slice(first, first + size), slice(done, end))
        done = end


class TiledStage(nn.Module):
    """Runs a stage in `dtype` on tiles of a float32 input, or on all of it at once if `whole`."""

    def __init__(self, stage: UpsamplingStage, dtype: torch.dtype, whole: bool) -> None:
        super().__init__()
        self.stage = stage
        self.dtype = dtype
        self.whole = whole
        self.rate = stage.upsample.rate
        self.margin = stage.reach
        self.longest = max(_TILE_VALUES // stage.channels // self.rate, _FEWEST_MARGINS * self.margin)

    def forward(self, x: Tensor, source: Tensor | None = None) -> Tensor:
        if self.whole:
            return self._run(x, source).float()
        length = x.shape[3]
        rate = self.rate
        result = x.new_empty(len(x), 1, length * rate, self.stage.channels).permute(0, 3, 1, 2)

        def fill(tile: _Tile) -> None:
            read, kept = tile
            output = self._run(
                x[..., read], None if source is None else source[..., read.start * rate : read.stop * rate]
            )
            target = result[..., kept.start * rate : kept.stop * rate]
            target.copy_(output.narrow(3, (kept.start - read.start) * rate, target.shape[3]))

        list(parallel_map(fill, list(_tiles(length, self.longest, self.margin))))
        return result

    def _run(self, x: Tensor, source: Tensor | None) -> Tensor:
        return self.stage(x.to(self.dtype), None if source is None else source.to(self.dtype))
