"""Turns a recording into a voice's inputs. Weights work only with the preprocessor that they were trained with."""

from __future__ import annotations

import itertools
from typing import Iterable, Iterator

import numpy as np
import soxr
import torch

from svc.config import Config
from svc.dsp import level, pitch
from svc.dsp.chunks import reflected
from svc.features.analysis import RANGE_HZ, Curves, load_tracker, measure
from svc.features.encoders import ContentEncoder
from svc.features.encoders.wav2vec2 import import_torchaudio

_RUMBLE_HZ = 48


class Preprocessor:
    """svc's own: a fixed working level, standardised input to the encoder, and everything centred on its frame."""

    pad_seconds = 0.0  # around what is converted
    following = level.USUAL_FOLLOWING
    range_hz = RANGE_HZ  # for trackers other than the built-in one
    standardises = True  # the level, for the encoder and for the voice
    stored_rate = 50.0  # frames a second of `content_of`, so that training can read the cache without the encoder

    def __init__(self, config: Config, tracker: str | None = None, device: torch.device | str = "cpu") -> None:
        self.audio = config.audio
        self.tracker = tracker or config.analysis.tracker
        self.device = device
        self.expression = config.model.expression

    def require_tracker(self) -> None:
        if self.tracker != "builtin":
            load_tracker(self.tracker)

    def measure(self, blocks: Iterable[np.ndarray], second_line: bool = False) -> Curves:
        how = self.tracker, self.device, self.loudness, self.range_hz, self.expression, second_line
        return measure(blocks, self.audio.sample_rate, self.audio.hop, *how)

    def padded(self, blocks: Iterable[np.ndarray], samples: int) -> Iterator[np.ndarray]:
        silence = np.zeros(samples, np.float32)
        return itertools.chain([silence], blocks, [silence])

    def loudness(self, samples: np.ndarray, rms: np.ndarray) -> np.ndarray:
        return rms

    def training_gain(self, curves: Curves) -> float:
        return level.levelling_gain(curves.rms)

    def converting_gain(self, curves: Curves) -> float:
        return level.levelling_gain(curves.rms)

    def fill_gaps(self, f0_hz: np.ndarray) -> np.ndarray:
        return pitch.fill_gaps(f0_hz)

    def register(self, f0_hz: np.ndarray, low_hz: float | None, high_hz: float | None) -> np.ndarray:
        """Return the pitch that chooses the timbre, limited to the speaker's range."""
        return np.clip(f0_hz, low_hz or 0, high_hz or np.inf)

    def content_of(self, samples: np.ndarray, encoder: ContentEncoder) -> np.ndarray:
        """Encode audio at the voice's sample rate as `[content frames, width]`, at `stored_rate`."""
        content = self._encode(samples, encoder)
        if encoder.frame_rate == self.stored_rate:
            return content
        step = encoder.frame_rate / self.stored_rate
        return interpolate_rows(content, (np.arange(np.ceil(len(content) / step)) + 0.5) * step - 0.5)

    def content_at(self, content: np.ndarray, frames: np.ndarray, total: int) -> np.ndarray:
        """Read `[frames, width]` from the result of `content_of`, for some of the `total` frames that it covers."""
        return interpolate_rows(content, self.content_rows(frames, self.stored_rate))

    def content_rows(self, frames: np.ndarray, content_rate: float) -> np.ndarray:
        """Locate the voice's `frames` among those of the content, in a recording that has no end."""
        return (frames + 0.5) * content_rate / self.audio.frame_rate - 0.5

    def _encode(self, samples: np.ndarray, encoder: ContentEncoder) -> np.ndarray:
        return encoder.encode(soxr.resample(samples, self.audio.sample_rate, encoder.sample_rate))


