"""A stream's content, from the voice's own encoder. The newest frames are encoded again as more follows them."""

from __future__ import annotations

import copy
from typing import Protocol

import numpy as np
import soxr

from svc.audio import synthetic
from svc.dsp.resample import Resampler
from svc.features.preprocessors import interpolate_rows
from svc.inference.live.timing import MEMORY_SECONDS, BlockFrames
from svc.inference.recording import Analyser

_PRIMING_SECONDS = 2.0
_PAUSE_SECONDS = 0.2  # after the priming
# The priming's weight in the mean content, in frames and as a share of the rest. A held note must not be its own mean.
_PRIOR_FRAMES, _PRIOR_SHARE = 40, 0.1


class LiveContent(Protocol):
    is_bottleneck: bool  # as in `Features`

    def compile(self) -> None:
        """Make later calls faster, if that can be done."""

    def reset(self) -> None:
        """Start a recording."""

    def __call__(self, samples: np.ndarray, frames: range, weights: np.ndarray, gain: float) -> np.ndarray:
        """Take the new samples, and return `[frames, width]`. The last `frames` have not been heard, and are guessed.

        `weights`, for the others, are 1 where they sound and less in a pause. `gain` would give the working level.
        """


class EncodedContent:
    is_bottleneck = False

    def __init__(self, analyser: Analyser, frames: BlockFrames, int8: bool) -> None:
        """Prime the encoder with a synthetic singer, who serves as well as real speech."""
        self._analyser = analyser
        encoder, frame_rate = analyser.encoder, analyser.config.audio.frame_rate
        self._block = slice(frames.before, frames.before + frames.block)
        self._memory = round(MEMORY_SECONDS * frame_rate)
        open_frames = round((frames.ahead / frame_rate + encoder.revised_seconds) * encoder.frame_rate)
        self._primed = encoder.stream(open_frames, analyser.preprocessor.standardises, int8)
        song = synthetic.sing(synthetic.BARITONE, _PRIMING_SECONDS, 1)
        song = soxr.resample(song, synthetic.SAMPLE_RATE, encoder.sample_rate)
        self._prior_mean = self._primed.prime(np.pad(song, (0, round(_PAUSE_SECONDS * encoder.sample_rate))))

    def compile(self) -> None:
        pass  # the encoder's work is large products, whose shapes change

    def reset(self) -> None:
        encoder = self._analyser.encoder
        self._resample = Resampler(self._analyser.config.audio.sample_rate, encoder.sample_rate)
        self._stream = copy.copy(self._primed)
        self._content = np.zeros((0, encoder.width), np.float32)
        self._first_content = self._primed.first_open
        self._content_sum = np.zeros(encoder.width)
        self._content_weight = 0.0

    def __call__(self, samples: np.ndarray, frames: range, weights: np.ndarray, gain: float) -> np.ndarray:
        analyser = self._analyser
        sounding = bool((weights[-len(samples) // analyser.config.audio.hop :] >= 1).any())
        first, newest = self._stream.push(self._resample(samples), sounding, gain)
        self._content = np.concatenate([self._content[: first - self._first_content], newest])
        rows = analyser.preprocessor.content_rows(np.array(frames[: len(weights)]), analyser.encoder.frame_rate)
        rows = np.maximum(rows - self._first_content, 0)
        content = interpolate_rows(self._content, rows)
        dropped = min(int(rows[0]), first - self._first_content)
        self._content = self._content[dropped:]
        self._first_content += dropped
        content = self._centred(content, weights)
        return np.pad(content, ((0, len(frames) - len(weights)), (0, 0)), "edge")

    def _centred(self, content: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Subtract `content.centring` of the mean so far, in which frames count by `weights`."""
        block = self._block
        kept = max(0, 1 - weights[block].sum() / self._memory)
        self._content_sum = kept * self._content_sum + weights[block] @ content[block]
        self._content_weight = kept * self._content_weight + weights[block].sum()
        ahead = slice(block.stop, None)
        prior = _PRIOR_SHARE * self._content_weight + _PRIOR_FRAMES
        total = self._content_sum + weights[ahead] @ content[ahead] + prior * self._prior_mean
        mean = total / (self._content_weight + weights[ahead].sum() + prior)
        return content - (self._analyser.config.content.centring * mean).astype(np.float32)
