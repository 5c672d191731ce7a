"""Converts a stream, block by block. Blocks share their pitch phase and their noise, so they meet without a seam."""

from __future__ import annotations

from typing import Literal, Union

import numpy as np
import torch

from svc.dsp.level import LevelFollower
from svc.dsp.resample import Resampler
from svc.errors import UserError, option
from svc.inference.features import Features
from svc.inference.live.articulation import Articulation
from svc.inference.live.graphs import Step
from svc.inference.live.remembering import RememberingSynthesis
from svc.inference.live.source import LiveSource
from svc.inference.live.timing import REMEMBERING
from svc.inference.renderer import Renderer
from svc.models.types import Controls

LiveTranspose = Union[float, Literal["auto"]]

_PHASE = Controls._fields.index("phase")


class Stream:
    """Converts mono float samples at `sample_rate`, given in pieces of any size.

    The pieces that come back, joined, line up with those that went in, and after `finish` are as long.
    """

    def __init__(self, source: LiveSource, renderer: Renderer, sample_rate: int, transpose: LiveTranspose) -> None:
        if isinstance(transpose, str) and (transpose != "auto" or not renderer.speaker.median_hz):
            cause = "imported models record no pitch range" if transpose == "auto" else "it could change in mid-song"
            raise UserError(
                f"A stream cannot use {option('transpose', transpose)}, since {cause}. "
                f"Give semitones, as in {option('transpose', 12)}."
            )
        for name in ("autotune", "formant", "harmony", "double"):
            if getattr(renderer.tuning, name):
                raise UserError(f"A stream cannot use {option(name)}, which needs whole phrases. Leave it out.")
        self._source, self._renderer = source, renderer
        self._audio, self._frames = audio, frames = renderer.audio, source.frames
        # A predicted pitch is the speaker's own already.
        self._transpose = 0.0 if transpose == "auto" and renderer.tuning.predict_pitch else transpose
        self._first_decoded = max(0, frames.before - renderer.generator.decoder.live_reach())
        synthesis = renderer.synthesis(source.content.is_bottleneck, slice(self._first_decoded, None))
        self._remembering = RememberingSynthesis(synthesis, frames.block) if source.usual is REMEMBERING else None
        self._step = Step(self._remembering or synthesis)
        # Other voices spend their time in large layers, and would gain little.
        self.can_be_compiled = source.content.is_bottleneck and renderer.vector.device.type == "cpu"
        self.sample_rate = sample_rate
        self._reset()
        self.block_seconds = frames.block / audio.frame_rate
        self.buffer_seconds = self.block_seconds * source.usual.buffer_blocks  # for computing one
        self.ahead_seconds = frames.ahead / audio.frame_rate + self._in.delay_seconds + self._out.delay_seconds

    def _reset(self) -> None:
        self._source.reset()
        self._in: Resampler = Resampler(self.sample_rate, self._audio.sample_rate)
        self._out: Resampler = Resampler(self._audio.sample_rate, self.sample_rate)
        self._held = np.zeros(0, np.float32)
        self._needed: int = (self._frames.block + self._frames.ahead) * self._audio.hop  # for the next block
        self._owed = 0  # samples that have gone in and not yet come out
        self._f0_hz = np.zeros(0, np.float32)  # of the frames before the next block
        self._phase = 0.0
        self._past = self._remembering.no_past() if self._remembering else None
        self._tail = np.zeros(0, np.float32)  # which fades into it
        self._follow = LevelFollower(self._frames.block, self._audio.frame_rate)
        self._articulate = Articulation(self._audio, self._frames) if self._remembering else None

    def compile(self) -> None:
        """Make it faster, if it has a causal encoder and the live extra. The next block is slow."""
        if self.can_be_compiled:
            self._source.content.compile()
            self._step.compile()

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

    @torch.inference_mode()  # which makes each small operation cheaper
    def _convert_block(self, samples: np.ndarray) -> np.ndarray:
        renderer, frames, hop, skipped = self._renderer, self._frames, self._audio.hop, self._first_decoded
        features = renderer.arrange(self._source(samples), self._transpose, self._source.sung_hz).lead
        (span,) = features.spans
        controls = self._continued(features, len(span.content))
        output = self._synthesise(*renderer.inputs(features, span, controls))
        output = np.pad(output, (skipped * hop, 0))[: len(features.rms) * hop]
        if self._articulate:
            output = self._articulate(self._source.window, output, features)
        output = output[frames.before * hop :]
        output = renderer.levelled(output, features, slice(frames.before, None), self._follow)

        overlap = len(self._tail)
        output[:overlap] += (self._tail - output[:overlap]) * np.linspace(1, 0, overlap, endpoint=False)
        self._tail = output[frames.block * hop :][: frames.fade * hop]
        return output[: frames.block * hop]

    def _synthesise(self, *inputs: np.ndarray) -> np.ndarray:
        if self._past is None:
            return self._step(*inputs)
        joined = self._step(self._past, *inputs)
        self._past = joined[: len(self._past)]
        return joined[len(self._past) :]

    def _continued(self, features: Features, length: int) -> np.ndarray:
        """Make `length` frames of controls, which go on from the pitch and the phase that the last block ended on."""
        before, block = self._frames.before, self._frames.block
        coming = features.f0_hz[before:]
        f0_hz = np.r_[self._f0_hz if len(self._f0_hz) else coming[0].repeat(before), coming]
        curves = (np.pad(each, (0, length - len(each)), "edge") for each in features._replace(f0_hz=f0_hz).curves())
        controls = self._renderer.controls(*curves)
        phase = controls[_PHASE].astype(np.float64)
        controls[_PHASE] = phase = (phase - phase[before] + self._phase) % 1
        self._f0_hz, self._phase = f0_hz[block:][:before], phase[before + block]
        return controls
