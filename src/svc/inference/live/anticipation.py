"""A stream's content with almost no look-ahead, for a voice that has the base model's content layers."""

from __future__ import annotations

import copy
from pathlib import Path
from typing import cast

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file

from svc.checkpoint.model_file import VoiceInfo, checksum
from svc.dsp.resample import Resampler
from svc.features.encoders.causal_whisper import CausalWhisper
from svc.features.preprocessors import interpolate_rows
from svc.inference.convert import Converter
from svc.models.anticipator import FUTURE_ROWS, PAST_ROWS, ROW_RATE, WHISPER_LAYERS, Anticipator
from svc.models.priors.convnext import ConvNeXtPrior
from svc.models.vits import Vits
from svc.utils import devices, torch_compat

WEIGHTS_FILE = Path(__file__).parents[2] / "weights" / "anticipator.safetensors"


def taught_by(info: VoiceInfo, generator: Vits) -> str:
    """Identify all that lies between a voice's audio and its content layers' output. A float16 export is the same."""
    prior, config = generator.prior, info.config
    if not isinstance(prior, ConvNeXtPrior) or prior.content is None:
        return ""
    layers = checksum({name: x.cpu().half() for name, x in prior.content.state_dict().items()})
    signal = config.analysis.convention, f"{config.content.centring:g}", f"{config.audio.frame_rate:.3f}"
    return " ".join([info.encoder_fingerprint, str(layers), *signal])


def can_anticipate(converter: Converter) -> bool:
    """Clusters hold the encoder's own features, which the anticipator passes over."""
    with safe_open(str(WEIGHTS_FILE), "pt") as file:
        teacher = file.metadata()["taught_by"]
    return not converter.tuning.clusters and teacher == taught_by(converter.info, converter.generator)


class AnticipatedContent:
    """A `LiveContent` that gives the content layers' output. So its `converter` leaves those layers out."""

    def __init__(self, converter: Converter) -> None:
        self.converter = copy.copy(converter)
        self.converter.generator = _for_sounds(converter.generator)
        weights = load_file(WEIGHTS_FILE)
        sounds = len(weights["network.output.bias"]) // (PAST_ROWS + FUTURE_ROWS)
        with torch_compat.without_initial_weights():
            self._network = Anticipator(weights["network.input.weight"].shape[1], sounds)
        torch_compat.load_weights(self._network, weights)
        self._network.to(converter.device).eval()
        self._rows_per_frame = round(ROW_RATE / converter.encoder.frame_rate)

    def reset(self) -> None:
        encoder = self.converter.encoder
        self._resample = Resampler(self.converter.audio.sample_rate, encoder.sample_rate)
        self._whisper = CausalWhisper(encoder.network, WHISPER_LAYERS)
        self._past: list[torch.Tensor] = []
        self._rows = np.zeros((PAST_ROWS + FUTURE_ROWS, self._network.sounds), np.float32)
        self._first_row = -PAST_ROWS

    def __call__(self, samples: np.ndarray, frames: range, weights: np.ndarray, gain: float) -> np.ndarray:
        converter = self.converter
        with devices.autocast(converter.encoder.precision, converter.device):
            features = self._whisper.push(self._resample(samples) * np.float32(gain))
        if features is not None:
            with torch.inference_mode():
                predicted = self._network.continued(features.float().unsqueeze(0), self._past)[0].cpu().numpy()
            # Each frame revises the rows of the one before, but for the oldest.
            settled = predicted[:-1, : self._rows_per_frame].reshape(-1, predicted.shape[2])
            kept = len(self._rows) - predicted.shape[1] + self._rows_per_frame
            self._rows = np.concatenate([self._rows[:kept], settled, predicted[-1]])
        places = (np.array(frames) + 0.5) * ROW_RATE / converter.audio.frame_rate - 0.5 - self._first_row
        sounds = interpolate_rows(self._rows, places)
        dropped = max(0, min(int(places[0]), len(self._rows) - PAST_ROWS - FUTURE_ROWS))
        self._rows, self._first_row = self._rows[dropped:], self._first_row + dropped
        return sounds


def _for_sounds(generator: Vits) -> Vits:
    """Make a generator that starts after the content layers. It shares the networks."""
    parts = *generator.children(), *generator.prior.children()
    twin = copy.deepcopy(generator, {id(part): part for part in parts if part is not generator.prior})
    cast(ConvNeXtPrior, twin.prior).takes_sounds = True
    return twin
