"""Converts a stream, block by block. Blocks share their pitch phase and their noise, so they meet without a seam."""

from __future__ import annotations

from typing import Literal, Union

import numpy as np

from svc.dsp.level import MOST_BOOST, frame_rms, keep_silences, limit_peaks
from svc.dsp.pitch import frame_phase
from svc.dsp.resample import Resampler
from svc.errors import UserError, option
from svc.inference.convert import Converter
from svc.inference.live.analysis import GUESSED_FRAMES, Analyser, WindowFeatures
from svc.inference.live.anticipation import AnticipatedContent, can_anticipate
from svc.inference.live.content import EncodedContent
from svc.inference.live.timing import Timing
from svc.models.decoders.upsampler import reach_in_frames

LiveTranspose = Union[float, Literal["auto"]]

_DECODER_REACH = 10  # frames, for one that has no stages
_LEVEL_SECONDS = 0.25
_QUICK_BUFFER = 1.15  # of a block: all that a latency of 110 ms leaves, since short blocks are the more easily late


class Stream:
    """Converts mono float samples at `sample_rate`, given in pieces of any size.

    The pieces that come back, joined, line up with those that went in, and after `finish` are as long.
    With `int8`, an x86 CPU runs the content encoder's layers in 8 bits.
    """

    def __init__(
        self,
        converter: Converter,
        sample_rate: int | None = None,
        speaker: str | int | None = None,
        transpose: LiveTranspose = 0.0,
        seed: int = 0,
        timing: Timing | None = None,
        int8: bool = False,
    ) -> None:
        self._audio = audio = converter.audio
        anticipated = can_anticipate(converter)
        self._frames = frames = (timing or Timing()).frames(audio.frame_rate, anticipated)
        self._speaker = converter.info.speaker_number(speaker)
        self._target = converter.info.speakers[self._speaker]
        self._transpose = transpose
        self._seed = seed
        if isinstance(transpose, str) and (transpose != "auto" or not self._target.median_hz):
            cause = "imported models record no pitch range" if transpose == "auto" else "it could change in mid-song"
            raise UserError(
                f"A stream cannot use {option('transpose', transpose)}, since {cause}. "
                f"Give semitones, as in {option('transpose', 12)}."
            )
        for name in ("autotune", "formant"):
            if getattr(converter.tuning, name):
                raise UserError(f"A stream cannot use {option(name)}, which needs whole phrases. Leave it out.")
        content = AnticipatedContent(converter) if anticipated else EncodedContent(converter, frames, int8)
        self._converter, self._analyser = content.converter, Analyser(content, frames)
        self._first_decoded = max(0, frames.before - (reach_in_frames(converter.generator.decoder) or _DECODER_REACH))
        self._blend = converter.blender(self._target)
        self.sample_rate = sample_rate or audio.sample_rate
        self._reset()
        self.block_seconds = frames.block / audio.frame_rate
        self.buffer_seconds = self.block_seconds * (_QUICK_BUFFER if anticipated else 1)  # for computing one
        self.ahead_seconds = frames.ahead / audio.frame_rate + self._in.delay_seconds + self._out.delay_seconds

    def _reset(self) -> None:
        self._analyser.reset()
        self._in: Resampler = Resampler(self.sample_rate, self._audio.sample_rate)
        self._out: Resampler = Resampler(self._audio.sample_rate, self.sample_rate)
        self._held = np.zeros(0, np.float32)
        self._needed: int = (self._frames.block + self._frames.ahead) * self._audio.hop  # for the next block
        self._owed = 0  # samples that have gone in and not yet come out
        self._first = 0  # the number of the next block's first frame
        self._f0_hz = np.zeros(self._frames.before, np.float32)  # of the frames before it
        self._phase = 0.0
        self._tail = np.zeros(0, np.float32)  # which fades into it
        self._powers = np.zeros(2)  # of the input and the output
        self._gain = 1.0

    @property
    def delay_seconds(self) -> float:
        """The longest that a sample waits for those after it. The time to compute a block comes on top."""
        return self.block_seconds + self.ahead_seconds

    def push(self, samples: np.ndarray) -> np.ndarray:
        """Return the blocks that these samples complete, which may be none."""
        samples = np.asarray(samples)
        if samples.ndim != 1 or samples.dtype.kind != "f" or not np.isfinite(samples).all():
            raise UserError("A stream takes one channel of finite floats, from -1 to 1. Convert the samples to that.")
        self._held = np.concatenate([self._held, self._in(samples.astype(np.float32))])
        blocks = [self._held[:0]]
        while len(self._held) >= self._needed:
            blocks.append(self._out(self._convert_block(self._held[: self._needed])))
            self._held = self._held[self._needed :]
            self._needed = self._frames.block * self._audio.hop
        self._owed += len(samples) - sum(map(len, blocks))
        return np.concatenate(blocks).clip(-1, 1)

    def finish(self) -> np.ndarray:
        """Return the rest. The stream can then be used for another recording."""
        owed = self._owed
        silence = np.zeros(int((self.delay_seconds + 0.01) * self.sample_rate), np.float32)
        rest = self.push(silence)[:owed] if owed else silence[:0]
        self._reset()
        return rest

    def _convert_block(self, samples: np.ndarray) -> np.ndarray:
        converter, frames, hop = self._converter, self._frames, self._audio.hop
        features = self._analyser(samples)
        content = self._blend(features.content).T
        conditioning = self._conditioning(features, content[:, :-GUESSED_FRAMES])
        conditioning = np.pad(conditioning, ((0, 0), (0, GUESSED_FRAMES)), "edge")
        conditioning[1] = self._continue_phase(conditioning[0])
        start = self._first_decoded
        output = converter.generate(content, conditioning, self._first, slice(start, None), self._speaker, self._seed)
        output = output[(frames.before - start) * hop :][: (frames.block + frames.ahead) * hop]
        output = output / np.float32(features.gain)

        gate = converter.tuning.gate
        wanted_rms = (gate.apply(features.rms, self._audio.frame_rate) if gate else features.rms)[frames.before :]
        if converter.tuning.follow_level:
            output = self._follow_level(output, wanted_rms)
        output = limit_peaks(keep_silences(output, wanted_rms, hop), hop)

        overlap = len(self._tail)
        output[:overlap] += (self._tail - output[:overlap]) * np.linspace(1, 0, overlap, endpoint=False)
        self._tail = output[frames.block * hop :][: frames.fade * hop]
        self._first += frames.block
        return output[: frames.block * hop]

    def _conditioning(self, features: WindowFeatures, content: np.ndarray) -> np.ndarray:
        converter, before = self._converter, self._frames.before
        f0_hz = features.f0_hz
        sung_hz = features.sung_hz if len(features.sung_hz) else f0_hz[features.voiced]
        if converter.tuning.predict_pitch:
            given = converter.conditioning(f0_hz, features.voiced, features.loudness, self._target)
            f0_hz = converter.predict_pitch(content, given, sung_hz, self._speaker)
        if not isinstance(self._transpose, str):
            f0_hz = f0_hz * 2 ** (self._transpose / 12)
        elif len(sung_hz) and not converter.tuning.predict_pitch:
            f0_hz = f0_hz * (self._target.median_hz / np.median(sung_hz))
        f0_hz = np.r_[self._f0_hz if self._first else f0_hz[before].repeat(before), f0_hz[before:]]
        self._f0_hz = f0_hz[self._frames.block :][:before]
        return converter.conditioning(f0_hz, features.voiced, features.loudness, self._target)

    def _continue_phase(self, f0_hz: np.ndarray) -> np.ndarray:
        """Compute each frame's phase, so that the block starts where the last one ended."""
        phase = frame_phase(f0_hz, self._converter.info.config.phase_rate).astype(np.float64)
        phase = (phase - phase[self._frames.before] + self._phase) % 1
        self._phase = phase[self._frames.before + self._frames.block]
        return phase

    def _follow_level(self, output: np.ndarray, wanted_rms: np.ndarray) -> np.ndarray:
        """Match the input's level from the past alone. The gain glides over the block to its new value."""
        block, hop = self._frames.block, self._audio.hop
        powers = [np.square(rms[:block], dtype=float).sum() for rms in (wanted_rms, frame_rms(output, hop))]
        self._powers = self._powers * np.exp(-block / self._audio.frame_rate / _LEVEL_SECONDS) + powers
        before = self._gain
        self._gain = min(MOST_BOOST, np.sqrt((self._powers[0] + 1e-12) / (self._powers[1] + 1e-12)))
        return output * np.interp(np.arange(len(output)), [0, block * hop], [before, self._gain])
