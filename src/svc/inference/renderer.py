"""Turns features into audio, in one speaker's voice."""

from __future__ import annotations

import itertools
from functools import lru_cache, partial, reduce
from typing import Callable, Iterable, Iterator, NamedTuple

import numpy as np
import torch
from torch import Tensor

from svc.checkpoint.model_file import Voice
from svc.dsp.chunks import Chunk, chunks, join, regrouped
from svc.dsp.flutter import with_flutter
from svc.dsp.level import SILENT_RMS, follow_level, keep_silences, limit_peaks, limited
from svc.dsp.pitch import frame_phase
from svc.dsp.resample import resampled
from svc.errors import UserError, option
from svc.features.preprocessors import preprocessor_for
from svc.inference.arrangement import Arrangement, arrange
from svc.inference.features import Features, Span
from svc.inference.formants import Stretch
from svc.inference.shifts import Transpose, interval
from svc.inference.speakers import Blend
from svc.inference.synthesis import Synthesis
from svc.inference.tuning import Tuning
from svc.models import pitch_predictor
from svc.models.types import Controls
from svc.utils.progress import Stage

Follow = Callable[[np.ndarray, np.ndarray, int], np.ndarray]  # as `follow_level`

_FADE_SECONDS = 0.1
_NOISE_BLOCK_FRAMES = 64
_LEVELLED_FRAMES = 400


class Rendering(NamedTuple):
    blocks: Iterator[np.ndarray]  # computed as they are read
    semitones: float


