"""Every difference between torch 2.0.1 (which PopTorch needs) and the newest releases."""

from __future__ import annotations

import io
from contextlib import redirect_stdout
from typing import Any, Callable, ContextManager

import torch

from svc.utils.extras import quietly

TORCH_VERSION = tuple(int(part) for part in torch.__version__.split(".")[:2])
# From here on, the TorchScript exporter and quantised tensors are not used. Their successors were checked no earlier.
_WITHOUT_DEPRECATED = 2, 13


def active_autocasts() -> list[str]:
    """Device types with autocast on. Naming a tensor's own device instead would raise on an IPU."""
    if TORCH_VERSION < (2, 4):
        enabled = {"cpu": torch.is_autocast_cpu_enabled(), "cuda": torch.is_autocast_enabled()}
        return [name for name, on in enabled.items() if on]
    return [name for name in ("cpu", "cuda", "mps") if torch.is_autocast_enabled(name)]


def grad_scaler(enabled: bool, device_type: str = "cuda") -> Any:
    """A loss scaler; when disabled it passes everything through."""
    if TORCH_VERSION < (2, 3):
        return torch.cuda.amp.GradScaler(enabled=enabled)
    return torch.amp.GradScaler(device_type if enabled else "cuda", enabled=enabled)


def has_float16(device_type: str) -> bool:
    """Whether autocast and the loss scaler take float16 on this device."""
    return device_type == "cuda" or (device_type == "cpu" and TORCH_VERSION >= (2, 3))


def compiles() -> bool:
    """Whether `torch.compile` is fit for inputs of any length."""
    return TORCH_VERSION >= (2, 6)


def keep_sigterm_on_the_host(trainer: Any) -> None:
    """Stop newer Lightning from broadcasting SIGTERM at every step, in a tensor that a GPU must finish."""
    trainer.fit_loop.epoch_loop._broadcast_sigterm_tensor = lambda: None


def has_fused_adamw(device_type: str) -> bool:
    """Whether AdamW has a single-kernel form on this device, which can also skip an update without the host.

    Before torch 2.5, CUDA's refuses a gradient whose strides differ from its weight's, even on an axis of length 1.
    """
    return (device_type == "cpu" and TORCH_VERSION >= (2, 4)) or (device_type == "cuda" and TORCH_VERSION >= (2, 5))


def has_cuda_graphs() -> bool:
    """Whether a graph can be recorded while another thread uses the GPU, and the optimisers need no host."""
    return has_fused_adamw("cuda")


def cpu_has_bfloat16() -> bool:
    """Whether the CPU multiplies bfloat16 natively. Old torch cannot tell, and stays in float32."""
    probes = (getattr(torch.cpu, name, None) for name in ("_is_avx512_bf16_supported", "_is_amx_tile_supported"))
    return any(probe() for probe in probes if probe is not None)


def cpu_multiplies_as_fast_as_it_convolves() -> bool:
    """Whether matrix products use the widest vectors. For AVX-512 that is so only on Intel; old torch cannot tell."""
    name = torch.cpu.get_capabilities().get("cpu_name", "") if hasattr(torch.cpu, "get_capabilities") else ""
    return "Intel" in name or (TORCH_VERSION >= (2, 1) and torch.backends.cpu.get_cpu_capability() == "AVX2")


def cpu_convolves_faster() -> bool:
    """Whether convolutions are known to use wider vectors than matrix products do."""
    has_avx512 = TORCH_VERSION >= (2, 1) and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return has_avx512 and not cpu_multiplies_as_fast_as_it_convolves()


