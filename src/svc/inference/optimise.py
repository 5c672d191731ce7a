"""Prepares a generator for fast inference."""

from __future__ import annotations

import copy
from typing import Any, Callable

import torch
from torch import nn

from svc.inference.convolved_linear import ConvolvedLinear
from svc.inference.fft import FftInverseStft, FftStft
from svc.inference.spectral_conv import SpectralConv, is_worthwhile
from svc.inference.tiles import TiledStage
from svc.models.compiling import compile_blocks, require_compiler
from svc.models.decoders.source_filter import SourceFilterDecoder
from svc.models.layers.convnext import ConvNeXt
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
    stages: Any = optimised.decoder.stages.to(dtype)
    for weight in stages.buffers():
        weight.data = weight.transpose(1, 2).contiguous().transpose(1, 2)  # channels last, as their input is
    if compile:
        require_compiler(device)
        compile_blocks(optimised, training=False)
    elif device.type == "cpu":
        _suit_to_cpu(optimised, precision)
    for number, stage in enumerate(stages):
        stages[number] = TiledStage(stage, dtype, whole=compile or device.type != "cpu")
    return optimised


def _suit_to_cpu(generator: Vits, precision: str) -> None:
    decoder: Any = generator.decoder
    if isinstance(generator.decoder, SourceFilterDecoder):
        decoder.stft, decoder.inverse = FftStft(decoder.stft), FftInverseStft(decoder.inverse)
    if torch_compat.cpu_convolves_faster():
        for stack in [each for each in generator.modules() if isinstance(each, ConvNeXt)]:
            _replace(stack, lambda x: ConvolvedLinear(x) if isinstance(x, nn.Linear) else x)
    if precision == "32" and torch_compat.cpu_multiplies_as_fast_as_it_convolves():
        _replace(decoder.stages, lambda x: SpectralConv(x) if isinstance(x, NormedConv1d) and is_worthwhile(x) else x)


def _replace(network: nn.Module, stand_in: Callable[[nn.Module], nn.Module]) -> None:
    for owner in list(network.modules()):
        for name, layer in list(owner.named_children()):
            setattr(owner, name, stand_in(layer))
