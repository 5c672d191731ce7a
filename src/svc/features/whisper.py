"""The first layers of Whisper's encoder, on audio of its own length and not padded to 30 s."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svc.dsp.mel import mel_filters
from svc.dsp.stft import Stft

_SAMPLE_RATE, _WINDOW, _MEL_HOP = 16000, 400, 160
_FLOOR = -6.5  # of log10 power. Whisper's own follows the loudest frame, which a stream has not heard yet

Product = Callable[[Tensor], Tensor]


class Shape(NamedTuple):
    bands: int
    width: int
    heads: int
    hidden: int
    layers: int
    positions: int


def shape_in(config: dict[str, Any], layer: int) -> Shape:
    """From a Hugging Face config, cut off after `layer`."""
    sizes = ("num_mel_bins", "d_model", "encoder_attention_heads", "encoder_ffn_dim")
    bands, width, heads, hidden = (int(config[name]) for name in sizes)
    return Shape(bands, width, heads, hidden, layer, int(config["max_source_positions"]))


def renamed(weights: dict[str, Tensor], layers: int) -> dict[str, Tensor]:
    """Those of the encoder, up to the layer in use."""
    kept = {}
    for name, weight in weights.items():
        parts = name.split(".")
        parts = parts[1:] if parts[0] == "model" else parts
        if parts[0] == "encoder" and parts[1] != "layer_norm" and (parts[1] != "layers" or int(parts[2]) < layers):
            kept[".".join(part for part in parts[1:] if part != "self_attn")] = weight
    return kept


class _Layer(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width, self.heads = shape.width, shape.heads
        self.self_attn_layer_norm, self.final_layer_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.q_proj, self.v_proj, self.out_proj = (nn.Linear(width, width) for _ in range(3))
        self.k_proj = nn.Linear(width, width, bias=False)
        self.fc1, self.fc2 = nn.Linear(width, shape.hidden), nn.Linear(shape.hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        """`[batch, frames, width]`"""
        normed = self.self_attn_layer_norm(x)
        parts = (each(normed).unflatten(2, (self.heads, -1)) for each in (self.q_proj, self.k_proj, self.v_proj))
        query, key, value = (part.transpose(1, 2) for part in parts)
        x = x + self.out_proj(F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2))
        return x + self.fc2(F.gelu(self.fc1(self.final_layer_norm(x))))


class Whisper(nn.Module):
    filters: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.stft = Stft(_WINDOW, _MEL_HOP, padding="none")
        filters = torch.from_numpy(mel_filters(_SAMPLE_RATE, _WINDOW, shape.bands)).float()
        self.register_buffer("filters", filters, persistent=False)
        self.conv1 = nn.Conv1d(shape.bands, shape.width, 3, padding=1)
        self.conv2 = nn.Conv1d(shape.width, shape.width, 3, 2, padding=1)
        self.embed_positions = nn.Embedding(shape.positions, shape.width)
        self.layers = nn.ModuleList(_Layer(shape) for _ in range(shape.layers))

    def log_mel(self, waveform: Tensor) -> Tensor:
        """`[samples]` to `[1, bands, frames]`, at 100 frames a second."""
        real, imag = self.stft(waveform.unsqueeze(0))
        return ((self.filters @ (real * real + imag * imag)).clamp(min=10**_FLOOR).log10() + 4) / 4

    def front(self, log_mel: Tensor) -> Tensor:
        """To `[batch, frames, width]`, at 50 frames a second."""
        return F.gelu(self.conv2(F.gelu(self.conv1(log_mel)))).transpose(1, 2)

    def forward(self, x: Tensor) -> Tensor:
        """From the `front`. The position is taken out again, since a sound is the same wherever it falls."""
        position = self.embed_positions.weight[: x.shape[1]]
        x = x + position
        for layer in self.layers:
            x = layer(x)
        return x - position
