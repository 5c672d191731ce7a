"""Runs a decoder's stage on overlapping tiles, of a few fixed lengths that fit the processor's cache.

A CPU's convolution library plans anew for each length, which for a sentence takes as long as the convolution.
"""

from __future__ import annotations

from typing import Iterator, NamedTuple

import torch
from torch import Tensor, nn

from svc.inference.pairs import in_pairs
from svc.models.decoders.upsampler import Stage

_TILE_VALUES = 1 << 18  # of one activation
_FEWEST_MARGINS = 48  # in a tile, so that little is computed twice
_LENGTHS = 8


class _Tile(NamedTuple):
    read: slice
    kept: slice


def _tiles(length: int, longest: int, margin: int) -> Iterator[_Tile]:
    """Each reads a multiple of an eighth of `longest`, unless the whole is shorter than that."""
    unit, done = longest // _LENGTHS, 0
    assert unit > 2 * margin
    while done < length:
        first = max(0, done - margin)
        size = min(longest, -(-(length - first) // unit) * unit, length // unit * unit or length)
        first = min(first, length - size)
        end = length if first + size == length else first + size - margin
        yield _Tile(slice(first, first + size), slice(done, end))
        done = end


class TiledStage(nn.Module):
    """Takes and gives float32, whatever `dtype` the stage has. If `whole`, it makes one tile of any input."""

    def __init__(self, stage: Stage, dtype: torch.dtype, whole: bool) -> None:
        super().__init__()
        self.stage, self.dtype, self.whole = stage, dtype, whole
        self.rate, self.margin = stage.upsample.rate, stage.reach
        self.longest = max(_TILE_VALUES // stage.channels // self.rate, _FEWEST_MARGINS * self.margin)

    def forward(self, x: Tensor, source: Tensor | None = None) -> Tensor:
        if self.whole:
            return self._run(x, source).float()
        length, rate = x.shape[3], self.rate
        result = x.new_empty(len(x), 1, length * rate, self.stage.channels).permute(0, 3, 1, 2)

        def fill(tile: _Tile) -> None:
            read, kept = tile
            made = self._run(
                x[..., read], None if source is None else source[..., read.start * rate : read.stop * rate]
            )
            place = result[..., kept.start * rate : kept.stop * rate]
            place.copy_(made.narrow(3, (kept.start - read.start) * rate, place.shape[3]))

        list(in_pairs(fill, list(_tiles(length, self.longest, self.margin))))
        return result

    def _run(self, x: Tensor, source: Tensor | None) -> Tensor:
        return self.stage(x.to(self.dtype), None if source is None else source.to(self.dtype))
