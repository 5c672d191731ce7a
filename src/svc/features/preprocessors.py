"""How a recording becomes a voice's inputs. Weights work only with the convention that they were trained on."""

from __future__ import annotations

from functools import partial
from typing import Iterable

import numpy as np
import torch

from svc.config import Config
from svc.dsp import level, pitch
from svc.features import analysis, encoder
from svc.features.analysis import Curves
from svc.features.other_trackers import load_tracker, track_with


class Preprocessor:
    """Ours: a fixed working level, standardised input to the encoder, and everything centred on its frame."""

    pad_seconds = 0.0  # of silence around what is converted
    standardises = True  # the level, for the encoder and for the voice

    def __init__(self, config: Config, tracker: str | None = None, device: torch.device | str = "cpu") -> None:
        self.audio, self.tracker, self.device = config.audio, tracker or config.analysis.tracker, device

    def require_tracker(self) -> None:
        if self.tracker != "builtin":
            load_tracker(self.tracker)

    def measure(self, blocks: Iterable[np.ndarray]) -> Curves:
        track = analysis.track_builtin if self.tracker == "builtin" else partial(track_with, self.tracker, self.device)
        return analysis.measure(blocks, self.audio.sample_rate, self.audio.hop, track, self.loudness)

    def loudness(self, samples: np.ndarray, rms: np.ndarray) -> np.ndarray:
        return rms

    def training_gain(self, curves: Curves) -> float:
        return level.levelling_gain(curves.rms)

    def converting_gain(self, curves: Curves) -> float:
        return level.levelling_gain(curves.rms)

    def fill_gaps(self, f0_hz: np.ndarray) -> np.ndarray:
        return pitch.fill_gaps(f0_hz)

    def register(self, f0_hz: np.ndarray, low_hz: float | None, high_hz: float | None) -> np.ndarray:
        """The pitch that chooses the timbre."""
        return np.clip(f0_hz, low_hz or 0, high_hz or np.inf)

    def content_of(self, samples: np.ndarray, model: encoder.ContentEncoder) -> np.ndarray:
        """`[content frames, width]`, at the encoder's own frame rate."""
        return analysis.content_of(samples, self.audio.sample_rate, model)

    def content_at(self, content: np.ndarray, frames: np.ndarray, total: int) -> np.ndarray:
        """`[frames, width]`, for some of the `total` frames that `content` was made from."""
        return analysis.content_at(content, frames, self.audio.frame_rate)

    def content_rows(self, frames: np.ndarray) -> np.ndarray:
        """The encoder's frames that `content_at` reads, in a recording that has no end."""
        return analysis.content_rows(frames, self.audio.frame_rate)


class SoVitsPreprocessor(Preprocessor):
    """so-vits-svc's, oddities included."""

    pad_seconds = 0.5
    standardises = False

    def loudness(self, samples: np.ndarray, rms: np.ndarray) -> np.ndarray:
        """Over one hop, centred on the frame's start."""
        hop = self.audio.hop
        power = np.pad(np.square(samples, dtype=np.float64), (hop // 2, 0), "reflect")[: len(samples)]
        return np.sqrt(power.reshape(-1, hop).mean(1)).astype(np.float32)

    def training_gain(self, curves: Curves) -> float:
        return 1 / curves.peak

    def converting_gain(self, curves: Curves) -> float:
        return 1.0

    def fill_gaps(self, f0_hz: np.ndarray) -> np.ndarray:
        return pitch.fill_gaps_early(f0_hz)

    def register(self, f0_hz: np.ndarray, low_hz: float | None, high_hz: float | None) -> np.ndarray:
        """Its iSTFT decoders learn the pitch only from this, so it is never limited."""
        return f0_hz

    def content_of(self, samples: np.ndarray, model: encoder.ContentEncoder) -> np.ndarray:
        resample = encoder.import_torchaudio().functional.resample
        narrow = resample(torch.from_numpy(samples).float(), self.audio.sample_rate, encoder.SAMPLE_RATE)
        return model.hidden_states(narrow).cpu().numpy()

    def content_at(self, content: np.ndarray, frames: np.ndarray, total: int) -> np.ndarray:
        """Each frame copies an earlier one, chosen in float32: exact arithmetic sometimes picks another."""
        ratio = np.float32(min(len(content), total)) / np.float32(total)
        rows = np.minimum((frames.astype(np.float32) * ratio).astype(int), len(content) - 1)
        return np.asarray(content[rows], np.float32)

    def content_rows(self, frames: np.ndarray) -> np.ndarray:
        return np.floor(frames * encoder.FRAME_RATE / self.audio.frame_rate)


def preprocessor_for(config: Config, tracker: str | None = None, device: torch.device | str = "cpu") -> Preprocessor:
    """`tracker` replaces the config's; `device` is for one that is a network."""
    return {"svc": Preprocessor, "so-vits": SoVitsPreprocessor}[config.analysis.convention](config, tracker, device)
