"""Runs a content encoder on audio as it arrives.

Only the newest frames go through the network. Older ones are settled: each layer keeps their keys and values, so
seconds of context cost almost nothing. A frame stays open, and is computed again, until enough has followed it.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svc.features.encoder import SAMPLE_RATE, ContentEncoder
from svc.features.front import Moments

_CONTEXT_FRAMES = 250
_MEMORY_SECONDS = 20.0  # of sound, over which the input's statistics are taken


class LiveEncoder:
    """`standardise` is whether it is fed as `ContentEncoder.__call__` feeds it, and not as `hidden_states` does."""

    def __init__(self, encoder: ContentEncoder, open_frames: int, standardise: bool) -> None:
        self.encoder, self.open_frames, self.standardise = encoder, open_frames, standardise
        self.front, self.transformer = encoder.front, encoder.network.encoder.transformer
        position = self.transformer.pos_conv_embed.conv
        self._groups, self._reach = position.groups, position.padding[0]
        taps = position.weight.detach().unflatten(0, (self._groups, -1))
        self._taps = taps.permute(0, 3, 2, 1).contiguous()  # [groups, taps, inputs, outputs]
        self._samples = torch.zeros((self.front.field - self.front.hop) // 2 * standardise)
        self._moments: Moments | None = None
        self._features = taps.new_zeros(self._reach, position.in_channels)  # those settled, and then the open ones
        self._settled: list[Tensor | None] = [None] * len(self.transformer.layers)  # [2, heads, frames, width]
        self.first_open = 0

    def __call__(self, samples: np.ndarray, sounding: bool) -> tuple[int, np.ndarray]:
        """Takes 16 kHz audio. Returns a frame's number, and `[frames, width]` from there to the newest."""
        with torch.inference_mode():
            self._hear(torch.from_numpy(samples), sounding)
            first, count = self.first_open, len(self._features) - self._reach
            if not count:
                return first, np.zeros((0, self.encoder.width), np.float32)
            x, settling = self._placed(count), max(0, count - self.open_frames)
            for number, layer in enumerate(self.transformer.layers):
                if layer.layer_norm_first:
                    x = x + self._attend(number, layer.attention, layer.layer_norm(x), settling)
                    x = x + _feed_forward(layer.feed_forward, layer.final_layer_norm(x))
                else:
                    x = layer.layer_norm(x + self._attend(number, layer.attention, x, settling))
                    x = layer.final_layer_norm(x + _feed_forward(layer.feed_forward, x))
            self._features, self.first_open = self._features[settling:], first + settling
            return first, self.encoder.projected(x).cpu().numpy()

    def _hear(self, samples: Tensor, sounding: bool) -> None:
        """Adds the frames that are now whole. A pause does not wear away what was learned of the level."""
        front, held = self.front, torch.cat([self._samples, samples])
        count = max(0, (len(held) - front.field) // front.hop + 1)
        self._samples = held[count * front.hop :]
        if not count:
            return
        waveform, kept = held[: (count - 1) * front.hop + front.field], 1 - len(samples) / SAMPLE_RATE / _MEMORY_SECONDS
        moments = front.moments(waveform)
        if self._moments is not None:
            moments = self._moments.then(moments, kept) if sounding else self._moments
        self._moments = moments
        if self.standardise:
            waveform, moments = _standardised(waveform, moments)
        projection = self.encoder.network.encoder.feature_projection
        x = projection.layer_norm(front(waveform.to(self.encoder.device), moments)[0])
        self._features = torch.cat([self._features, _linear(projection.projection, x)])

    def _placed(self, count: int) -> Tensor:
        """The open frames with their position added. The taps that would read only the future are left out."""
        taps = min(self._taps.shape[1], self._reach + count)
        padded = F.pad(self._features, (0, 0, 0, taps - self._reach - 1)).unflatten(1, (self._groups, -1))
        patches = padded.unfold(0, taps, 1).permute(1, 0, 3, 2).flatten(2)
        position = torch.bmm(patches, self._taps[:, :taps].flatten(1, 2)).transpose(0, 1).flatten(1)
        x = self._features[self._reach :] + F.gelu(position + self.transformer.pos_conv_embed.conv.bias)
        return self.transformer.layer_norm(x) if self.transformer.layer_norm_first else x

    def _attend(self, number: int, attention: Any, x: Tensor, settling: int) -> Tensor:
        query, key, value = (
            _linear(layer, x).reshape(len(x), attention.num_heads, -1).transpose(0, 1)
            for layer in (attention.q_proj, attention.k_proj, attention.v_proj)
        )
        known, earlier = torch.stack([key, value]), self._settled[number]
        known = known if earlier is None else torch.cat([earlier, known], 2)
        self._settled[number] = known[:, :, : known.shape[2] - len(x) + settling][:, :, -_CONTEXT_FRAMES:]
        heard = (query * attention.scaling @ known[0].transpose(1, 2)).softmax(2) @ known[1]
        return _linear(attention.out_proj, heard.transpose(0, 1).flatten(1))


def _standardised(waveform: Tensor, moments: Moments) -> tuple[Tensor, Moments]:
    weight, total, products = moments
    mean = total.mean() / weight
    variance = (products.diagonal().mean() / weight - mean**2).clamp(min=0) + 1e-7
    products = products - mean * (total + total.unsqueeze(1)) + weight * mean**2
    standard = Moments(weight, (total - weight * mean) / variance.sqrt(), products / variance)
    return ((waveform - mean) / variance.sqrt()).float(), standard


def _linear(layer: nn.Linear, x: Tensor) -> Tensor:
    """For a dozen rows, this order takes two thirds of the time that `layer` does."""
    return torch.addmm(layer.bias.unsqueeze(1), layer.weight, x.to(layer.weight.dtype).contiguous().T).T.float()


def _feed_forward(block: Any, x: Tensor) -> Tensor:
    return _linear(block.output_dense, F.gelu(_linear(block.intermediate_dense, x)))
