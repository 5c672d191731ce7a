"""Converts a recording of any length into a voice, a chunk at a time."""

from __future__ import annotations

from typing import Callable, Iterable, Iterator, Literal, NamedTuple, Union

import numpy as np
import torch
from torch import Tensor

from svc.dsp.chunks import Chunk, chunks, join
from svc.dsp.level import LEVEL_REACH, SILENT_RMS, follow_level, keep_silences, limit_peaks, smooth_rms
from svc.dsp.pitch import frame_phase
from svc.errors import UserError
from svc.features.analysis import Curves
from svc.features.clusters import blend
from svc.features.conventions import ContentReader, convention_of
from svc.features.encoder import load_encoder
from svc.inference.lean import lean
from svc.inference.tuning import Tuning
from svc.models import pitch_predictor
from svc.models.decoders.upsampler import reach_in_frames
from svc.models.types import Controls
from svc.voice import Speaker, Voice

Transpose = Union[float, Literal["auto", "octave"]]

_CONTEXT_SECONDS = 0.8
_FADE_SECONDS = 0.1
_NOISE_BLOCK_FRAMES = 64
_LEVELLED_FRAMES = 400
_AUDIBLE_RATIO = 0.05  # of the loudest frame: quieter pitch, such as hum in a pause, does not count


class Conversion(NamedTuple):
    blocks: Iterator[np.ndarray]  # computed as they are read
    samples: int
    semitones: float


