"""Prepares a generator for fast inference."""

from __future__ import annotations

import copy
from typing import Any, Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svc.inference.spectral_conv import SpectralConv, is_worthwhile
from svc.inference.tiles import TiledStage
from svc.models.compiling import compile_blocks, require_compiler
from svc.models.layers.weight_norm import NormedConv1d, fold_weight_norm
from svc.models.vits import Vits
from svc.utils import devices, torch_compat


def optimise_for_inference(generator: Vits, device: torch.device, precision: str = "32", compile: bool = False) -> Vits:
    """Return a copy of `generator` for inference alone. The original is left as it was.

    Only a decoder's stages take `precision`. They are nearly all of the work, and decide no pitch or duration.
    """
    shared = {id(tensor): tensor.detach() for tensor in generator.buffers()}
    shared.update({id(weight): nn.Parameter(weight.detach(), False) for weight in generator.parameters()})
    optimised = copy.deepcopy(generator, {**shared, id(generator.posterior): nn.Identity()}).to(device).eval()
    fold_weight_norm(optimised)
    dtype = devices.number_type(precision)
    stages: Any = getattr(optimised.decoder, "stages", nn.ModuleList()).to(dtype)
    for weight in stages.buffers():
        weight.data = weight.transpose(1, 2).contiguous().transpose(1, 2)  # channels last, as their input is
    if compile:
        require_compiler(device)
        compile_blocks(optimised, training=False)
    elif device.type == "cpu":
        if precision == "32" and torch_compat.cpu_multiplies_as_fast_as_it_convolves():
            _replace(stages, lambda x: isinstance(x, NormedConv1d) and is_worthwhile(x), SpectralConv)
        for part in (optimised.prior, optimised.flow):
            _replace(part, _is_pointwise, _Pointwise)
        _replace(getattr(optimised.decoder, "sources", nn.ModuleList()), lambda x: isinstance(x, nn.Conv1d), _Patchwise)
    for number, stage in enumerate(stages):
        stages[number] = TiledStage(stage, dtype, whole=compile or device.type != "cpu")
    return optimised


def _replace(network: nn.Module, chosen: Callable[[nn.Module], bool], stand_in: Callable[[Any], nn.Module]) -> None:
    for owner in list(network.modules()):
        for name, layer in list(owner.named_children()):
            if chosen(layer):
                setattr(owner, name, stand_in(layer))


def _is_pointwise(layer: nn.Module) -> bool:
    return isinstance(layer, (nn.Conv1d, NormedConv1d)) and layer.weight.shape[2] == layer.groups == 1


class _Pointwise(nn.Module):
    """A convolution with a kernel of 1 as a matrix product, which needs no planning for each new length."""

    def __init__(self, layer: nn.Conv1d | NormedConv1d) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, x: Tensor) -> Tensor:
        assert self.layer.bias is not None
        return torch.baddbmm(self.layer.bias.unsqueeze(1), self.layer.weight.squeeze(2).expand(len(x), -1, -1), x)


class _Patchwise(nn.Module):
    """A convolution of one channel as a matrix product, which writes its large result once, with the channels last."""

    def __init__(self, layer: nn.Conv1d) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, x: Tensor) -> Tensor:
        layer = self.layer
        padding = int(self.layer.padding[0])
        patches = F.pad(x[:, 0], (padding, padding)).unfold(1, layer.kernel_size[0], layer.stride[0])
        return F.linear(patches.contiguous(), layer.weight[:, 0], layer.bias).transpose(1, 2)
