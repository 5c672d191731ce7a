"""The first layers of Whisper's encoder, on audio of its own length and not padded to 30 s."""

from __future__ import annotations

import copy
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svc.dsp.mel import mel_filters
from svc.dsp.stft import Stft
from svc.features.encoders.base import ContentEncoder
from svc.utils import devices, torch_compat

_LOG_FLOOR = -6.5  # of log10 power. Whisper's own floor follows the loudest frame, which a stream cannot know
_SILENT_MEL = (_LOG_FLOOR + 4) / 4
_WINDOW_FRAMES = 200
_OVERLAP_FRAMES = 30
_LARGEST_UPDATE = 0.3  # of a frame's norm: no ordinary update adds as much to one channel

_LEAD_FRAMES = 2  # that a stream's convolutions read before their first output
_SILENT_FRAMES = 12  # after a stream's newest. Whisper was trained with silence at the end, and is worse without
_PAUSE_FRAMES = 50  # before a stream, for the same reason
_FADE_OUT_PARTS = 8  # a window fades in over half its length, as its context grows, and out over an eighth


class WhisperEncoder(ContentEncoder):
    layers_key = "encoder_layers"
    width_key = "width"
    revised_seconds = 0.2

    @staticmethod
    def read_settings(config: dict[str, Any], layer: int, model: str) -> dict[str, Any]:
        return {
            "bands": int(config["num_mel_bins"]),
            "width": int(config["d_model"]),
            "heads": int(config["encoder_attention_heads"]),
            "hidden": int(config["encoder_ffn_dim"]),
            "layers": layer,
            "positions": int(config["max_source_positions"]),
        }

    def select_weights(self, weights: dict[str, Tensor], layer: int) -> dict[str, Tensor]:
        kept = {}
        for name, weight in weights.items():
            parts = name.split(".")
            parts = parts[1:] if parts[0] == "model" else parts
            if parts[0] == "encoder" and parts[1] != "layer_norm" and (parts[1] != "layers" or int(parts[2]) < layer):
                kept[".".join(part for part in parts[1:] if part != "self_attn")] = weight
        return kept

    def build(self, settings: dict[str, Any], weights: dict[str, Tensor]) -> nn.Module:
        with torch_compat.without_initial_weights():
            network = _Network(**settings)
        torch_compat.load_weights(network, weights)
        return network.requires_grad_(False)

    def forward(self, waveform: Tensor) -> Tensor:
        x = self.network.embed(self.network.log_mel(waveform))
        with devices.autocast(self.precision, self.device):
            return self.network.in_windows(x)

    def stream(self, open_frames: int, standardise: bool, int8: bool = False) -> WhisperStream:
        return WhisperStream(self, open_frames, standardise, int8)


class States(NamedTuple):
    """Two residual streams, each `[batch, frames, width]`.

    Whisper turns about one frame in a hundred into an attention sink, by adding a spike of hundreds to it.
    Later layers need those, but the frame's own sound is lost under it, and so is a recording's mean.
    """

    residual: Tensor  # as Whisper has it
    features: Tensor  # without the spikes


