"""Measures a stream's pitch, level and content, over a window that moves on a block at a time.

A window is the frames before a block, the block, and its look-ahead. The pitch of those before is no longer revised.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from svc.dsp.level import SOUNDING_RMS, frame_rms, levelling_gain, smooth_rms
from svc.features.tracker import MovingTracker
from svc.inference.live.content import LiveContent
from svc.inference.live.timing import MEMORY_SECONDS, BlockFrames

GUESSED_FRAMES = 4  # after a window, so that the networks do not see an ending

_TRACKED_SECONDS = 0.35  # before a block, for the pitch tracker
_MOST_GAIN = 16.0  # until someone speaks, the room's noise must not be taken for a voice


class WindowFeatures(NamedTuple):
    """The analysis of one window. Each curve has a value for every frame of it."""

    content: np.ndarray  # [frames, width], with the guessed frames too
    f0_hz: np.ndarray  # with its gaps filled
    voiced: np.ndarray
    rms: np.ndarray
    loudness: np.ndarray  # as the networks are given it
    gain: float  # to the level at which they work
    sung_hz: np.ndarray  # of the last seconds' voiced frames


class Analyser:
    def __init__(self, content: LiveContent, frames: BlockFrames) -> None:
        self.config = content.converter.info.config
        self.audio = self.config.audio
        self.preprocessor = content.converter.preprocessor
        self.content, self.frames = content, frames
        self._block = slice(frames.before, frames.before + frames.block)
        self._window = self._block.stop + frames.ahead
        self._memory = round(MEMORY_SECONDS * self.audio.frame_rate)

    def reset(self) -> None:
        """Start a recording."""
        frames, audio = self.frames, self.audio
        tracked = max(frames.before, round(_TRACKED_SECONDS * audio.frame_rate)) + frames.block + frames.ahead
        self._samples = np.zeros(tracked * audio.hop, np.float32)
        self._tracker = MovingTracker(audio.sample_rate, audio.hop) if self.preprocessor.tracker == "builtin" else None
        self._frames_seen = 0
        self._f0_hz = np.zeros(frames.before, np.float32)
        self._voiced = np.zeros(frames.before, bool)
        self._levels = np.zeros(0, np.float32)
        self._sung_hz = np.zeros(0, np.float32)
        self.content.reset()

    def __call__(self, samples: np.ndarray) -> WindowFeatures:
        """Analyse the next window. `samples` are a block's, and the first time its look-ahead as well."""
        frames, window, block, preprocessor = self.frames, self._window, self._block, self.preprocessor
        new = len(samples) // self.audio.hop
        self._samples = held = np.concatenate([self._samples[len(samples) :], samples])
        self._frames_seen += new

        held_rms = frame_rms(held, self.audio.hop)
        rms = held_rms[-window:]
        level_gain = min(_MOST_GAIN, levelling_gain(np.concatenate([self._levels, rms[frames.before :]])))
        sounding = rms * level_gain > SOUNDING_RMS
        self._levels = self._remembered(self._levels, rms[block][rms[block] * level_gain > SOUNDING_RMS / 3])
        gain = level_gain if preprocessor.standardises else 1.0
        loudness = smooth_rms(preprocessor.loudness(held, held_rms), self.config.model.loudness_frames)[-window:] * gain

        tracked = self._tracker(held, new) if self._tracker else preprocessor.measure([held]).f0_hz
        coming = tracked[frames.before - window :]
        f0_hz = np.concatenate([self._f0_hz, preprocessor.fill_gaps(np.concatenate([self._f0_hz[-1:], coming]))[1:]])
        voiced = np.concatenate([self._voiced, coming > 0])
        self._f0_hz, self._voiced = (curve[frames.block : block.stop] for curve in (f0_hz, voiced))
        self._sung_hz = self._remembered(self._sung_hz, f0_hz[block][(voiced & sounding)[block]])

        wanted = range(self._frames_seen - window, self._frames_seen + GUESSED_FRAMES)
        content = self.content(samples, wanted, np.minimum(1, (rms * level_gain / SOUNDING_RMS) ** 2), gain)
        return WindowFeatures(content, f0_hz, voiced, rms, loudness, gain, self._sung_hz)

    def _remembered(self, earlier: np.ndarray, new: np.ndarray) -> np.ndarray:
        return np.concatenate([earlier, new])[-self._memory :]
