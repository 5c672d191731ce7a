"""Runs Whisper's encoder on audio as it arrives.

Its positions are absolute, so it hears the stream in fixed windows of a few seconds, which overlap by half and fade
into each other. Only the newest frames go through the network: each window keeps the keys and values of the rest.
"""

from __future__ import annotations

import copy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svc.features import whisper
from svc.features.encoder import ContentEncoder
from svc.utils import devices, torch_compat

_HOP, _MARGIN = 320, 40
_LEAD_FRAMES = 2  # what the front reads before its first
_SILENT_FRAMES = 12  # after the newest. Whisper always heard some, and is muddled by an ending with none
_PAUSE_FRAMES = 50  # before the stream, for the same reason
_FALL_SHARE = 8  # a window fades in over half of its length, since it knows more as it goes on, and out over an eighth


class _Part(NamedTuple):
    """What a window has still to hear. Frames are numbered from the start of the stream."""

    window: int  # where it starts
    start: int
    frames: int  # how many are the stream's
    size: int  # and with the silence after them


class LiveWhisper:
    """It is used as a `LiveEncoder` is, and the last `open_frames` of each answer are given again in the next."""

    def __init__(self, encoder: ContentEncoder, open_frames: int, standardise: bool, int8: bool = False) -> None:
        self.encoder, self.open_frames, self._network = encoder, open_frames, encoder.network
        self._precision = encoder.precision
        if int8 and torch_compat.has_int8_products(encoder.device.type):
            self._network, self._precision = _in_8_bits(encoder.network), "32"
        self._samples = np.zeros(_LEAD_FRAMES * _HOP + _MARGIN * standardise, np.float32)
        self._settled: dict[tuple[int, int], list[Tensor]] = {}  # keys and values, by window and layer
        self._origin = 0  # of the first window
        self.first_open, self.usual = 0, np.zeros(encoder.width, np.float32)

    def __call__(self, samples: np.ndarray, sounding: bool, gain: float = 1.0) -> tuple[int, np.ndarray]:
        """Takes 16 kHz audio, which `gain` levels. Returns a frame's number, and `[frames, width]` from there on."""
        held, first, network = np.concatenate([self._samples, samples]), self.first_open, self._network
        count = (len(held) - 2 * _MARGIN) // _HOP - _LEAD_FRAMES
        settling = max(0, count - self.open_frames)
        self._samples, self.first_open = held[settling * _HOP :], first + settling
        if count <= 0:
            return first, np.zeros((0, self.encoder.width), np.float32)
        with torch.inference_mode():
            log_mel = network.log_mel(torch.from_numpy((held - held.mean()) * np.float32(gain)).to(self.encoder.device))
            log_mel = F.pad(F.pad(log_mel, (0, 2), "replicate"), (0, 2 * _SILENT_FRAMES), value=whisper.SILENCE)
            front, parts = network.front(log_mel)[0, _LEAD_FRAMES:], self._parts(first, first + count)
            with devices.autocast(self._precision, self.encoder.device):
                states = self._states([front[part.start - first :][: part.size] for part in parts], parts)
            return first, self.encoder.projected(self._faded(states, parts, count)).cpu().numpy()

    def prime(self, samples: np.ndarray) -> None:
        """Their average content becomes `usual`. The windows hear only a pause, whose frames get negative numbers."""
        self.usual = self.encoder(samples).mean(0)
        self._origin = self.first_open = -_PAUSE_FRAMES
        self(np.zeros(_PAUSE_FRAMES * _HOP, np.float32), False)

    def branch(self) -> LiveWhisper:
        """Another that goes on from here."""
        return copy.copy(self)

    def _parts(self, first: int, stop: int) -> list[_Part]:
        span, parts = self._network.longest, []
        step = max(1, span // 2)
        ended = max(0, (first - self._origin - span) // step + 1)
        for window in range(self._origin + ended * step, stop, step):
            start, end = max(window, first), min(window + span, stop)
            parts.append(_Part(window, start, end - start, end - start + _SILENT_FRAMES * (end == stop)))
        return parts

    def _states(self, fronts: list[Tensor], parts: list[_Part]) -> list[Tensor]:
        """All parts go through each layer together, and are apart only in attention."""
        table, sizes = self._network.embed_positions.weight, [part.size for part in parts]
        places = torch.cat([torch.arange(part.size) + part.start - part.window for part in parts])
        position = table[places.clamp(max=len(table) - 1).to(table.device)]
        x, settled = (torch.cat(fronts) + position).unsqueeze(0), {}
        states = whisper.States(x, x)
        for number, layer in enumerate(self._network.layers):
            heard, inputs = [], layer.before_attention(states.whole)
            for part, query, *known in zip(parts, *(each.split(sizes, 2) for each in inputs)):
                if earlier := self._settled.get((part.window, number)):
                    known = [torch.cat(pair, 2) for pair in zip(earlier, known)]
                heard.append(F.scaled_dot_product_attention(query, *known))
                settled[part.window, number] = [each[:, :, : max(0, self.first_open - part.window)] for each in known]
            states = layer.after_attention(states, torch.cat(heard, 2))
        self._settled = settled
        return list(states.features[0].split(sizes))

    def _faded(self, states: list[Tensor], parts: list[_Part], count: int) -> Tensor:
        span, windows = self._network.longest, []
        for part, state in zip(parts, states):
            place = torch.arange(part.frames, device=state.device).unsqueeze(1) + part.start - part.window
            fade = (torch.minimum(2 * (place + 1), _FALL_SHARE * (span - place)) / span).clamp(max=1) ** 2
            windows.append((part.start - parts[0].start, state[: part.frames], fade))
        return whisper.faded(windows, count)


class _Int8Linear(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias
        self.product = torch_compat.int8_product(layer.weight.float(), bias.float())

    def forward(self, x: Tensor) -> Tensor:
        return self.product(x.flatten(0, 1)).unflatten(0, x.shape[:2])


def _in_8_bits(network: nn.Module) -> nn.Module:
    linear = (layer for layer in network.modules() if isinstance(layer, nn.Linear))
    return copy.deepcopy(network, {id(layer): _Int8Linear(layer) for layer in linear})