class _Layer(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.heads = heads
        self.self_attn_layer_norm = nn.LayerNorm(width)
        self.q_proj, self.v_proj, self.out_proj = (nn.Linear(width, width) for _ in range(3))
        self.k_proj = nn.Linear(width, width, bias=False)
        self.final_layer_norm = nn.LayerNorm(width)
        self.fc1 = nn.Linear(width, hidden)
        self.fc2 = nn.Linear(hidden, width)

    def before_attention(self, x: Tensor) -> list[Tensor]:
        """Compute queries, keys and values, each `[batch, heads, frames, head width]`."""
        normed = self.self_attn_layer_norm(x)
        parts = self.q_proj(normed), self.k_proj(normed), self.v_proj(normed)
        return [part.reshape(*part.shape[:2], self.heads, -1).transpose(1, 2) for part in parts]

    def after_attention(self, states: States, attended: Tensor) -> States:
        attended = self.out_proj(attended.transpose(1, 2).flatten(2))
        residual, features = states.residual + attended, states.features + attended
        update = self.fc2(F.gelu(self.fc1(self.final_layer_norm(residual)))).float()
        peak = update.abs().amax(2, keepdim=True).clamp(min=1e-9)
        room = _LARGEST_UPDATE * features.norm(dim=2, keepdim=True) / peak
        return States(residual + update, features + update * room.clamp(max=1) ** 2)


class _Network(nn.Module):
    filters: Tensor

    def __init__(self, bands: int, width: int, heads: int, hidden: int, layers: int, positions: int) -> None:
        super().__init__()
        self.stft = Stft(WhisperEncoder.field, WhisperEncoder.hop // 2, padding="none")
        filters = mel_filters(WhisperEncoder.sample_rate, WhisperEncoder.field, bands)
        self.register_buffer("filters", torch.from_numpy(filters).float(), persistent=False)
        self.conv1 = nn.Conv1d(bands, width, 3, padding=1)
        self.conv2 = nn.Conv1d(width, width, 3, 2, padding=1)
        self.embed_positions = nn.Embedding(positions, width)
        self.window_frames = min(_WINDOW_FRAMES, positions)
        self.layers: Any = nn.ModuleList(_Layer(width, heads, hidden) for _ in range(layers))

    def log_mel(self, waveform: Tensor) -> Tensor:
        """Turn `[samples]` into `[1, bands, frames]`, at 100 frames a second."""
        real, imag = self.stft(waveform.unsqueeze(0))
        return ((self.filters @ (real * real + imag * imag)).clamp(min=10**_LOG_FLOOR).log10() + 4) / 4

    def embed(self, log_mel: Tensor) -> Tensor:
        """Run the convolutions, which give `[batch, frames, width]` at 50 frames a second."""
        return F.gelu(self.conv2(F.gelu(self.conv1(log_mel)))).transpose(1, 2)

    def forward(self, x: Tensor) -> Tensor:
        """Run the layers on `embed`'s output. They cancel most of the position, so subtracting it would restore it."""
        x = x + self.embed_positions.weight[: x.shape[1]]
        states = States(x, x)
        for layer in self.layers:
            query, key, value = layer.before_attention(states.residual)
            states = layer.after_attention(states, F.scaled_dot_product_attention(query, key, value))
        return states.features

    def in_windows(self, x: Tensor) -> Tensor:
        """Run the layers on any length, a few seconds at a time, to give `[frames, width]`.

        Features depend on the length of the input, and a voice may have learned from short clips alone.
        """
        frames = x.shape[1]
        if frames <= self.window_frames:
            return self(x)[0]
        overlap = min(_OVERLAP_FRAMES, self.window_frames // 2)
        count = -(-(frames - overlap) // (self.window_frames - overlap))
        span = overlap - (overlap - frames) // count
        starts = [number * (frames - span) // (count - 1) for number in range(count)]
        index = torch.arange(span, device=x.device).unsqueeze(1)
        fade = (1 + torch.minimum(index, span - 1 - index)).clamp(max=overlap).float()
        encoded = self(torch.cat([x[:, start : start + span] for start in starts]))
        return _crossfade([(start, states, fade) for start, states in zip(starts, encoded)], frames)


def _crossfade(windows: list[tuple[int, Tensor, Tensor]], frames: int) -> Tensor:
    """Average overlapping windows. Each is its first frame, `[span, width]`, and weights of `[span, 1]`."""
    total = windows[0][1].new_zeros(frames, windows[0][1].shape[1])
    weight = torch.zeros_like(total[:, :1])
    for start, states, fade in windows:
        total[start : start + len(fade)] += fade * states
        weight[start : start + len(fade)] += fade
    return total / weight


class _Part(NamedTuple):
    """The open frames within one window. Frames are numbered from the start of the stream."""

    window: int  # the window's first frame
    start: int
    frames: int
    size: int  # `frames`, plus the silence after them


class WhisperStream:
    """An `EncoderStream` that works in fixed windows overlapping by half, since Whisper's positions are absolute.

    Only the open frames go through the network: each window caches the keys and values of the rest.
    """

    def __init__(self, encoder: WhisperEncoder, open_frames: int, standardise: bool, int8: bool) -> None:
        self.encoder = encoder
        self.open_frames = open_frames
        self.first_open = 0
        self._network, self._precision = encoder.network, encoder.precision
        if int8 and torch_compat.has_int8_products(encoder.device.type):
            linear = (layer for layer in encoder.network.modules() if isinstance(layer, nn.Linear))
            self._network = copy.deepcopy(encoder.network, {id(layer): _Int8Linear(layer) for layer in linear})
            self._precision = "32"
        self._margin = (encoder.field - encoder.hop) // 2
        self._samples = np.zeros(_LEAD_FRAMES * encoder.hop + self._margin * standardise, np.float32)
        self._cache: dict[tuple[int, int], list[Tensor]] = {}  # keys and values, by window and layer
        self._origin = 0  # of the first window

    def push(self, samples: np.ndarray, sounding: bool, gain: float = 1.0) -> tuple[int, np.ndarray]:
        encoder, first = self.encoder, self.first_open
        held = np.concatenate([self._samples, samples])
        count = (len(held) - 2 * self._margin) // encoder.hop - _LEAD_FRAMES
        closing = max(0, count - self.open_frames)
        self._samples = held[closing * encoder.hop :]
        self.first_open += closing
        if count <= 0:
            return first, np.zeros((0, encoder.width), np.float32)
        with torch.inference_mode():
            waveform = torch.from_numpy(encoder.standardise(held) * np.float32(gain)).to(encoder.device)
            log_mel = F.pad(self._network.log_mel(waveform), (0, 2), "replicate")
            x = self._network.embed(F.pad(log_mel, (0, 2 * _SILENT_FRAMES), value=_SILENT_MEL))[0, _LEAD_FRAMES:]
            parts = self._parts(first, first + count)
            with devices.autocast(self._precision, encoder.device):
                states = self._run_layers(torch.cat([x[part.start - first :][: part.size] for part in parts]), parts)
            return first, encoder.project(self._join(states, parts, count)).cpu().numpy()

    def prime(self, samples: np.ndarray) -> np.ndarray:
        """Start with a pause, which is all the past that Whisper needs."""
        self._origin = self.first_open = -_PAUSE_FRAMES
        self.push(np.zeros(_PAUSE_FRAMES * self.encoder.hop, np.float32), False)
        return self.encoder.encode(samples).mean(0)

    def _parts(self, first: int, stop: int) -> list[_Part]:
        span = self._network.window_frames
        step = max(1, span // 2)
        ended = max(0, (first - self._origin - span) // step + 1)
        parts = []
        for window in range(self._origin + ended * step, stop, step):
            start, end = max(window, first), min(window + span, stop)
            parts.append(_Part(window, start, end - start, end - start + _SILENT_FRAMES * (end == stop)))
        return parts

    def _run_layers(self, x: Tensor, parts: list[_Part]) -> list[Tensor]:
        """Run all parts through each layer together. They are separated only for attention."""
        table = self._network.embed_positions.weight
        sizes = [part.size for part in parts]
        positions = torch.cat([torch.arange(part.size) + part.start - part.window for part in parts])
        x = (x + table[positions.clamp(max=len(table) - 1).to(table.device)]).unsqueeze(0)
        states = States(x, x)
        cache = {}
        for number, layer in enumerate(self._network.layers):
            inputs = layer.before_attention(states.residual)
            attended = []
            for part, query, *known in zip(parts, *(each.split(sizes, 2) for each in inputs)):
                if earlier := self._cache.get((part.window, number)):
                    known = [torch.cat(pair, 2) for pair in zip(earlier, known)]
                attended.append(F.scaled_dot_product_attention(query, *known))
                cache[part.window, number] = [each[:, :, : max(0, self.first_open - part.window)] for each in known]
            states = layer.after_attention(states, torch.cat(attended, 2))
        self._cache = cache
        return list(states.features[0].split(sizes))

    def _join(self, states: list[Tensor], parts: list[_Part], count: int) -> Tensor:
        span = self._network.window_frames
        windows = []
        for part, state in zip(parts, states):
            index = torch.arange(part.frames, device=state.device).unsqueeze(1) + part.start - part.window
            fade = (torch.minimum(2 * (index + 1), _FADE_OUT_PARTS * (span - index)) / span).clamp(max=1) ** 2
            windows.append((part.start - parts[0].start, state[: part.frames], fade))
        return _crossfade(windows, count)


class _Int8Linear(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias
        self.product = torch_compat.int8_product(layer.weight.float(), bias.float())

    def forward(self, x: Tensor) -> Tensor:
        return self.product(x.flatten(0, 1)).unflatten(0, x.shape[:2])