class Renderer:
    """Sings or says any source's features. `render` tells the whole story, and a stream takes the same steps.

    It holds no weights of its own, so one is made for each speaker, tuning and seed.
    """

    def __init__(self, voice: Voice, blend: Blend, tuning: Tuning, seed: int = 0) -> None:
        self.info, self.generator = voice
        self.config, self.audio = voice.info.config, voice.info.config.audio
        self.speaker, self.vector = blend.speaker, blend.vector(self.generator.speaker, self.generator.device)
        self.tuning, self.seed = tuning, seed
        preprocessor = preprocessor_for(self.config)
        self._register, self._following = preprocessor.register, preprocessor.following
        if tuning.predict_pitch and self.generator.pitch_predictor is None:
            raise UserError(
                f"This voice has no pitch predictor, which {option('predict_pitch')} needs. "
                f"For speech, use {option('transpose', 'auto' if self.speaker.median_hz else None)}."
            )
        for name in ("autotune", "harmony", "formant"):
            self.require_pitch(option(name), getattr(tuning, name))

    def require_pitch(self, what: str, is_asked: object = True) -> None:
        if is_asked and not self.config.takes_pitch:
            raise UserError(f"This voice was trained without pitch, so it cannot follow {what}. Use one that has it.")

    def render(self, features: Features, transpose: Transpose = 0.0, name: str = "") -> Rendering:
        """Render features of any length, with all their lines in one channel. With a `name`, its progress is shown."""
        arrangement = self.arrange(features, transpose)
        parts = self.render_parts(arrangement, name)
        gains = [np.float32(np.mean(arrangement.sides(part))) for part in parts]
        blocks = (_sum(gain * block for gain, block in zip(gains, each)) for each in zip(*parts.values()))
        return Rendering(limited(blocks, self.samples(features)) if len(parts) > 1 else blocks, arrangement.semitones)

    def arrange(self, features: Features, transpose: Transpose, sung_hz: np.ndarray | None = None) -> Arrangement:
        """Apply the tuning. A stream gives the `sung_hz` of its last seconds, since its features are of a moment."""
        self.require_pitch(option("transpose"), transpose)
        if not self.config.takes_pitch:
            features = features._replace(second=None)
        if self.tuning.predict_pitch:
            features = features._replace(f0_hz=self._predicted_pitch(features, sung_hz), second=None, singers=None)
        if sung_hz is not None:
            transpose = interval(transpose, sung_hz, self.speaker)
        return arrange(features, transpose, self.tuning, self.speaker, self.audio.frame_rate, self.seed)

    def render_parts(self, arrangement: Arrangement, name: str = "") -> dict[str, Iterator[np.ndarray]]:
        """Render each part as blocks that are computed as they are read. The parts' blocks are of the same lengths."""
        parts, numbers = {}, itertools.count()
        for part, lines in arrangement.parts.items():
            takes = [self._line(line, next(numbers), name) for line in lines]
            parts[part] = limited(map(_sum, zip(*takes)), self.samples(lines[0])) if len(takes) > 1 else takes[0]
        return {part: regrouped(blocks, self.samples(arrangement.lead)) for part, blocks in parts.items()}

    def samples(self, features: Features) -> int:
        return len(range(len(features.rms) * self.audio.hop)[features.kept])

    def _line(self, features: Features, number: int, name: str) -> Iterator[np.ndarray]:
        """Render a line, a span at a time. Each has noise of its own, and the first shows the progress."""
        hop = self.audio.hop
        features = features._replace(offset=features.offset + number * len(features.rms))

        def blocks() -> Iterator[np.ndarray]:
            with Stage(name * (number == 0), len(features.rms)) as stage:
                for chunk in chunks(self._generate_all(features), hop, _LEVELLED_FRAMES, self._following.reach):
                    stage.advance(chunk.stop - chunk.start)
                    yield chunk._replace(samples=self.levelled(chunk.samples, features, chunk.frames(hop))).own(hop)

        return _cut(blocks(), *features.kept.indices(len(features.rms) * hop)[:2])

    def controls(self, f0_hz: np.ndarray, *others: np.ndarray) -> np.ndarray:
        """Stack `Features.curves` as the fields of `Controls`, `[fields, frames]`."""
        f0_hz = np.minimum(f0_hz, 0.45 * self.audio.sample_rate)
        register_hz = self._register(f0_hz, self.speaker.low_hz, self.speaker.high_hz)
        phase = frame_phase(f0_hz, self.config.phase_rate)
        return np.stack([f0_hz, phase, register_hz, *others], dtype=np.float32)

    def noises(self, first: int, frames: int) -> tuple[np.ndarray, np.ndarray]:
        """Draw the latent's noise, scaled, and the source's. Each is `[frames, values]`."""
        latent = self.config.model.latent
        noise = _noise(self.seed, first, frames, latent + self.audio.hop)
        scale = self.config.infer.noise_scale if self.tuning.noise_scale is None else self.tuning.noise_scale
        return noise[:, :latent] * np.float32(scale), noise[:, latent:]

    def synthesis(self, is_bottleneck: bool, decoded: slice) -> Synthesis:
        """Give the networks, set to make audio of only a span's `decoded` frames."""
        contrast = self.tuning.contrast or self.config.infer.contrast
        return Synthesis(self.generator, self.vector, decoded, contrast, is_bottleneck)

    def inputs(self, features: Features, span: Span, controls: np.ndarray) -> tuple[np.ndarray, ...]:
        """List what `Synthesis` takes, for one of the spans and its `controls`."""
        return span.content, controls, *self.noises(features.offset + span.first, len(span.content))

    @torch.inference_mode()
    def generate(self, features: Features, span: Span, controls: np.ndarray, decoded: slice) -> np.ndarray:
        inputs = (torch.from_numpy(x).to(self.vector.device) for x in self.inputs(features, span, controls))
        return self.synthesis(features.is_bottleneck, decoded)(*inputs).cpu().numpy()

    def levelled(
        self, samples: np.ndarray, features: Features, frames: slice, follow: Follow | None = None
    ) -> np.ndarray:
        """Bring the audio of those `frames` from the working level to the source's, within full scale."""
        if self.tuning.follow_level and features.flutter is not None:
            f0_hz, flutter = features.f0_hz[frames], features.flutter[:, frames]
            samples = with_flutter(samples, self.audio.sample_rate, self.audio.hop, f0_hz, flutter)
        level = (follow or partial(follow_level, how=self._following)) if self.tuning.follow_level else keep_silences
        samples = level(samples / np.float32(features.gain), features.rms[frames], self.audio.hop)
        return limit_peaks(samples, self.audio.hop)

    def _generate_all(self, features: Features) -> Iterator[np.ndarray]:
        """Generate and join the spans. They share their phase and noise, so they agree where they overlap."""
        hop, rate, stretch = self.audio.hop, self.audio.sample_rate, Stretch(self.tuning.formant)
        controls = self.controls(*features.curves())
        controls = self._stretched(controls, stretch) if self.tuning.formant else controls
        fade = max(1, int(round(_FADE_SECONDS * self.audio.frame_rate) * stretch.ratio))
        reach = self.generator.decoder.reach()

        def piece(span: Span) -> Chunk:
            is_silent = features.rms[span.frames].max() <= SILENT_RMS
            span = stretch.span(span)
            if is_silent:
                return Chunk(np.zeros(len(span.content) * hop, np.float32), *span[1:])
            # A decoder with stages is most of the work, so it gets only the context within its receptive field.
            decoded = slice(max(0, span.start - reach - span.first), span.stop + fade + reach - span.first)
            samples = self.generate(features, span, controls[:, span.frames], decoded)
            return Chunk(samples, span.first + decoded.start, span.start, span.stop)

        joined = join(map(piece, features.spans), hop, fade)
        return regrouped(resampled(joined, rate * stretch.ratio, rate), len(features.rms) * hop)

    def _stretched(self, controls: np.ndarray, stretch: Stretch) -> np.ndarray:
        """Make the controls for the slower and lower take."""
        f0_hz, _, register_hz, voiced, *rest = stretch.curves(controls)
        lowered = self.controls(f0_hz / stretch.ratio, voiced > 0.5, *rest)
        if self.generator.decoder.has_free_register:  # so the note keeps its own timbre
            lowered[Controls._fields.index("register_hz")] = register_hz
        return lowered

    @torch.inference_mode()
    def _predicted_pitch(self, features: Features, sung_hz: np.ndarray | None) -> np.ndarray:
        """Predict the speaker's own pitch. It is centred on all of `sung_hz`, so that the spans agree."""
        sung_hz = features.f0_hz[features.voiced] if sung_hz is None else sung_hz
        centre = pitch_predictor.to_height(self._batched(sung_hz)).float().sum() / max(1, len(sung_hz))
        curves, f0_hz = self.controls(*features.curves()), []
        for span in features.spans:
            controls = Controls(*map(self._batched, curves[:, span.frames]))
            mask = torch.ones_like(controls.rms).unsqueeze(1)
            content = self._batched(span.content[: mask.shape[2]].T)
            contour = pitch_predictor.to_height(controls.f0_hz) - centre
            predicted = self.generator.predict_pitch(content, controls, contour, self.vector, mask)
            f0_hz.append(span.trim(pitch_predictor.to_hz(predicted)[0].clamp(min=1).cpu().numpy()))
        return np.concatenate(f0_hz)

    def _batched(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).unsqueeze(0).to(self.vector.device)


def _noise(seed: int, first: int, frames: int, width: int) -> np.ndarray:
    """Draw `[frames, width]` of normal noise that depends only on the seed and each frame's number."""
    size = _NOISE_BLOCK_FRAMES
    numbers = range(first // size, (first + frames - 1) // size + 1)
    return np.concatenate([_noise_block(seed, number, width) for number in numbers])[first % size :][:frames]


@lru_cache(maxsize=4)  # a stream reads each many times
def _noise_block(seed: int, number: int, width: int) -> np.ndarray:
    return np.random.default_rng([seed, number]).standard_normal((_NOISE_BLOCK_FRAMES, width), np.float32)


def _cut(blocks: Iterable[np.ndarray], start: int, stop: int) -> Iterator[np.ndarray]:
    for block in blocks:
        yield block[start:stop]
        start, stop = max(0, start - len(block)), max(0, stop - len(block))


def _sum(blocks: Iterable[np.ndarray]) -> np.ndarray:
    return reduce(np.add, blocks)
