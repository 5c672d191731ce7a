"""Runs Whisper's encoder on audio as it arrives.

Its positions are absolute, so nothing can be kept from one block to the next. Each hears the last moments afresh, and
is therefore heard in the same place and the same way however long the stream has run.
"""

from __future__ import annotations

import copy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svc import runtime, stack
from svc.features.encoder import ContentEncoder

_CONTEXT_FRAMES = 50  # before the first that is asked for
_HOP, _MARGIN = 320, 40


class LiveWhisper:
    """It is used as a `LiveEncoder` is, and the last `open_frames` of each answer are given again in the next."""

    def __init__(self, encoder: ContentEncoder, open_frames: int, standardise: bool, int8: bool = False) -> None:
        self.encoder, self.open_frames, self._network = encoder, open_frames, encoder.network
        self._precision = encoder.precision
        if int8 and stack.has_int8_products(encoder.device.type):
            self._network, self._precision = _in_8_bits(encoder.network), "32"
        self._samples = np.zeros(_CONTEXT_FRAMES * _HOP + _MARGIN * standardise, np.float32)
        self.first_open, self.usual = 0, np.zeros(encoder.width, np.float32)

    def __call__(self, samples: np.ndarray, sounding: bool, gain: float = 1.0) -> tuple[int, np.ndarray]:
        """Takes 16 kHz audio, which `gain` levels. Returns a frame's number, and `[frames, width]` from there on."""
        held, first, network = np.concatenate([self._samples, samples]), self.first_open, self._network
        count = (len(held) - 2 * _MARGIN) // _HOP - _CONTEXT_FRAMES
        settling = max(0, count - self.open_frames)
        self._samples, self.first_open = held[settling * _HOP :], first + settling
        if count <= 0:
            return first, np.zeros((0, self.encoder.width), np.float32)
        with torch.inference_mode():
            log_mel = network.log_mel(torch.from_numpy((held - held.mean()) * np.float32(gain)).to(self.encoder.device))
            x = network.front(F.pad(log_mel, (0, 2), "replicate"))[:, : _CONTEXT_FRAMES + count]
            with runtime.autocast(self._precision, self.encoder.device):
                fits = x.shape[1] <= network.longest
                x = network(x, _CONTEXT_FRAMES)[0] if fits else network.in_windows(x)[_CONTEXT_FRAMES:]
            return first, self.encoder.projected(x).cpu().numpy()

    def prime(self, samples: np.ndarray) -> None:
        """Their average content becomes `usual`."""
        self.usual = self.encoder(samples).mean(0)

    def branch(self) -> LiveWhisper:
        """Another that goes on from here."""
        return copy.copy(self)


class _Int8Linear(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias
        self.product = stack.int8_product(layer.weight.float(), bias.float())

    def forward(self, x: Tensor) -> Tensor:
        return self.product(x.flatten(0, 1)).unflatten(0, x.shape[:2])


def _in_8_bits(network: nn.Module) -> nn.Module:
    linear = (layer for layer in network.modules() if isinstance(layer, nn.Linear))
    return copy.deepcopy(network, {id(layer): _Int8Linear(layer) for layer in linear})