class Converter:
    """`encoder` is where the voice's content encoder is now, if it has moved since training.

    `precision` is one that `runtime.choose_precision` gave.
    """

    def __init__(
        self,
        voice: Voice,
        device: torch.device | str = "cpu",
        encoder: str | None = None,
        chunk_seconds: float = 10.0,
        tuning: Tuning | None = None,
        precision: str = "32",
        compile: bool = False,
    ) -> None:
        self.info, self.device, self.tuning = voice.info, torch.device(device), tuning or Tuning()
        self.generator, self.audio = lean(voice.generator, self.device, precision, compile), voice.info.config.audio
        if self.tuning.predict_pitch and self.generator.pitch_predictor is None:
            raise UserError("This voice has no pitch predictor, which -a needs. For speech, use -t auto.")
        self.convention = convention_of(voice.info.config, self.tuning.tracker, self.device)
        self.convention.require_tracker()
        self.encoder = load_encoder(voice.info.config.content, self.device, encoder, precision)
        self.encoder.require(voice.info.encoder_fingerprint, "--encoder FOLDER", voice.info.content_width)
        self.chunk_frames, self.context_frames, self.fade_frames = (
            max(1, round(seconds * self.audio.frame_rate))
            for seconds in (max(chunk_seconds, _FADE_SECONDS), _CONTEXT_SECONDS, _FADE_SECONDS)
        )

    def convert(
        self,
        source: Iterable[np.ndarray],
        speaker: str | int | None = None,
        transpose: Transpose = 0.0,
        seed: int = 0,
    ) -> Conversion:
        """`source` is blocks of mono float32 at the voice's sample rate, and is read more than once.

        The first reading fixes the pitch, phase and level of every frame. Chunks that overlap then share
        those and their noise, so they agree where they meet.
        """
        number, hop, tuning = self.info.speaker_number(speaker), self.audio.hop, self.tuning
        target = self.info.speakers[number]
        pad_seconds = self.convention.pad_seconds if tuning.pad_seconds is None else tuning.pad_seconds
        silence = np.zeros(int(pad_seconds * self.audio.sample_rate), np.float32)

        def padded() -> Iterator[np.ndarray]:
            yield silence
            yield from source
            yield silence

        def pieces() -> Iterator[Chunk]:
            return chunks(padded(), hop, self.chunk_frames, self.context_frames)

        curves = self.convention.measure(padded())
        gain, f0_hz = self.convention.converting_gain(curves), self.convention.fill_gaps(curves.f0_hz)
        content_of = self._content_reader(target, gain)
        loudness = smooth_rms(curves.loudness, self.info.config.model.loudness_frames) * gain
        if tuning.predict_pitch:
            f0_hz = self._predict_pitch(
                pieces(), content_of, self._performance(f0_hz, curves, loudness, target), number
            )
        semitones = _semitones(transpose, f0_hz, curves, target)
        performance = self._performance(f0_hz * 2 ** (semitones / 12), curves, loudness, target)
        wanted_rms = tuning.gate.apply(curves.rms, self.audio.frame_rate) if tuning.gate else curves.rms

        def render(chunk: Chunk) -> Chunk:
            if wanted_rms[chunk.frames(hop)].max() <= SILENT_RMS:
                return chunk._replace(samples=np.zeros_like(chunk.samples))
            return self._synthesise(content_of(chunk), chunk, performance[:, chunk.frames(hop)], number, seed)

        def levelled(chunk: Chunk) -> np.ndarray:
            level = follow_level if tuning.follow_level else keep_silences
            done = limit_peaks(level(chunk.samples / np.float32(gain), wanted_rms[chunk.frames(hop)], hop), hop)
            return chunk.trim(done.reshape(-1, hop)).flatten()

        samples, made = curves.samples - 2 * len(silence), join(map(render, pieces()), hop, self.fade_frames)
        blocks = map(levelled, chunks(made, hop, _LEVELLED_FRAMES, LEVEL_REACH))
        return Conversion(_cut(blocks, len(silence), samples), samples, semitones)

    def _content_reader(self, target: Speaker, gain: float) -> Callable[[Chunk], Tensor]:
        """From a chunk to its content, `[1, width, frames]`."""
        clusters, ratio = self.tuning.clusters, self.tuning.cluster_ratio
        centres = clusters.of(target.name, self.encoder.width, self.encoder.fingerprint) if clusters else None
        content_of = ContentReader(self.info.config, self.encoder)

        def read(chunk: Chunk) -> Tensor:
            content, frames = content_of(chunk.samples * np.float32(gain)), len(chunk.samples) // self.audio.hop
            if centres is not None:
                content = blend(content, centres, ratio)
            return self._batched(self.convention.content_at(content, np.arange(frames), frames).T)

        return read

    def _performance(self, f0_hz: np.ndarray, curves: Curves, loudness: np.ndarray, target: Speaker) -> np.ndarray:
        """The fields of `Controls`, `[5, frames]`."""
        f0_hz = np.minimum(f0_hz, 0.45 * self.audio.sample_rate)
        phase = frame_phase(f0_hz, self.info.config.phase_rate)
        register_hz = self.convention.register(f0_hz, target.low_hz, target.high_hz)
        return np.stack([f0_hz, phase, register_hz, curves.f0_hz > 0, loudness], dtype=np.float32)

    def _predict_pitch(
        self, pieces: Iterable[Chunk], content_of: Callable[[Chunk], Tensor], performance: np.ndarray, speaker: int
    ) -> np.ndarray:
        """The contour is centred over the whole recording, so that chunks agree on it."""
        whole, predicted = Controls(*map(self._batched, performance)), []
        contour = pitch_predictor.contour(whole.f0_hz, whole.voiced)
        for chunk in pieces:
            frames = self._batched(np.r_[chunk.frames(self.audio.hop)])
            with torch.inference_mode():
                heights = self.generator.predict_pitch(
                    content_of(chunk),
                    whole.crop(frames),
                    contour.gather(1, frames),
                    self.generator.speaker(self._batched(np.array(speaker, np.int64))),
                    torch.ones_like(frames, dtype=torch.float32).unsqueeze(1),
                )
            predicted.append(chunk.trim(pitch_predictor.to_hz(heights)[0].clamp(min=1).cpu().numpy()))
        return np.concatenate(predicted)

    def _synthesise(self, content: Tensor, chunk: Chunk, performance: np.ndarray, speaker: int, seed: int) -> Chunk:
        """A decoder with stages is most of the work, so it gets only the context that it can hear."""
        config, scale, first = self.info.config, self.tuning.noise_scale, chunk.first
        reach = reach_in_frames(self.generator.decoder) or self.context_frames
        decoded = slice(max(0, chunk.start - reach - first), chunk.stop + self.fade_frames + reach - first)
        noise = _noise(seed, first, performance.shape[1], config.model.latent + self.audio.hop)
        latent_noise, source_noise = np.split(noise, [config.model.latent], 1)
        with torch.inference_mode():
            made = self.generator(
                content,
                Controls(*map(self._batched, performance)),
                self._batched(np.array(speaker, np.int64)),
                self._batched(latent_noise.T) * (config.infer.noise_scale if scale is None else scale),
                self._batched(source_noise[decoded].flatten()),
                decoded,
            )
        return chunk._replace(samples=made[0].cpu().numpy(), first=first + decoded.start)

    def _batched(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).unsqueeze(0).to(self.device)


def _semitones(transpose: Transpose, f0_hz: np.ndarray, curves: Curves, target: Speaker) -> float:
    if not isinstance(transpose, str):
        return transpose
    if not target.median_hz:
        raise UserError(
            f"-t {transpose} needs the pitch range of {target.name}, which imported models do not record. "
            "Give semitones, or use -a for speech."
        )
    sung = f0_hz[(curves.f0_hz > 0) & (curves.rms > _AUDIBLE_RATIO * curves.rms.max())]
    octaves = float(np.log2(target.median_hz / np.median(sung))) if len(sung) else 0.0
    return 12.0 * (round(octaves) if transpose == "octave" else octaves)


def _noise(seed: int, first: int, frames: int, width: int) -> np.ndarray:
    """`[frames, width]` of normal noise that depends only on the seed and each frame's place."""
    size = _NOISE_BLOCK_FRAMES
    numbers = range(first // size, (first + frames - 1) // size + 1)
    blocks = [np.random.default_rng([seed, number]).standard_normal((size, width), np.float32) for number in numbers]
    return np.concatenate(blocks)[first % size :][:frames]


def _cut(blocks: Iterable[np.ndarray], start: int, samples: int) -> Iterator[np.ndarray]:
    for block in blocks:
        kept = block[start:][:samples]
        start, samples = max(0, start - len(block)), samples - len(kept)
        yield kept
