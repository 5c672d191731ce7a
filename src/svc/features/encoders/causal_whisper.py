"""Whisper's first layers with each frame attending only to its past, so that a stream computes every frame once."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from svc.features.encoders.whisper import States, WhisperEncoder

MELS_PER_FRAME = 2
_LEAD_MELS = 3  # that the convolutions read again
_WINDOW_FRAMES, _STEP_FRAMES = 200, 160  # positions are absolute, so a new window starts before the old one ends


class CausalWhisper:
    """Frame `i` ends with the `i`th hop, and depends on nothing later. Before the first, there was silence.

    Its features are the newest log mel frames, and the output of each of the `layers`, of which 0 is the convolutions.
    """

    def __init__(self, network: Any, layers: tuple[int, ...]) -> None:
        self._network, self._layers = network, layers
        self._held = np.zeros(
            WhisperEncoder.field + (_LEAD_MELS - 1) * WhisperEncoder.hop // MELS_PER_FRAME, np.float32
        )
        self._frames = 0
        self._cache: dict[tuple[int, int], list[Tensor]] = {}  # keys and values, by window and layer

    @torch.inference_mode()
    def push(self, samples: np.ndarray) -> Tensor | None:
        """Return `[frames, features]` for the hops that these samples complete, if any."""
        network, hop, held = self._network, WhisperEncoder.hop, np.concatenate([self._held, samples])
        count = (len(held) - WhisperEncoder.field - (_LEAD_MELS - 1) * hop // MELS_PER_FRAME) // hop
        self._held = held[count * hop :]
        if not count:
            return None
        waveform = torch.from_numpy(held).to(network.filters.device)
        mel = network.log_mel(waveform)[0, :, : _LEAD_MELS + MELS_PER_FRAME * count]
        x = _convolved(_convolved(mel, network.conv1), network.conv2).T
        outputs = [x, *self._attend(x)]
        self._frames += count
        normed = (F.layer_norm(outputs[layer], x.shape[1:]) for layer in self._layers)
        return torch.cat([mel[:, _LEAD_MELS:].T.reshape(count, -1), *normed], 1)

    def _attend(self, x: Tensor) -> list[Tensor]:
        """Run the layers. A frame in two windows goes through both, and has the older one's result."""
        first, stop, device = self._frames, self._frames + len(x), x.device
        windows = range(max(0, (first - _WINDOW_FRAMES) // _STEP_FRAMES + 1) * _STEP_FRAMES, stop, _STEP_FRAMES)
        places = [torch.arange(max(first, start), min(stop, start + _WINDOW_FRAMES)) - start for start in windows]
        sizes, positions = [len(each) for each in places], torch.cat(places)
        frames = torch.cat([each + start for each, start in zip(places, windows)])
        kept = ((positions >= _WINDOW_FRAMES - _STEP_FRAMES) | (positions == frames)).nonzero()[:, 0].to(device)
        masks = [(torch.arange(int(each[-1]) + 1) <= each.unsqueeze(1)).to(device) for each in places]
        x = (x[(frames - first).to(device)] + self._network.embed_positions.weight[positions.to(device)]).unsqueeze(0)
        states, outputs, cache = States(x, x), [], {}
        for number, layer in enumerate(self._network.layers[: max(self._layers)]):
            attended = []
            inputs = (each.split(sizes, 2) for each in layer.before_attention(states.residual))
            for start, mask, query, *known in zip(windows, masks, *inputs):
                if earlier := self._cache.get((start, number)):
                    known = [torch.cat(pair, 2) for pair in zip(earlier, known)]
                attended.append(F.scaled_dot_product_attention(query, known[0], known[1], mask))
                cache[start, number] = known
            states = layer.after_attention(states, torch.cat(attended, 2))
            outputs.append(states.features[0, kept])
        self._cache = cache
        return outputs


def _convolved(x: Tensor, layer: Any) -> Tensor:
    """Convolve `[channels, frames]` with no padding. For a few frames, a matrix product is much the faster."""
    patches = x.unfold(1, layer.kernel_size[0], layer.stride[0]).transpose(0, 1).flatten(1)
    return F.gelu(F.linear(patches, layer.weight.flatten(1), layer.bias)).T
