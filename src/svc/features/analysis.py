"""Measures pitch, loudness and content. Training and conversion share it, so both see the same thing."""

from __future__ import annotations

from typing import Callable, Iterable, Iterator, NamedTuple

import numpy as np
import soxr
import torch

from svc.dsp.chunks import chunks
from svc.dsp.level import frame_rms
from svc.features import encoder, tracker

_CHUNK_SECONDS, _CONTEXT_SECONDS = 20.0, 1.0


class Curves(NamedTuple):
    """A whole recording, a value per frame. An hour of them takes 4 MB."""

    f0_hz: np.ndarray  # 0 where unvoiced
    rms: np.ndarray
    samples: int
    loudness: np.ndarray  # as the networks are given it
    peak: float


def track_builtin(samples: np.ndarray, sample_rate: int, hop: int) -> np.ndarray:
    narrow = soxr.resample(samples, sample_rate, tracker.SAMPLE_RATE)
    return tracker.track_pitch(narrow, len(samples) // hop, sample_rate / hop)


def measure(
    blocks: Iterable[np.ndarray],
    sample_rate: int,
    hop: int,
    track: Callable[[np.ndarray, int, int], np.ndarray] = track_builtin,
    loudness_of: Callable[[np.ndarray, np.ndarray], np.ndarray] = lambda samples, rms: rms,
) -> Curves:
    """Pitch and loudness of a stream of mono audio."""
    frame_rate, samples, peak = sample_rate / hop, 0, 0.0

    def counted() -> Iterator[np.ndarray]:
        nonlocal samples, peak
        for block in blocks:
            samples, peak = samples + len(block), max(peak, float(np.abs(block).max(initial=0)))
            yield block

    pieces = []
    for chunk in chunks(counted(), hop, round(_CHUNK_SECONDS * frame_rate), round(_CONTEXT_SECONDS * frame_rate)):
        rms = frame_rms(chunk.samples, hop)
        curves = track(chunk.samples, sample_rate, hop), rms, loudness_of(chunk.samples, rms)
        pieces.append([chunk.trim(curve) for curve in curves])
    f0_hz, rms, loudness = map(np.concatenate, zip(*pieces))
    return Curves(f0_hz, rms, samples, loudness, peak)


def content_of(samples: np.ndarray, sample_rate: int, model: encoder.ContentEncoder) -> np.ndarray:
    """`[content frames, width]`, at the encoder's own frame rate."""
    return model(soxr.resample(samples, sample_rate, encoder.SAMPLE_RATE))


def content_at(content: np.ndarray, frames: np.ndarray, frame_rate: float) -> np.ndarray:
    """Interpolate the encoder's output at the middles of the model's `frames`; `[frames, width]`, float32.

    `content` may be a memory map: only the rows needed are read.
    """
    return content_in(content, content_rows(frames, frame_rate))


def content_rows(frames: np.ndarray, frame_rate: float) -> np.ndarray:
    """Where the middles of the model's `frames` lie among the encoder's."""
    return (frames + 0.5) * encoder.FRAME_RATE / frame_rate - 0.5


def content_in(content: np.ndarray, position: np.ndarray) -> np.ndarray:
    """Interpolated between its rows, at each of the rising `position`."""
    position = np.clip(position, 0, len(content) - 1)
    first = int(position[0])
    stored = np.array(content[first : int(position[-1]) + 2])
    rows = np.empty(stored.shape, np.float32)
    torch.from_numpy(rows).copy_(torch.from_numpy(stored))  # NumPy's own cast from float16 is slow
    below = position.astype(int) - first
    weight = (position % 1).astype(np.float32)[:, None]
    earlier, later = rows[below], rows[np.minimum(below + 1, len(rows) - 1)]
    earlier *= 1 - weight
    later *= weight
    return np.add(earlier, later, out=earlier)
