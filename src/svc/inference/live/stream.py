"""Converts a stream, block by block. Blocks share their pitch phase and their noise, so they meet without a seam."""

from __future__ import annotations

from typing import Literal, Union

import numpy as np

from svc.dsp.level import MOST_BOOST, frame_rms, keep_silences, limit_peaks
from svc.dsp.pitch import frame_phase
from svc.dsp.resample import Resampler
from svc.errors import UserError
from svc.inference.convert import Converter
from svc.inference.live.listening import Heard, Listening, primed_encoder
from svc.inference.live.timing import Timing
from svc.models.decoders.upsampler import reach_in_frames

LiveTranspose = Union[float, Literal["auto"]]

_GUESSED_FRAMES = 4  # repeats of the newest frame, so that the networks do not hear an ending
_DECODER_REACH = 10  # frames, for one that has no stages
_LEVEL_SECONDS = 0.25


class Stream:
    """Give it mono float samples at `sample_rate`, in pieces of any size.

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
        audio = converter.audio
        self.sample_rate, frames = sample_rate or audio.sample_rate, (timing or Timing()).frames(audio.frame_rate)
        number = converter.info.speaker_number(speaker)
        if isinstance(transpose, str) and (transpose != "auto" or not converter.info.speakers[number].median_hz):
            cause = "imported models record no pitch range" if transpose == "auto" else "it could change in mid-song"
            raise UserError(f"A stream cannot use -t {transpose}, since {cause}. Give semitones, as in -t 12.")
        primed = primed_encoder(converter, frames, int8)
        self._start = lambda: _Blocks(converter, Listening(converter, frames, primed), number, transpose, seed)
        self._voice_rate, self._sizes = audio.sample_rate, (frames.block * audio.hop, frames.ahead * audio.hop)
        self._reset()
        self.block_seconds = frames.block / audio.frame_rate
        self.ahead_seconds = frames.ahead / audio.frame_rate + self._in.delay_seconds + self._out.delay_seconds

    def _reset(self) -> None:
        self._blocks, self._held, self._owed = self._start(), np.zeros(0, np.float32), 0
        self._needed: int = sum(self._sizes)
        self._in: Resampler = Resampler(self.sample_rate, self._voice_rate)
        self._out: Resampler = Resampler(self._voice_rate, self.sample_rate)

    @property
    def delay_seconds(self) -> float:
        """The longest that a sample waits for those after it. The time to compute a block comes on top."""
        return self.block_seconds + self.ahead_seconds

    def push(self, samples: np.ndarray) -> np.ndarray:
        """Returns the blocks that these samples complete, which may be none."""
        samples = np.asarray(samples)
        if samples.ndim != 1 or samples.dtype.kind != "f" or not np.isfinite(samples).all():
            raise UserError("A stream takes one channel of finite floats, from -1 to 1. Convert the samples to that.")
        self._owed += len(samples)
        self._held, made = np.concatenate([self._held, self._in(samples.astype(np.float32))]), [self._held[:0]]
        while len(self._held) >= self._needed:
            made.append(self._out(self._blocks(self._held[: self._needed])))
            self._held, self._needed = self._held[self._needed :], self._sizes[0]
        self._owed -= sum(map(len, made))
        return np.concatenate(made).clip(-1, 1)

    def finish(self) -> np.ndarray:
        """Returns the rest. The stream can then be used for another recording."""
        owed, silence = self._owed, np.zeros(int((self.delay_seconds + 0.01) * self.sample_rate), np.float32)
        rest = self.push(silence)[:owed] if owed else silence[:0]
        self._reset()
        return rest


class _Blocks:
    """From the samples that `Listening` takes to those of a block, at the voice's rate."""

    def __init__(
        self, converter: Converter, listening: Listening, speaker: int, transpose: LiveTranspose, seed: int
    ) -> None:
        self.converter, self.speaker, self.transpose, self.seed = converter, speaker, transpose, seed
        self.audio, self.frames, self.target = converter.audio, listening.frames, converter.info.speakers[speaker]
        self._listening, self._blend = listening, converter.blender(self.target)
        self._f0_hz, self._phase = np.zeros(self.frames.before, np.float32), 0.0  # of the frames before the block
        self._first, self._tail = 0, np.zeros(0, np.float32)
        self._powers, self._gain = np.zeros(2), 1.0

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        frames, hop, tuning = self.frames, self.audio.hop, self.converter.tuning
        heard = self._listening(samples)
        content = self._blend(heard.content)
        performance = self._performance(heard, content)
        start = max(0, frames.before - (reach_in_frames(self.converter.generator.decoder) or _DECODER_REACH))
        content, performance = (np.pad(x, ((0, 0), (0, _GUESSED_FRAMES)), "edge") for x in (content.T, performance))
        performance[1] = self._phases(performance[0])
        made = self.converter.render(content, performance, self._first, slice(start, None), self.speaker, self.seed)
        made = made[(frames.before - start) * hop :][: (frames.block + frames.ahead) * hop] / np.float32(heard.gain)

        wanted = tuning.gate.apply(heard.rms, self.audio.frame_rate) if tuning.gate else heard.rms
        wanted, size = wanted[frames.before :], frames.block * hop
        made = limit_peaks(
            keep_silences(self._levelled(made, wanted) if tuning.follow_level else made, wanted, hop), hop
        )
        overlap = len(self._tail)
        made[:overlap] += (self._tail - made[:overlap]) * np.linspace(1, 0, overlap, endpoint=False)
        self._tail, self._first = made[size:][: frames.fade * hop], self._first + frames.block
        return made[:size]

    def _performance(self, heard: Heard, content: np.ndarray) -> np.ndarray:
        converter, f0_hz, before = self.converter, heard.f0_hz, self.frames.before
        sung_hz = heard.sung_hz if len(heard.sung_hz) else heard.f0_hz[heard.voiced]
        if converter.tuning.predict_pitch:
            given = converter.performance(f0_hz, heard.voiced, heard.loudness, self.target)
            f0_hz = converter.intonation(content.T, given, sung_hz, self.speaker)
        if not isinstance(self.transpose, str):
            f0_hz = f0_hz * 2 ** (self.transpose / 12)
        elif len(sung_hz) and not converter.tuning.predict_pitch:
            f0_hz = f0_hz * (self.target.median_hz / np.median(sung_hz))
        f0_hz = np.r_[self._f0_hz if self._first else f0_hz[before].repeat(before), f0_hz[before:]]
        self._f0_hz = f0_hz[self.frames.block :][:before]
        return converter.performance(f0_hz, heard.voiced, heard.loudness, self.target)

    def _phases(self, f0_hz: np.ndarray) -> np.ndarray:
        """The block starts at the phase where the last one ended."""
        phase = frame_phase(f0_hz, self.converter.info.config.phase_rate).astype(np.float64)
        phase = (phase - phase[self.frames.before] + self._phase) % 1
        self._phase = phase[self.frames.before + self.frames.block]
        return phase

    def _levelled(self, made: np.ndarray, wanted_rms: np.ndarray) -> np.ndarray:
        """`follow_level` from the past alone. The gain glides over the block to its new value."""
        block, hop = self.frames.block, self.audio.hop
        powers = [np.square(rms[:block], dtype=float).sum() for rms in (wanted_rms, frame_rms(made, hop))]
        self._powers = self._powers * np.exp(-block / self.audio.frame_rate / _LEVEL_SECONDS) + powers
        before = self._gain
        self._gain = min(MOST_BOOST, np.sqrt((self._powers[0] + 1e-12) / (self._powers[1] + 1e-12)))
        return made * np.interp(np.arange(len(made)), [0, block * hop], [before, self._gain])
