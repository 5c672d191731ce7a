"""Measures a stream's pitch, level and content, over a window that moves on a block at a time.

A window is the frames before a block, the block, and its look-ahead. The pitch of those before is no longer revised.
"""

from __future__ import annotations

import copy
from typing import NamedTuple

import numpy as np
import soxr

from svc.audio import synthetic
from svc.dsp.level import SOUNDING_RMS, levelling_gain, smooth_rms
from svc.dsp.resample import Resampler
from svc.features.preprocessors import interpolate_rows
from svc.inference.convert import Converter
from svc.inference.live.timing import BlockFrames

_TRACKED_SECONDS = 0.35  # before a block, for the pitch tracker
_MEMORY_SECONDS = 20.0  # of sound, over which the level, the usual pitch and the mean content are taken
_MOST_GAIN = 16.0  # until someone speaks, the room's noise must not be taken for a voice
_PRIMING_SECONDS = 2.0
_PAUSE_SECONDS = 0.2  # after the priming
# The priming's weight in the mean content, in frames and as a share of the rest. A held note must not be its own mean.
_PRIOR_FRAMES, _PRIOR_SHARE = 40, 0.1


class WindowFeatures(NamedTuple):
    """The analysis of one window. Each curve has a value for every frame of it."""

    content: np.ndarray  # [frames, width]
    f0_hz: np.ndarray  # with its gaps filled
    voiced: np.ndarray
    rms: np.ndarray
    loudness: np.ndarray  # as the networks are given it
    gain: float  # to the level at which they work
    sung_hz: np.ndarray  # of the last seconds' voiced frames


class Analyser:
    def __init__(self, converter: Converter, frames: BlockFrames, int8: bool) -> None:
        """Prime the content encoder with a synthetic singer, who serves as well as real speech."""
        self.config = converter.info.config
        self.audio = converter.audio
        self.preprocessor = converter.preprocessor
        self.encoder = encoder = converter.encoder
        self.frames = frames
        self._block = slice(frames.before, frames.before + frames.block)
        self._window = self._block.stop + frames.ahead
        self._memory = round(_MEMORY_SECONDS * self.audio.frame_rate)
        open_frames = round((frames.ahead / self.audio.frame_rate + encoder.revised_seconds) * encoder.frame_rate)
        self._primed = encoder.stream(open_frames, self.preprocessor.standardises, int8)
        song = synthetic.sing(synthetic.BARITONE, _PRIMING_SECONDS, 1)
        song = soxr.resample(song, synthetic.SAMPLE_RATE, encoder.sample_rate)
        self._prior_mean = self._primed.prime(np.pad(song, (0, round(_PAUSE_SECONDS * encoder.sample_rate))))

    def reset(self) -> None:
        """Start a recording."""
        frames, audio = self.frames, self.audio
        tracked = max(frames.before, round(_TRACKED_SECONDS * audio.frame_rate)) + frames.block + frames.ahead
        self._samples = np.zeros(tracked * audio.hop, np.float32)
        self._frames_seen = 0
        self._f0_hz = np.zeros(frames.before, np.float32)
        self._voiced = np.zeros(frames.before, bool)
        self._levels = np.zeros(0, np.float32)
        self._sung_hz = np.zeros(0, np.float32)
        self._resample = Resampler(audio.sample_rate, self.encoder.sample_rate)
        self._stream = copy.copy(self._primed)
        self._content = np.zeros((0, self.encoder.width), np.float32)
        self._first_content = self._primed.first_open
        self._content_sum = np.zeros(self.encoder.width)
        self._content_weight = 0.0

    def __call__(self, samples: np.ndarray) -> WindowFeatures:
        """Analyse the next window. `samples` are a block's, and the first time its look-ahead as well."""
        frames, window, block = self.frames, self._window, self._block
        new = len(samples) // self.audio.hop
        self._samples = np.concatenate([self._samples[len(samples) :], samples])
        self._frames_seen += new
        curves = self.preprocessor.measure([self._samples])

        rms = curves.rms[-window:]
        level_gain = min(_MOST_GAIN, levelling_gain(np.r_[self._levels, rms[frames.before :]]))
        sounding = rms * level_gain > SOUNDING_RMS
        self._levels = np.r_[self._levels, rms[block][rms[block] * level_gain > SOUNDING_RMS / 3]][-self._memory :]
        gain = level_gain if self.preprocessor.standardises else 1.0
        loudness = smooth_rms(curves.loudness, self.config.model.loudness_frames)[-window:] * gain

        coming = curves.f0_hz[frames.before - window :]
        f0_hz = np.r_[self._f0_hz, self.preprocessor.fill_gaps(np.r_[self._f0_hz[-1], coming])[1:]]
        voiced = np.r_[self._voiced, coming > 0]
        self._f0_hz, self._voiced = (curve[frames.block : block.stop] for curve in (f0_hz, voiced))
        self._sung_hz = np.r_[self._sung_hz, f0_hz[block][(voiced & sounding)[block]]][-self._memory :]

        content = self._encode(samples, sounding[-new:].any(), gain)
        content = self._centre(content, np.minimum(1, (rms * level_gain / SOUNDING_RMS) ** 2))
        return WindowFeatures(content, f0_hz, voiced, rms, loudness, gain, self._sung_hz)

    def _encode(self, samples: np.ndarray, sounding: bool, gain: float) -> np.ndarray:
        first, newest = self._stream.push(self._resample(samples), sounding, gain)
        self._content = np.concatenate([self._content[: first - self._first_content], newest])
        frames = np.arange(self._frames_seen - self._window, self._frames_seen)
        rows = np.maximum(self.preprocessor.content_rows(frames, self.encoder.frame_rate) - self._first_content, 0)
        content = interpolate_rows(self._content, rows)
        dropped = min(int(rows[0]), first - self._first_content)
        self._content = self._content[dropped:]
        self._first_content += dropped
        return content

    def _centre(self, content: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Subtract `content.centring` of the mean so far, in which frames count by `weights`."""
        block = self._block
        kept = max(0, 1 - weights[block].sum() / self._memory)
        self._content_sum = kept * self._content_sum + weights[block] @ content[block]
        self._content_weight = kept * self._content_weight + weights[block].sum()
        ahead = slice(block.stop, None)
        prior = _PRIOR_SHARE * self._content_weight + _PRIOR_FRAMES
        total = self._content_sum + weights[ahead] @ content[ahead] + prior * self._prior_mean
        mean = total / (self._content_weight + weights[ahead].sum() + prior)
        return content - (self.config.content.centring * mean).astype(np.float32)
