"""The forms in which a CPU trains a layer fastest. Each gives what the plain form does, to rounding."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_WIDE = 512
_SHORT = 256
_LEVELS = 1 << 16
_MANY_VALUES = 100_000


class Tunable(nn.Module):
    """A layer that has such a form."""

    tuned = False


def tune_for_cpu(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, Tunable):
            layer.tuned = True


def as_image(x: Tensor, channels_last: bool) -> Tensor:
    """`[batch, channels, frames]` as `[batch, channels, 1, frames]`.

    With the channels last, a narrow convolution is up to three times as fast, but a wide one's gradient is slower.
    """
    return x.transpose(1, 2).contiguous().unsqueeze(1).permute(0, 3, 1, 2) if channels_last else x.unsqueeze(2)


def conv1d(
    x: Tensor, weight: Tensor, bias: Tensor | None, stride: int, padding: int, dilation: int, groups: int
) -> Tensor:
    """Short items are joined end to end, or wide weights would be read anew for each. Others go channels last."""
    items, channels, length = x.shape
    keeps_length = 2 * padding == dilation * (weight.shape[2] - 1)
    if length > _SHORT or weight.shape[1] < _WIDE or not keeps_length:
        image = as_image(x, channels_last=True)
        return F.conv2d(image, weight.unsqueeze(2), bias, (1, stride), (0, padding), (1, dilation), groups).squeeze(2)
    apart = padding + -(length + padding) % stride
    joined = F.pad(x.transpose(0, 1), (0, apart)).reshape(1, channels, -1)
    output = F.conv1d(joined, weight, bias, stride, padding, dilation, groups)
    return output.view(len(weight), items, -1)[..., : -(-length // stride)].transpose(0, 1)


class Conv1d(Tunable, nn.Conv1d):
    def forward(self, input: Tensor) -> Tensor:
        if not self.tuned:
            return super().forward(input)
        (stride,), padding, (dilation,) = self.stride, int(self.padding[0]), self.dilation
        return conv1d(input, self.weight, self.bias, stride, padding, dilation, self.groups)


class Dropout(Tunable, nn.Dropout):
    """A CPU draws random numbers one at a time, so each is made to decide four values."""

    def forward(self, input: Tensor) -> Tensor:
        dropped = round(self.p * _LEVELS)
        if not (self.tuned and self.training and 0 < dropped < _LEVELS and input.numel() >= _MANY_VALUES):
            return super().forward(input)
        bits = torch.empty(-(-input.numel() // 4), dtype=torch.int64).random_(-(1 << 63), None).view(torch.int16)
        kept = torch.empty_like(input)
        torch.ge(bits.as_strided(kept.shape, kept.stride()), dropped - _LEVELS // 2, out=kept)
        return input * kept.mul_(_LEVELS / (_LEVELS - dropped))
