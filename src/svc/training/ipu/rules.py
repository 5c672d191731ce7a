"""What PopTorch cannot train. Each check yields what is wrong and what to write instead."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten

# The ATen operators that PopTorch 3.4 has handlers for, by name without overload or trailing underscore.
_OPERATORS = """
    abs add addcdiv addcmul ceil clamp clamp_max clamp_min div floor floor_divide fmod frac maximum minimum mul neg
    pow reciprocal remainder round rsqrt rsub sign sqrt square sub true_divide trunc
    acos acosh asin asinh atan atan2 atanh cos cosh erf erfc exp expm1 log log10 log1p log2 sin sinh tan tanh
    __and__ __or__ __xor__ all any bitwise_and bitwise_not bitwise_or bitwise_xor eq ge gt is_complex isnan le
    logical_and logical_not logical_or lt masked_fill ne where
    amax amin argmax argmin argsort bincount bucketize count_nonzero cumprod cumsum frobenius_norm linalg_matrix_norm
    linalg_norm linalg_vector_norm logsumexp max mean median min nansum norm prod sort std std_mean sum topk var
    var_mean
    _cdist_forward _convolution addmm addmv baddbmm bilinear bmm cdist conv2d convolution convolution_overrideable
    cosine_similarity cross dot einsum linalg_cross linear matmul mkldnn_convolution mm mv pairwise_distance tensordot
    _reshape_alias _unsafe_view broadcast_to cartesian_prod cat chunk col2im constant_pad_nd contiguous expand expand_as
    flatten flip im2col meshgrid narrow numpy_T permute pixel_shuffle reflection_pad1d reflection_pad2d repeat
    replication_pad1d replication_pad2d replication_pad3d reshape roll size split split_with_sizes squeeze stack t
    transpose unbind unfold unsafe_chunk unsqueeze view
    _embedding_bag embedding embedding_bag gather index index_fill index_put index_reduce index_select one_hot scatter
    scatter_add scatter_reduce select slice take_along_dim
    Int arange clone copy detach empty empty_strided fill full full_like new_full new_ones new_zeros ones ones_like to
    type_as zeros zeros_like
    bernoulli dropout exponential feature_dropout normal rand randint randn random randperm uniform
    _log_softmax _prelu_kernel _softmax celu elu gelu glu hardshrink hardsigmoid hardswish hardtanh leaky_relu
    log_sigmoid log_sigmoid_forward log_softmax mish prelu relu rrelu rrelu_with_noise selu sigmoid silu softmax
    softplus softshrink threshold
    _weight_norm _weight_norm_interface batch_norm group_norm instance_norm layer_norm native_batch_norm
    native_group_norm native_layer_norm gru lstm rnn_relu rnn_tanh
    adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d avg_pool1d avg_pool2d avg_pool3d max_pool1d
    max_pool1d_with_indices max_pool2d max_pool2d_with_indices max_pool3d max_pool3d_with_indices upsample_bicubic2d
    upsample_bilinear2d upsample_nearest1d upsample_nearest2d upsample_nearest3d
"""
_LOSSES = """
    binary_cross_entropy binary_cross_entropy_with_logits cosine_embedding_loss cross_entropy_loss ctc_loss
    hinge_embedding_loss kl_div l1_loss margin_ranking_loss mse_loss multilabel_soft_margin_loss nll_loss2d
    nll_loss2d_forward nll_loss_forward nll_loss_nd poisson_nll_loss smooth_l1_loss soft_margin_loss triplet_margin_loss
"""
_VANISHING = "_to_copy empty_like lift_fresh new_empty rand_like randn_like scalar_tensor zero"

LOSSES = frozenset(_LOSSES.split())
HANDLED = LOSSES.union(_OPERATORS.split())
# A trace on the CPU also shows operators that decompose or fold away before PopTorch looks for a handler.
ACCEPTED = HANDLED.union(_VANISHING.split())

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


def plain_name(name: str) -> str:
    """Strip an in-place operator's underscore, since PopTorch rewrites it as the plain one."""
    return name[:-1] if name.endswith("_") and not name.endswith("__") else name


def tensors_in(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_flatten(tree)[0] if isinstance(leaf, Tensor)]


def check_call(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Iterator[str]:
    """Check a torch function as Python calls it. These faults have left no trace by the time operators run."""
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
    """Check an ATen operator. `frames` is the length of an example."""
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
    """Whether `index` is constant along another axis.

    Values are compared, since `repeat`, a copy or arithmetic after `expand` leaves no sign in the strides.
    """
    axes = [axis for axis, size in enumerate(index.shape) if size > 1 and axis != gathered_axis % index.dim()]
    return any(bool((index == index.narrow(axis, 0, 1)).all()) for axis in axes)
