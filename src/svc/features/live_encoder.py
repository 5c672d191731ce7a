"""Runs a wav2vec2 or HuBERT encoder on audio as it arrives.

Only the newest frames go through the network. Older ones are settled: each layer keeps their keys and values, so
seconds of context cost almost nothing. A frame stays open, and is computed again, until enough has followed it.
"""

from __future__ import annotations

import copy

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from svc.features.encoder import SAMPLE_RATE, ContentEncoder
from svc.features.feature_extractor import Moments
from svc.features.live_layers import layers_of
from svc.utils import torch_compat

_CONTEXT_FRAMES = 130
_FADING_FRAMES, _FADE_PER_FRAME = 60, 0.25
_LASTING_FRAMES = 40  # of the priming. A note that outlasts the context would otherwise have only itself to attend to
_GUESSED_FRAMES = 20
_MEMORY_SECONDS = 20.0  # of sound, over which the input's statistics are taken


class LiveEncoder:
    """`standardise` is whether it is fed as `ContentEncoder.__call__` feeds it, and not as `hidden_states` does.

    If it `guesses`, the future is taken to be like the recent past. Otherwise it is an ending, which blurs the present.
    """

    def __init__(
        self, encoder: ContentEncoder, open_frames: int, standardise: bool, int8: bool = False, guesses: bool = True
    ) -> None:
        self.encoder, self.open_frames, self.standardise, self.guesses = encoder, open_frames, standardise, guesses
        self.front, self.transformer = encoder.front, encoder.network.encoder.transformer
        self._layers, position = layers_of(encoder, int8), self.transformer.pos_conv_embed.conv
        self._groups, self._reach = position.groups, position.padding[0]
        length, direction = (position.get_parameter(key).detach() for key in torch_compat.weight_norm_keys(position))
        taps = torch._weight_norm(direction, length, 2).unflatten(0, (self._groups, -1))
        self._taps = taps.permute(0, 3, 2, 1).contiguous()  # [groups, taps, inputs, outputs]
        self._samples = torch.zeros((self.front.field - self.front.hop) // 2 * standardise)
        self._moments: Moments | None = None
        self._features = taps.new_zeros(self._reach, position.in_channels)  # those settled, and then the open ones
        self._settled: list[Tensor | None] = [None] * len(self._layers)  # keys and values
        self._lasting = 0  # of the first settled frames, which are never dropped
        self.first_open, self.usual = 0, np.zeros(encoder.width, np.float32)

    def __call__(self, samples: np.ndarray, sounding: bool, gain: float = 1.0) -> tuple[int, np.ndarray]:
        """Takes 16 kHz audio. Returns a frame's number, and `[frames, width]` from there to the newest.

        It finds the level for itself, and so has no use for the `gain` that would bring it to the working one.
        """
        with torch.inference_mode():
            self._hear(torch.from_numpy(samples), sounding)
            first, count = self.first_open, len(self._features) - self._reach
            if not count:
                return first, np.zeros((0, self.encoder.width), np.float32)
            x, settling = self._placed(count), max(0, count - self.open_frames)
            bias = self._fading(count).to(x.device)
            for number, layer in enumerate(self._layers):
                x, known = layer(x, self._settled[number], bias)
                known = known[:, : known.shape[1] - count + settling]
                dropped = max(0, known.shape[1] - self._lasting - _CONTEXT_FRAMES)
                known[:, dropped : dropped + self._lasting] = known[:, : self._lasting].clone()
                self._settled[number] = known[:, dropped:]
            self._features, self.first_open = self._features[settling:], first + settling
            return first, self.encoder.projected(x).cpu().numpy()

    def prime(self, samples: np.ndarray) -> None:
        """Gives the first frames a past to attend to, without which they stay muddled for a second or two.

        Its frames get negative numbers, its level is forgotten, and its average content becomes `usual`.
        """
        frames = len(samples) // self.front.hop
        self.usual = self(samples[: frames * self.front.hop], True)[1].mean(0)
        self._lasting, self._moments = min(_LASTING_FRAMES, self.first_open), None
        self.first_open -= frames

    def branch(self) -> LiveEncoder:
        """Another that goes on from here."""
        twin = copy.copy(self)
        twin._settled = list(self._settled)
        return twin

    def _fading(self, count: int) -> Tensor:
        """An onset can draw most of the attention, and the sound would jump if it left the context all at once."""
        settled = 0 if self._settled[0] is None else self._settled[0].shape[1]
        age = settled - torch.arange(settled + count)
        bias = -_FADE_PER_FRAME * (age - (_CONTEXT_FRAMES - _FADING_FRAMES)).clamp(min=0)
        bias[: self._lasting] = 0
        return bias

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
        self._features = torch.cat([self._features, projection.projection(x.to(self.front.dtype)).float()])

    def _placed(self, count: int) -> Tensor:
        """The open frames with their position added. Taps beyond the newest read zeros, or the guessed future."""
        guess = self._features[-_GUESSED_FRAMES:].mean(0).expand(_GUESSED_FRAMES * self.guesses, -1)
        taps = min(self._taps.shape[1], self._reach + count + len(guess))
        padded = F.pad(torch.cat([self._features, guess]), (0, 0, 0, taps))[: count + taps - 1]
        rows, width = padded.unflatten(1, (self._groups, -1)).transpose(0, 1).flatten(1), self._taps.shape[2]
        patches = rows.unfold(1, taps * width, width).contiguous()
        position = torch.bmm(patches, self._taps[:, :taps].flatten(1, 2)).transpose(0, 1).flatten(1)
        x = self._features[self._reach :] + F.gelu(position + self.transformer.pos_conv_embed.conv.bias)
        return self.transformer.layer_norm(x) if self.transformer.layer_norm_first else x


def _standardised(waveform: Tensor, moments: Moments) -> tuple[Tensor, Moments]:
    weight, total, products = moments
    mean = total.mean() / weight
    variance = (products.diagonal().mean() / weight - mean**2).clamp(min=0) + 1e-7
    products = products - mean * (total + total.unsqueeze(1)) + weight * mean**2
    standard = Moments(weight, (total - weight * mean) / variance.sqrt(), products / variance)
    return ((waveform - mean) / variance.sqrt()).float(), standard
