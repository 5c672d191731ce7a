"""A stream as a source of features, over a window that moves on a block at a time.

A window is the frames before a block, the block, and its look-ahead. The pitch of those before is no longer revised.
"""

from __future__ import annotations

import numpy as np

from svc.checkpoint.model_file import Voice
from svc.dsp.level import SOUNDING_RMS, frame_rms, levelling_gain, smooth_rms
from svc.features.expression import CURVES, Habit, measure_expression
from svc.features.tracker import MovingTracker
from svc.inference.features import Features, Span
from svc.inference.live.causal import CausalContent, find_causal_encoder
from svc.inference.live.content import EncodedContent, LiveContent
from svc.inference.live.remembering import can_remember
from svc.inference.live.timing import CAUSAL, LOOKING_AHEAD, MEMORY_SECONDS, REMEMBERING, Timing
from svc.inference.recording import Analyser

_TRACKED_SECONDS = 0.35  # before a block, for the pitch tracker
_REMEASURED_FRAMES, _EDGE_FRAMES = 6, 2  # before the new ones, for expression; the first of those are only context
_MOST_GAIN = 16.0  # until someone speaks, the room's noise must not be taken for a voice

_FIRST_ENCODER = "causal-encoder-1"  # its stored voices keep their sound, so their layers do not remember


class LiveSource:
    """With `int8`, a CPU runs the content encoder's layers in 8 bits, if it can."""

    def __init__(self, analyser: Analyser, voice: Voice, timing: Timing, int8: bool = False) -> None:
        self.config, self.audio, self.preprocessor = analyser.config, analyser.config.audio, analyser.preprocessor
        self._retrieved = analyser.retrieved
        # Clusters hold the encoder's own features, which a causal encoder passes over.
        causal = None if analyser.retrieval else find_causal_encoder(voice)
        self.usual = CAUSAL if causal else LOOKING_AHEAD
        if causal and causal.stem != _FIRST_ENCODER and can_remember(voice.generator):
            self.usual = REMEMBERING
        self.frames = frames = timing.frames(self.audio.frame_rate, self.usual)
        self.content: LiveContent = (
            CausalContent(analyser, causal, int8) if causal else EncodedContent(analyser, frames, int8)
        )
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
        self.sung_hz = self._sung_hz  # of the last seconds' voiced frames, or at first of the window's
        self._habit, self._measured = Habit(), np.zeros((CURVES, tracked), np.float32)
        self.content.reset()

    def __call__(self, samples: np.ndarray) -> Features:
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
        self.sung_hz = self._sung_hz if len(self._sung_hz) else f0_hz[voiced]

        wanted = range(self._frames_seen - window, self._frames_seen + self.usual.guessed_frames)
        content = self.content(samples, wanted, np.minimum(1, (rms * level_gain / SOUNDING_RMS) ** 2), gain)
        return Features(
            [Span(self._retrieved(content, voiced), 0, 0, window)],
            f0_hz,
            voiced,
            loudness,
            rms,
            gain,
            offset=wanted.start + frames.before,
            is_bottleneck=self.content.is_bottleneck,
            expression=self._expression(tracked, held_rms * gain, new) if self.config.model.expression else None,
        )

    @property
    def window(self) -> np.ndarray:
        """The samples that were last analysed."""
        return self._samples[-self._window * self.audio.hop :]

    def _expression(self, f0_hz: np.ndarray, rms: np.ndarray, new: int) -> np.ndarray:
        """Give the window's expression, from the pitch and the level of all the samples that are held."""
        hop, fresh = self.audio.hop, min(len(f0_hz), new + _REMEASURED_FRAMES)
        measured = measure_expression(self._samples[-fresh * hop :], self.audio.sample_rate, hop, f0_hz[-fresh:])
        self._measured = np.roll(self._measured, -new, 1)
        self._measured[:, -fresh:][:, _EDGE_FRAMES:] = measured[:, _EDGE_FRAMES:]
        sung = self._measured, (f0_hz > 0) & self._measured.any(0), rms
        self._habit = self._habit.fading(self._memory).heard(*(x[..., -self._window :][..., self._block] for x in sung))
        return self._habit.distances(*sung)[:, -self._window :]

    def _remembered(self, earlier: np.ndarray, new: np.ndarray) -> np.ndarray:
        return np.concatenate([earlier, new])[-self._memory :]
