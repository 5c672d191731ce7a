"""A stream's content with almost no look-ahead, for a voice that has a base model's content layers."""

from __future__ import annotations

import copy
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn

from svc.checkpoint.model_file import Voice, checksum
from svc.dsp.resample import Resampler
from svc.features.encoders.causal_whisper import LEAD_SAMPLES, CausalWhisper, Windows
from svc.features.preprocessors import interpolate_rows
from svc.inference.live.graphs import Step
from svc.inference.recording import Analyser
from svc.models.causal_encoder import FUTURE_ROWS, PAST_ROWS, ROW_RATE, WHISPER_LAYERS, CausalEncoder
from svc.models.priors.convnext import ConvNeXtPrior
from svc.utils import torch_compat

WEIGHTS_FOLDER = Path(__file__).parents[2] / "weights"
TEACHER_KEY = "taught_by"  # in a causal encoder's metadata


def teacher_checksum(voice: Voice) -> str:
    """Identify all that lies between a voice's audio and its content layers' output. A float16 export is the same."""
    prior, config = voice.generator.prior, voice.info.config
    if not isinstance(prior, ConvNeXtPrior) or prior.content is None:
        return ""
    layers = checksum({name: x.cpu().half() for name, x in prior.content.state_dict().items()})
    signal = config.analysis.convention, f"{config.content.centring:g}", f"{config.audio.frame_rate:.3f}"
    return " ".join([voice.info.encoder_fingerprint, str(layers), *signal])


def find_causal_encoder(voice: Voice) -> Path | None:
    """Find the one that was trained to predict this voice's content layers. Each base model has its own."""
    wanted = teacher_checksum(voice)
    for path in sorted(WEIGHTS_FOLDER.glob("causal-encoder-*.safetensors")):
        with safe_open(str(path), "pt") as file:
            if file.metadata()[TEACHER_KEY] == wanted:
                return path
    return None


class _Frame(nn.Module):
    """Both networks, for one frame. All that they return is joined, in the order of `sizes`."""

    def __init__(self, whisper: CausalWhisper, network: CausalEncoder) -> None:
        super().__init__()
        self.whisper, self.network = whisper, network
        self.sizes = (PAST_ROWS + FUTURE_ROWS) * network.width, network.no_past().numel()

    def forward(self, past: Tensor, *heard: Tensor) -> Tensor:
        features, known = self.whisper(*heard)
        return torch.cat([each.flatten() for each in (*self.network.continued(features, past), known)])


class CausalContent:
    """A `LiveContent` that predicts the content layers' output."""

    is_bottleneck = True

    def __init__(self, analyser: Analyser, path: Path, int8: bool = False) -> None:
        self._encoder, self._audio, self._int8 = analyser.encoder, analyser.config.audio, int8
        weights = load_file(path)
        width = len(weights["network.output.bias"]) // (PAST_ROWS + FUTURE_ROWS)
        layers = sum(name.endswith(".scale") for name in weights)
        with torch_compat.without_initial_weights():
            network = CausalEncoder(weights["network.input.weight"].shape[1], width, layers)
        torch_compat.load_weights(network, weights)
        whisper = copy.deepcopy(self._encoder.network)
        del whisper.layers[max(WHISPER_LAYERS) :]
        self._frame = _Frame(CausalWhisper(whisper, WHISPER_LAYERS), network).to(self._encoder.device, torch.float32)
        self._step = Step(self._frame)
        self._rows_per_frame = round(ROW_RATE / self._encoder.frame_rate)

    def compile(self) -> None:
        self._step.compile(self._int8)

    def reset(self) -> None:
        self._resample = Resampler(self._audio.sample_rate, self._encoder.sample_rate)
        self._held = np.zeros(LEAD_SAMPLES, np.float32)
        self._windows = Windows(self._frame.whisper)
        self._past = self._frame.network.no_past().numpy()
        self._rows = np.zeros((PAST_ROWS + FUTURE_ROWS, self._frame.network.width), np.float32)
        self._first_row = -PAST_ROWS

    def __call__(self, samples: np.ndarray, frames: range, weights: np.ndarray, gain: float) -> np.ndarray:
        self._held = np.concatenate([self._held, self._resample(samples) * np.float32(gain)])
        while len(self._held) >= (needed := LEAD_SAMPLES + self._encoder.hop):
            joined = self._step(self._past, self._held[:needed], *self._windows.inputs())
            predicted, past, known = np.split(joined, np.cumsum(self._frame.sizes))
            self._held, self._past = self._held[self._encoder.hop :], past.reshape(self._past.shape)
            self._windows.advance(known)
            # Each frame revises the rows of the one before, but for the oldest.
            kept = len(self._rows) - PAST_ROWS - FUTURE_ROWS + self._rows_per_frame
            self._rows = np.concatenate([self._rows[:kept], predicted.reshape(PAST_ROWS + FUTURE_ROWS, -1)])
        places = (np.array(frames) + 0.5) * ROW_RATE / self._audio.frame_rate - 0.5 - self._first_row
        content = interpolate_rows(self._rows, places)
        dropped = max(0, min(int(places[0]), len(self._rows) - PAST_ROWS - FUTURE_ROWS))
        self._rows, self._first_row = self._rows[dropped:], self._first_row + dropped
        return content
