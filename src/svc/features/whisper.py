"""The first layers of Whisper's encoder, on audio of its own length and not padded to 30 s."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svc.dsp.mel import mel_filters
from svc.dsp.stft import Stft
from svc.utils import torch_compat

_SAMPLE_RATE, _WINDOW, _MEL_HOP = 16000, 400, 160
_FLOOR = -6.5  # of log10 power. Whisper's own follows the loudest frame, which a stream has not heard yet
SILENCE = (_FLOOR + 4) / 4  # in every band of `log_mel`
_SPAN, _OVERLAP = 200, 30  # frames
_SPIKE = 0.3  # of a frame's norm: no ordinary update adds as much to one channel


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


class States(NamedTuple):
    """Both are `[batch, frames, width]`.

    Whisper turns about one frame in a hundred into a sink for idle attention, by adding a spike of hundreds to it.
    Later layers need those, but the frame's own sound is lost under it, and so is a recording's average.
    """

    whole: Tensor  # as Whisper has them
    features: Tensor  # without the spikes


class _Layer(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width, self.heads = shape.width, shape.heads
        self.self_attn_layer_norm, self.final_layer_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.q_proj, self.v_proj, self.out_proj = (nn.Linear(width, width) for _ in range(3))
        self.k_proj = nn.Linear(width, width, bias=False)
        self.fc1, self.fc2 = nn.Linear(width, shape.hidden), nn.Linear(shape.hidden, width)

    def forward(self, states: States) -> States:
        query, key, value = self.before_attention(states.whole)
        return self.after_attention(states, F.scaled_dot_product_attention(query, key, value))

    def before_attention(self, x: Tensor) -> list[Tensor]:
        """Queries, keys and values, each `[batch, heads, frames, head width]`."""
        normed = self.self_attn_layer_norm(x)
        parts = self.q_proj(normed), self.k_proj(normed), self.v_proj(normed)
        return [part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in parts]

    def after_attention(self, states: States, heard: Tensor) -> States:
        attended = self.out_proj(heard.transpose(1, 2).flatten(2))
        whole, features = states.whole + attended, states.features + attended
        update = self.fc2(F.gelu(self.fc1(self.final_layer_norm(whole)))).float()
        room = _SPIKE * features.norm(dim=2, keepdim=True) / update.abs().amax(2, keepdim=True).clamp(min=1e-9)
        return States(whole + update, features + update * room.clamp(max=1) ** 2)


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
        self.longest = min(_SPAN, shape.positions)
        self.layers = nn.ModuleList(_Layer(shape) for _ in range(shape.layers))

    def log_mel(self, waveform: Tensor) -> Tensor:
        """`[samples]` to `[1, bands, frames]`, at 100 frames a second."""
        real, imag = self.stft(waveform.unsqueeze(0))
        return ((self.filters @ (real * real + imag * imag)).clamp(min=10**_FLOOR).log10() + 4) / 4

    def front(self, log_mel: Tensor) -> Tensor:
        """To `[batch, frames, width]`, at 50 frames a second."""
        return F.gelu(self.conv2(F.gelu(self.conv1(log_mel)))).transpose(1, 2)

    def forward(self, x: Tensor) -> Tensor:
        """From the `front`. The layers cancel most of the position, so subtracting it would bring it back."""
        x = x + self.embed_positions.weight[: x.shape[1]]
        states = States(x, x)
        for layer in self.layers:
            states = layer(states)
        return states.features

    def in_windows(self, x: Tensor) -> Tensor:
        """From the `front` of any length to `[frames, width]`, a few seconds at a time.

        Features depend on how much is heard at once, and a voice may have learned from short clips alone.
        """
        frames, longest = x.shape[1], self.longest
        if frames <= longest:
            return self(x)[0]
        overlap = min(_OVERLAP, longest // 2)
        count = -(-(frames - overlap) // (longest - overlap))
        span = overlap - (overlap - frames) // count
        starts = [number * (frames - span) // (count - 1) for number in range(count)]
        place = torch.arange(span, device=x.device).unsqueeze(1)
        fade = (1 + torch.minimum(place, span - 1 - place)).clamp(max=overlap).float()
        heard = self(torch.cat([x[:, start : start + span] for start in starts]))
        return faded([(start, states, fade) for start, states in zip(starts, heard)], frames)


def faded(windows: list[tuple[int, Tensor, Tensor]], frames: int) -> Tensor:
    """The weighted mean where windows overlap. Each is its first frame, `[span, width]`, and weights of `[span, 1]`."""
    total = windows[0][1].new_zeros(frames, windows[0][1].shape[1])
    weight = torch.zeros_like(total[:, :1])
    for start, states, fade in windows:
        total[start : start + len(fade)] += fade * states
        weight[start : start + len(fade)] += fade
    return total / weight


def build(shape: Shape, weights: dict[str, Tensor]) -> Whisper:
    """Weights that do not fit raise RuntimeError."""
    with torch_compat.without_initial_weights():
        network = Whisper(shape)
    torch_compat.load_weights(network, weights)
    return network.requires_grad_(False)