def has_int8_products(device_type: str) -> bool:
    """Whether `int8_product` works, which it does on x86 CPUs."""
    if TORCH_VERSION < _WITHOUT_DEPRECATED:
        return device_type == "cpu" and torch.backends.quantized.engine in ("x86", "fbgemm")
    is_there = torch.backends.mkldnn.is_available() and hasattr(torch.ops.onednn, "qlinear_pointwise")
    return device_type == "cpu" and is_there and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def int8_product(weight: torch.Tensor, bias: torch.Tensor) -> Callable[[torch.Tensor], torch.Tensor]:
    """A linear layer that rounds its weight to 8 bits, and each input to 7, so that AVX2's sums cannot saturate."""
    scales, zeros = weight.abs().amax(1).clamp(min=1e-12) / 127, torch.zeros(len(weight), dtype=torch.int64)
    if TORCH_VERSION < _WITHOUT_DEPRECATED:
        with quietly():
            rounded = torch.quantize_per_channel(weight, scales.double(), zeros, 0, torch.qint8)
            packed = torch.ops.quantized.linear_prepack(rounded, None)
    else:
        packed = torch.ops.onednn.qlinear_prepack((weight / scales.unsqueeze(1)).round().to(torch.int8), None)

    def product(x: torch.Tensor) -> torch.Tensor:
        peaks = x.abs().amax(1, keepdim=True).clamp_(min=1e-6)  # or one row's outlier would coarsen them all
        if TORCH_VERSION < _WITHOUT_DEPRECATED:
            return torch.addcmul(bias, torch.ops.quantized.linear_dynamic(x / peaks, packed, True), peaks)
        levels = (x * (63 / peaks)).add_(64.5).to(torch.uint8)
        rest: tuple[object, ...] = None, 1.0, 0, torch.float32, "none", [], ""  # no bias, and a plain result
        y = torch.ops.onednn.qlinear_pointwise(levels, 1 / 63, 64, packed, scales, zeros, *rest)
        return torch.addcmul(bias, y, peaks)

    return product


def exports_by_tracing() -> bool:
    return TORCH_VERSION < _WITHOUT_DEPRECATED


def is_exporting() -> bool:
    """Whether a graph is being recorded, which must not branch on a length."""
    return torch.jit.is_tracing() if exports_by_tracing() else torch.compiler.is_exporting()


def as_length(count: torch.Tensor) -> Any:
    """Turn a count into a size. In an export, an int would keep that one size for ever."""
    if not is_exporting():
        return int(count)
    if exports_by_tracing():
        return count.long()
    size = count.long().item()
    torch._check(size > 1)  # spares the exporter its special cases, and is not part of the graph
    return size


def export_onnx(graph: torch.nn.Module, inputs: dict[str, torch.Tensor], axes: dict[str, dict[int, str]]) -> bytes:
    """Write an ONNX graph with one output, and the weights under their own names. `axes` may have any length."""
    names: dict[str, Any] = {"input_names": list(inputs), "output_names": ["output"]}
    if not exports_by_tracing():
        shapes = [dict.fromkeys(axes.get(name, ()), torch.export.Dim.DYNAMIC) for name in inputs]
        program = torch.export.export(graph, tuple(inputs.values()), dynamic_shapes=shapes if axes else None)
        model: Any = torch.onnx.export(program, opset_version=18, optimize=False, verbose=False, **names)
        return model.model_proto.SerializeToString()
    written: Any = io.BytesIO()
    names.update({"dynamo": False} if TORCH_VERSION >= (2, 5) else {})
    kept: dict[str, Any] = {"do_constant_folding": False, "keep_initializers_as_inputs": True}  # or equal weights merge
    with redirect_stdout(io.StringIO()):  # torch 2.0 prints a banner, and that may be where the audio goes
        torch.onnx.export(graph, tuple(inputs.values()), written, dynamic_axes=axes, opset_version=15, **kept, **names)
    return written.getvalue()


def unpickles_safely() -> bool:
    """Whether `weights_only=True` is safe. Before torch 2.6, a crafted file can run code in spite of it."""
    return TORCH_VERSION >= (2, 6)


class _Uninitialised(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(function, "__module__", None) == "torch.nn.init":
            return args[0] if args else kwargs["tensor"]
        return function(*args, **(kwargs or {}))


def without_initial_weights() -> ContextManager[Any]:
    """Build modules without the seconds that random weights take. The meta device takes as long to import."""
    return _Uninitialised()


def load_weights(module: torch.nn.Module, weights: dict[str, torch.Tensor], strict: bool = True) -> Any:
    """Load weights as float32. Where torch can, the module takes the tensors themselves, with no second copy."""
    as_floats = {name: weight.float() for name, weight in weights.items()}
    if TORCH_VERSION < (2, 1):
        return module.load_state_dict(as_floats, strict)
    return module.load_state_dict(as_floats, strict, assign=True)


def for_upsampling(image: torch.Tensor, outputs: int) -> torch.Tensor:
    """Lay out the input of a transposed convolution safely.

    Given channels last and one output, old torch leaves part of the gradient unwritten.
    """
    return image.contiguous() if outputs == 1 and TORCH_VERSION < (2, 6) else image
