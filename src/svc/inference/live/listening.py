"""What a stream has heard: pitch, level and content, over a window that moves on a block at a time.

A window is the frames before a block, the block, and its look-ahead. The pitch of those before is no longer revised.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import soxr

from svc.audio import synthetic
from svc.dsp.level import SOUNDING_RMS, levelling_gain, smooth_rms
from svc.dsp.resample import Resampler
from svc.features import analysis, encoder
from svc.features.live_encoder import LiveEncoder
from svc.features.live_whisper import LiveWhisper
from svc.inference.convert import Converter
from svc.inference.live.timing import Frames

_TRACKED_SECONDS = 0.35  # before a block, for the pitch tracker
_MEMORY_SECONDS = 20.0  # of sound, over which the level, the usual pitch and the average content are taken
_MOST_GAIN = 16.0  # until the voice is heard, the room's noise must not be taken for it
# Of content before a block, which is computed again now that more has followed it.
_REVISED_SECONDS = {LiveEncoder: 0.12, LiveWhisper: 0.2}
_USUAL_FRAMES, _USUAL_SHARE = 40, 0.1
_PRIMING_SECONDS, _PAUSE_SECONDS = 2.0, 0.2


class Heard(NamedTuple):
    """Each curve has a value for every frame of the window."""

    content: np.ndarray  # [frames, width]
    f0_hz: np.ndarray  # with its gaps filled
    voiced: np.ndarray
    rms: np.ndarray
    loudness: np.ndarray  # as the networks are given it
    gain: float  # to the level at which they work
    sung_hz: np.ndarray  # of the last seconds' voiced frames


def primed_encoder(converter: Converter, frames: Frames, int8: bool) -> LiveEncoder | LiveWhisper:
    """A made-up singer serves as well as real speech."""
    kind = LiveWhisper if converter.encoder.is_whisper else LiveEncoder
    open_frames = round((frames.ahead / converter.audio.frame_rate + _REVISED_SECONDS[kind]) * encoder.FRAME_RATE)
    live = kind(converter.encoder, open_frames, converter.preprocessor.standardises, int8)
    song = synthetic.sing(synthetic.BARITONE, _PRIMING_SECONDS, 1)
    narrow = soxr.resample(song, synthetic.SAMPLE_RATE, encoder.SAMPLE_RATE)
    live.prime(np.pad(narrow, (0, round(_PAUSE_SECONDS * encoder.SAMPLE_RATE))))
    return live


class Listening:
    def __init__(self, converter: Converter, frames: Frames, primed: LiveEncoder | LiveWhisper) -> None:
        self.config, self.preprocessor, self.frames = converter.info.config, converter.preprocessor, frames
        audio = self.audio = self.config.audio
        self.window = frames.before + frames.block + frames.ahead
        self._memory = round(_MEMORY_SECONDS * audio.frame_rate)
        tracked = max(self.window, round(_TRACKED_SECONDS * audio.frame_rate) + frames.block + frames.ahead)
        self._samples, self._heard_frames = np.zeros(tracked * audio.hop, np.float32), 0
        self._f0_hz, self._voiced = np.zeros(frames.before, np.float32), np.zeros(frames.before, bool)
        self._levels, self._sung_hz = np.zeros(0, np.float32), np.zeros(0, np.float32)

        self._narrow = Resampler(audio.sample_rate, encoder.SAMPLE_RATE)
        self._encoder = primed.branch()
        self._content, self._first_content = np.zeros((0, converter.encoder.width), np.float32), primed.first_open
        self._content_sum, self._content_weight = np.zeros(converter.encoder.width), 0.0

    def __call__(self, samples: np.ndarray) -> Heard:
        """Takes a block's samples, and the first time its look-ahead as well."""
        frames, window, new = self.frames, self.window, len(samples) // self.audio.hop
        self._samples = np.concatenate([self._samples[len(samples) :], samples])
        self._heard_frames += new
        curves = self.preprocessor.measure([self._samples])
        rms, coming = curves.rms[-window:], curves.f0_hz[frames.before - window :]

        level_gain = min(_MOST_GAIN, levelling_gain(np.r_[self._levels, rms[frames.before :]]))
        sounding = rms * level_gain > SOUNDING_RMS
        block = slice(frames.before, frames.before + frames.block)
        self._levels = np.r_[self._levels, rms[block][rms[block] * level_gain > SOUNDING_RMS / 3]][-self._memory :]
        gain = level_gain if self.preprocessor.standardises else 1.0

        f0_hz = np.r_[self._f0_hz, self.preprocessor.fill_gaps(np.r_[self._f0_hz[-1], coming])[1:]]
        voiced = np.r_[self._voiced, coming > 0]
        self._f0_hz, self._voiced = (curve[frames.block : block.stop] for curve in (f0_hz, voiced))
        self._sung_hz = np.r_[self._sung_hz, f0_hz[block][(voiced & sounding)[block]]][-self._memory :]

        loudness = smooth_rms(curves.loudness, self.config.model.loudness_frames)[-window:] * gain
        weights = np.minimum(1, (rms * level_gain / SOUNDING_RMS) ** 2)
        content = self._read(samples, sounding[-new:].any(), weights, gain)
        return Heard(content, f0_hz, voiced, rms, loudness, gain, self._sung_hz)

    def _read(self, samples: np.ndarray, sounding: bool, weights: np.ndarray, gain: float) -> np.ndarray:
        """The window's content, less `content.centring` of its average so far, in which frames count by `weights`."""
        first, newest = self._encoder(self._narrow(samples), sounding, gain)
        self._content = np.concatenate([self._content[: first - self._first_content], newest])
        frames = self._heard_frames - self.window + np.arange(self.window)
        rows = np.maximum(self.preprocessor.content_rows(frames) - self._first_content, 0)
        content = analysis.content_in(self._content, rows)
        dropped = min(int(rows[0]), first - self._first_content)
        self._content, self._first_content = self._content[dropped:], self._first_content + dropped

        block = slice(self.frames.before, self.frames.before + self.frames.block)
        kept = max(0, 1 - weights[block].sum() / self._memory)
        self._content_sum = kept * self._content_sum + weights[block] @ content[block]
        self._content_weight = kept * self._content_weight + weights[block].sum()
        ahead = slice(block.stop, None)
        usual = _USUAL_SHARE * self._content_weight + _USUAL_FRAMES  # or a held note would be its own average
        total = self._content_sum + weights[ahead] @ content[ahead] + usual * self._encoder.usual
        mean = total / (self._content_weight + weights[ahead].sum() + usual)
        return content - (self.config.content.centring * mean).astype(np.float32)
