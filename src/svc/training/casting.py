"""Casts many weights to reduced precision with one operator. Autocast takes one each, and another for the gradient."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Iterator, Sequence

import torch
from torch import Tensor, nn

from svc.models.layers.convnext import ConvNeXt


class _CastTogether(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, dtype: torch.dtype, *weights: Tensor) -> tuple[Tensor, ...]:
        cast = _copies(weights, dtype)
        context.set_materialize_grads(False)
        context.mark_non_differentiable(*(x for x, needed in zip(cast, context.needs_input_grad[1:]) if not needed))
        return tuple(cast)

    @staticmethod
    def backward(_: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        cast = iter(_copies([each for each in gradients if each is not None], torch.float32))
        return None, *(None if each is None else next(cast) for each in gradients)


def _copies(tensors: Sequence[Tensor], dtype: torch.dtype) -> list[Tensor]:
    copies = [torch.empty_like(each, dtype=dtype) for each in tensors]
    torch._foreach_copy_(copies, list(tensors))
    return copies


@contextmanager
def weights_cast_together(network: nn.Module, dtype: torch.dtype) -> Iterator[None]:
    """Meanwhile, the ConvNeXt stacks in `network` hold their weights as `dtype`, as do the layers with folded ones.

    Gradients reach the parameters as usual.
    """
    places: list[tuple[dict[str, Any], str]] = []
    for part in network.modules():
        if isinstance(part, ConvNeXt):
            places += [(layer._parameters, name) for layer in part.reduced_layers() for name in layer._parameters]
        elif getattr(part, "folded", None) is not None:
            places += [(part._buffers, "folded"), (part._parameters, "bias")]
    places = [(held, name) for held, name in places if held.get(name) is not None]
    weights = [held[name] for held, name in places]

    def put(tensors: Sequence[Tensor]) -> None:
        for (held, name), tensor in zip(places, tensors):
            held[name] = tensor

    try:
        put(_CastTogether.apply(dtype, *weights) if weights and dtype != torch.float32 else weights)
        yield
    finally:
        put(weights)