class SoVitsPreprocessor(Preprocessor):
    """so-vits-svc's preprocessing, oddities included."""

    pad_seconds = 0.5
    range_hz = 50.0, 1100.0
    standardises = False

    def loudness(self, samples: np.ndarray, rms: np.ndarray) -> np.ndarray:
        """Measure the RMS over one hop, centred on the frame's start."""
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
        """Leave the pitch unlimited, since its iSTFT decoders learn the pitch only from this."""
        return f0_hz

    def _encode(self, samples: np.ndarray, encoder: ContentEncoder) -> np.ndarray:
        resample = import_torchaudio().functional.resample
        narrow = resample(torch.from_numpy(samples).float(), self.audio.sample_rate, encoder.sample_rate)
        return encoder.hidden_states(narrow).cpu().numpy()

    def content_at(self, content: np.ndarray, frames: np.ndarray, total: int) -> np.ndarray:
        """Copy an earlier row for each frame, chosen in float32: exact arithmetic sometimes picks another."""
        ratio = np.float32(min(len(content), total)) / np.float32(total)
        rows = np.minimum((frames.astype(np.float32) * ratio).astype(int), len(content) - 1)
        return np.asarray(content[rows], np.float32)

    def content_rows(self, frames: np.ndarray, content_rate: float) -> np.ndarray:
        return np.floor(frames * content_rate / self.audio.frame_rate)


class RvcPreprocessor(Preprocessor):
    """RVC's preprocessing. Its networks know which frames are unvoiced, so the pitch may glide through those."""

    pad_seconds = 1.0
    following = level.Following(frames=70, share=0.75, most_boost=30)  # its "volume envelope" of 0.25
    range_hz = 50.0, 1100.0
    standardises = False

    def padded(self, blocks: Iterable[np.ndarray], samples: int) -> Iterator[np.ndarray]:
        return reflected(blocks, samples)

    def converting_gain(self, curves: Curves) -> float:
        return 1.0

    def _encode(self, samples: np.ndarray, encoder: ContentEncoder) -> np.ndarray:
        """Take out the rumble first, as a Butterworth filter of the fifth order does if it is run both ways."""
        narrow, rate = soxr.resample(samples, self.audio.sample_rate, encoder.sample_rate), encoder.sample_rate
        size = 1 << (len(narrow) + rate // 4).bit_length()
        power = (torch.fft.rfftfreq(size, 1 / rate, dtype=torch.float64) / _RUMBLE_HZ) ** 10
        filtered = torch.fft.irfft(torch.fft.rfft(torch.from_numpy(narrow), size) * (power / (1 + power)).float())
        return encoder.hidden_states(filtered[: len(narrow)]).cpu().numpy()

    def content_rows(self, frames: np.ndarray, content_rate: float) -> np.ndarray:
        return np.floor(frames * content_rate / self.audio.frame_rate)


_PREPROCESSORS = {"svc": Preprocessor, "so-vits": SoVitsPreprocessor, "rvc": RvcPreprocessor}


def preprocessor_for(config: Config, tracker: str | None = None, device: torch.device | str = "cpu") -> Preprocessor:
    """Make a voice's preprocessor. `tracker` replaces the config's; `device` is for one that is a network."""
    return _PREPROCESSORS[config.analysis.convention](config, tracker, device)


def interpolate_rows(content: np.ndarray, position: np.ndarray) -> np.ndarray:
    """Interpolate in float32 at each rising `position`. `content` may be a memory map: only those rows are read."""
    position = np.clip(position, 0, len(content) - 1)
    first = int(position[0])
    rows = np.array(content[first : int(position[-1]) + 2])
    if rows.dtype != np.float32:
        stored, rows = rows, np.empty(rows.shape, np.float32)
        torch.from_numpy(rows).copy_(torch.from_numpy(stored))  # NumPy's own cast from float16 is slow
    below = position.astype(int) - first
    weight = (position % 1).astype(np.float32)[:, None]
    earlier, later = rows[below], rows[np.minimum(below + 1, len(rows) - 1)]
    earlier *= 1 - weight
    later *= weight
    return np.add(earlier, later, out=earlier)
