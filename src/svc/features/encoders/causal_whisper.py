"""Whisper's first layers with each frame attending only to its past, so that a stream computes every frame once.

Positions are absolute, so a new window starts before the old one ends. A frame goes through both, and has the older
one's result. Frame `i` ends with the `i`th hop, and before the first there was silence.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svc.features.encoders.whisper import States, WhisperEncoder

MELS_PER_FRAME = 2
_LEAD_MELS = 3  # that the convolutions read again
LEAD_SAMPLES = WhisperEncoder.field + (_LEAD_MELS - 1) * WhisperEncoder.hop // MELS_PER_FRAME  # before a frame's hop
WINDOW_FRAMES, STEP_FRAMES = 200, 160


class CausalWhisper(nn.Module):
    """A frame's features are its log mel frames, and the output of each of the `layers`; 0 is the convolutions."""

    def __init__(self, network: Any, layers: tuple[int, ...]) -> None:
        super().__init__()
        self.network, self.layers = network, layers

    def forward(self, samples: Tensor, positions: Tensor, older: Tensor, *past: Tensor) -> tuple[Tensor, Tensor]:
        """Encode one frame from its hop and `LEAD_SAMPLES`. The other arguments are `Windows.inputs`.

        Returns `[1, features]`, and what `Windows.advance` takes.
        """
        mel, x = self._embedded(samples)
        placed = (x + self.network.embed_positions(positions)).unsqueeze(1)  # each window is an item of a batch
        unheard = (torch.arange(WINDOW_FRAMES, device=x.device) >= positions.reshape(2, 1, 1, 1)) * -1e9
        states, outputs, known = States(placed, placed), [x], []
        for layer, keys, values in zip(self._attending(), past[::2], past[1::2]):
            query, key, value = layer.before_attention(states.residual)
            query = query * query.shape[3] ** -0.5
            scores = torch.cat([query @ keys + unheard, (query * key).sum(3, keepdim=True)], 3).softmax(3)
            states = layer.after_attention(states, scores[..., :-1] @ values + scores[..., -1:] * value)
            outputs.append(older @ states.features[:, 0])
            known += [key, value]
        return self._joined(mel, outputs), torch.stack(known)

    def whole(self, samples: Tensor) -> Tensor:
        """Give `[frames, features]` for a whole recording at once, for training."""
        hops = len(samples) // WhisperEncoder.hop
        mel, x = self._embedded(F.pad(samples[: hops * WhisperEncoder.hop], (LEAD_SAMPLES, 0)))
        windows = []
        for start in range(0, hops, STEP_FRAMES):
            own = x[start : start + WINDOW_FRAMES]
            placed = (own + self.network.embed_positions.weight[: len(own)]).unsqueeze(0)
            states, outputs = States(placed, placed), [own]
            for layer in self._attending():
                query, key, value = layer.before_attention(states.residual)
                states = layer.after_attention(
                    states, F.scaled_dot_product_attention(query, key, value, is_causal=True)
                )
                outputs.append(states.features[0])
            windows.append([each[(WINDOW_FRAMES - STEP_FRAMES) * bool(start) :] for each in outputs])
        return self._joined(mel, [torch.cat(each) for each in zip(*windows)])

    def _attending(self) -> list[Any]:
        return list(self.network.layers)[: max(self.layers)]

    def _embedded(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        mel = self.network.log_mel(samples)[0]
        x = _convolved(_convolved(mel, self.network.conv1), self.network.conv2).T
        return mel[:, _LEAD_MELS:].T.reshape(x.shape[0], -1), x

    def _joined(self, mel: Tensor, outputs: list[Tensor]) -> Tensor:
        width = self.network.conv2.out_channels
        return torch.cat([mel, *(F.layer_norm(outputs[layer], (width,)) for layer in self.layers)], 1)


class Windows:
    """The keys and values of a stream's two windows, which take turns to be the older."""

    def __init__(self, whisper: CausalWhisper) -> None:
        heads, layers = whisper.network.layers[0].heads, max(whisper.layers)
        width = whisper.network.conv2.out_channels // heads
        self._keys = np.zeros((layers, 2, heads, width, WINDOW_FRAMES), np.float32)
        self._values = np.zeros((layers, 2, heads, WINDOW_FRAMES, width), np.float32)
        self._frame = 0

    def inputs(self) -> tuple[np.ndarray, ...]:
        positions = self._positions()
        older = np.eye(2, dtype=np.float32)[[np.argmax(np.where(positions < WINDOW_FRAMES, positions, -1))]]
        past = (each for pair in zip(self._keys, self._values) for each in pair)  # apart, or a graph would copy them
        return np.minimum(positions, WINDOW_FRAMES - 1), older, *past

    def advance(self, known: np.ndarray) -> None:
        known = known.reshape(len(self._keys), 2, 2, *self._keys.shape[2:4])
        for window, position in enumerate(self._positions()):
            if position < WINDOW_FRAMES:
                self._keys[:, window, :, :, position] = known[:, 0, window]
                self._values[:, window, :, position] = known[:, 1, window]
        self._frame += 1

    def _positions(self) -> np.ndarray:
        """The frame's place in each window. From `WINDOW_FRAMES` on, that window has ended or not begun."""
        places = self._frame - np.array([0, STEP_FRAMES], np.int64)
        return np.where(places < 0, WINDOW_FRAMES, places % (2 * STEP_FRAMES))


def _convolved(x: Tensor, layer: Any) -> Tensor:
    """Convolve `[channels, frames]` with no padding. For a few frames, a matrix product is much the faster."""
    size, stride = layer.kernel_size[0], layer.stride[0]
    patches = torch.stack([x[:, tap : x.shape[1] - size + tap + 1 : stride] for tap in range(size)], 2)
    return F.gelu(F.linear(patches.transpose(0, 1).flatten(1), layer.weight.flatten(1), layer.bias)).T
