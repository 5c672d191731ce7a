"""What PopTorch cannot train. Each check yields what is wrong and what to write instead."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten

from svc.training.ipu.operators import ACCEPTED, LOSSES, plain_name

_READS_A_VALUE = (
    "reads a tensor's value in Python (.item(), a branch, an assert or a slice bound), which a compiled graph "
    "cannot do. Use torch.where or gather"
)
REPEATED_INDEX = (
    "a gather whose index repeats along another axis, which the IPU looks up one element at a time. Use index_select"
)
_TO_HOST = {"item", "tolist", "numpy", "cpu", "__array__", "__bool__", "__int__", "__float__", "__index__"}
_FACTORIES = {
    *("arange", "linspace", "eye", "empty", "zeros", "ones", "full", "tensor", "as_tensor", "scalar_tensor"),
    *("rand", "randn", "randint", "randperm", "hann_window"),
}
_METADATA = {"__get__", "size", "dim", "numel", "stride", "is_floating_point", "detach", "__len__", "__hash__"}


def tensors_in(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_flatten(tree)[0] if isinstance(leaf, Tensor)]


def check_call(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Iterator[str]:
    """For a torch function as Python calls it. These faults have left no trace by the time operators run."""
    tensors = tensors_in([args, kwargs])
    if name in _TO_HOST:
        yield _READS_A_VALUE
    elif name in LOSSES or name in ("cross_entropy", "nll_loss"):
        yield f"{name} counts as a second loss, and a graph may have only one. Write it with abs, square and mean"
    elif name in _FACTORIES and not tensors and kwargs.get("device") is None:
        yield f"torch.{name} makes its tensor on the CPU. Pass device=x.device"
    elif not torch.is_grad_enabled() and name not in _METADATA and any(x.requires_grad for x in tensors):
        yield "torch.no_grad() does not stop the gradient on an IPU. Use detach as well"


def check_operator(operator: Any, args: Sequence[Any], result: Any, frames: int) -> Iterator[str]:
    """For an ATen operator. `frames` is the length of an example."""
    full_name = operator.overloadpacket.__name__
    name = plain_name(full_name)
    dtypes = {x.dtype for x in tensors_in([args, result])}
    if any(dtype.is_complex for dtype in dtypes):
        yield "a complex tensor, which the IPU does not have. Use svc.dsp.stft"
    elif torch.float64 in dtypes:
        yield "a float64 tensor, which the IPU silently narrows. Use float32, or do this on the host"
    elif torch.bfloat16 in dtypes:
        yield "a bfloat16 tensor, which the IPU does not have. Use float32 or float16"
    elif name == "_local_scalar_dense":
        yield _READS_A_VALUE
    elif name not in ACCEPTED:
        yield f"aten::{name} has no handler in PopTorch. Write it with other operators"
    if name.startswith(("reflection_pad", "replication_pad")):
        yield f"aten::{name} has no gradient on the IPU. Use svc.dsp.stft.reflect_pad, or pad with zeros"
    if name == "remainder" and any(x.requires_grad for x in tensors_in(args)):
        yield "a remainder of a tensor that needs a gradient. Use x - floor(x)"
    if name in ("index", "index_put") and any(x.dtype in (torch.bool, torch.uint8) for x in tensors_in(args[1])):
        yield "a boolean index, whose result's shape depends on the data. Use torch.where or masked_fill"
    if name == "cumsum" and args[0].dim() and (length := args[0].shape[args[1]]) > frames:
        yield f"a cumsum over {length} values, whose cost on the IPU is quadratic. Sum per frame, or on the host"
    if name == "convolution" and args[6] and any(dilation != 1 for dilation in args[5]):
        yield "a dilated transposed convolution, which the IPU cannot train. Use a dilation of 1"
    if name == "embedding" and (any(args[3:]) or (len(args) > 2 and args[2] >= 0)):
        yield "an embedding with padding_idx, scale_grad_by_freq or sparse. Use a plain one"
    if name == "gather" and _repeats(args[2], args[1]):
        yield REPEATED_INDEX
    if name != full_name and args[0]._is_view():
        yield "a write into a slice or view, which PopTorch may lose. Build a new tensor with cat or where"


def _repeats(index: Tensor, gathered_axis: int) -> bool:
    """Compare values, since `repeat`, a copy or arithmetic after `expand` leaves no sign in the strides."""
    axes = [axis for axis, size in enumerate(index.shape) if size > 1 and axis != gathered_axis % index.dim()]
    return any(bool((index == index.narrow(axis, 0, 1)).all()) for axis in axes)
