"""Mixed precision by explicit casts, since torch's autocast does not know the IPU."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from svc.dsp.exact import in_full_precision

_CONVOLUTIONS = (F.conv1d, F.conv2d, F.conv_transpose1d, F.conv_transpose2d)
_PRODUCTS = (*_CONVOLUTIONS, F.linear, torch.matmul, Tensor.matmul, Tensor.__matmul__)


class HalfProducts(TorchFunctionMode):
    """Runs the networks' convolutions and matrix products in float16. Weights and all else stay float32."""

    def __torch_function__(self, func: Callable, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func not in _PRODUCTS or in_full_precision():
            return func(*args, **kwargs)
        return func(*map(_half, args), **{name: _half(value) for name, value in kwargs.items()}).float()


def _half(value: Any) -> Any:
    return value.half() if isinstance(value, Tensor) else value
