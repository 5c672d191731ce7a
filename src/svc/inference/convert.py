"""Converts a recording of any length into a voice, a chunk at a time."""

from __future__ import annotations

import copy
from contextlib import suppress
from functools import lru_cache
from typing import Callable, Iterable, Iterator, Literal, NamedTuple, Union

import numpy as np
import torch
from torch import Tensor

from svc.checkpoint.model_file import Speaker, Voice
from svc.dsp.chunks import Chunk, chunks, join
from svc.dsp.level import LEVEL_REACH, SILENT_RMS, follow_level, keep_silences, limit_peaks, smooth_rms
from svc.dsp.pitch import frame_phase
from svc.errors import AudioError, UserError
from svc.features.clusters import blend
from svc.features.content import Piece, RecordingContent
from svc.features.encoder import load_encoder
from svc.features.encoder_names import stored_encoder
from svc.features.preprocessors import preprocessor_for
from svc.inference.optimise import optimise_for_inference
from svc.inference.tuning import Tuning
from svc.models import pitch_predictor
from svc.models.decoders.upsampler import reach_in_frames
from svc.models.types import Controls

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


class Features(NamedTuple):
    """What a recording asks of the voice. The curves cover `padding` samples of silence at each end too."""

    pieces: Callable[[], Iterator[Chunk]]  # reads the recording again
    content_of: Callable[[Chunk], np.ndarray]  # of those pieces, in order
    performance: np.ndarray
    rms: np.ndarray
    speaker: int
    gain: float  # from the recording's level to the networks'
    semitones: float
    samples: int
    padding: int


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
        self.info, self.device = voice.info, torch.device(device)
        self.generator, self.audio = (
            optimise_for_inference(voice.generator, self.device, precision, compile),
            voice.info.config.audio,
        )
        self._tune(tuning, chunk_seconds)
        content = voice.info.config.content
        encoder = encoder or stored_encoder(content.encoder, voice.info.encoder_fingerprint, "--encoder ")
        self.encoder = load_encoder(content, self.device, encoder, precision)
        self.encoder.require(voice.info.encoder_fingerprint, "--encoder FOLDER", voice.info.content_width)

    def retuned(self, tuning: Tuning | None, chunk_seconds: float) -> Converter:
        """Another that shares these networks."""
        twin = copy.copy(self)
        twin._tune(tuning, chunk_seconds)
        return twin

    def _tune(self, tuning: Tuning | None, chunk_seconds: float) -> None:
        self.tuning = tuning or Tuning()
        if self.tuning.predict_pitch and self.generator.pitch_predictor is None:
            raise UserError("This voice has no pitch predictor, which -a needs. For speech, use -t auto.")
        self.preprocessor = preprocessor_for(self.info.config, self.tuning.tracker, self.device)
        self.preprocessor.require_tracker()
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
        hop, tuning = self.audio.hop, self.tuning
        score = self.analyse(source, speaker, transpose, tuning.pad_seconds)
        wanted_rms = tuning.gate.apply(score.rms, self.audio.frame_rate) if tuning.gate else score.rms

        def render(chunk: Chunk) -> Chunk:
            if wanted_rms[chunk.frames(hop)].max() <= SILENT_RMS:
                return chunk._replace(samples=np.zeros_like(chunk.samples))
            performance = score.performance[:, chunk.frames(hop)]
            return self._synthesise(score.content_of(chunk), chunk, performance, score.speaker, seed)

        def levelled(chunk: Chunk) -> np.ndarray:
            level = follow_level if tuning.follow_level else keep_silences
            done = limit_peaks(level(chunk.samples / np.float32(score.gain), wanted_rms[chunk.frames(hop)], hop), hop)
            return chunk.trim(done.reshape(-1, hop)).flatten()

        made = join(map(render, score.pieces()), hop, self.fade_frames)
        blocks = map(levelled, chunks(made, hop, _LEVELLED_FRAMES, LEVEL_REACH))
        return Conversion(_cut(blocks, score.padding, score.samples), score.samples, score.semitones)

    def octave_shift(self, sources: Iterable[Iterable[np.ndarray]], speaker: str | int | None) -> float:
        """The semitones, in whole octaves, that bring these recordings together into the speaker's range."""
        target, sung = self.info.speakers[self.info.speaker_number(speaker)], [np.zeros(0, np.float32)]
        _semitones("octave", sung[0], target)  # refuses a speaker with no range before the work
        for source in sources:
            with suppress(AudioError):  # converting it will say so
                score = self.analyse(source, speaker, 0, self.tuning.pad_seconds)
                sung.append(_audible(score.performance[0], score.performance[3] > 0, score.rms))
        return _semitones("octave", np.concatenate(sung), target)

    def analyse(
        self, source: Iterable[np.ndarray], speaker: str | int | None, transpose: Transpose, pad_seconds: float | None
    ) -> Features:
        """The first reading. With no `pad_seconds`, the silence around the recording is the convention's."""
        number, hop = self.info.speaker_number(speaker), self.audio.hop
        target = self.info.speakers[number]
        pad_seconds = self.preprocessor.pad_seconds if pad_seconds is None else pad_seconds
        silence = np.zeros(int(pad_seconds * self.audio.sample_rate), np.float32)

        def padded() -> Iterator[np.ndarray]:
            yield silence
            yield from source
            yield silence

        def pieces() -> Iterator[Chunk]:
            return chunks(padded(), hop, self.chunk_frames, self.context_frames)

        curves = self.preprocessor.measure(padded())
        gain, f0_hz = self.preprocessor.converting_gain(curves), self.preprocessor.fill_gaps(curves.f0_hz)
        content_of = self._content_reader(pieces(), target, gain)
        loudness = smooth_rms(curves.loudness, self.info.config.model.loudness_frames) * gain
        voiced = curves.f0_hz > 0
        if self.tuning.predict_pitch:
            given, sung_hz = self.performance(f0_hz, voiced, loudness, target), f0_hz[voiced]
            f0_hz = np.concatenate(
                [
                    chunk.trim(self.intonation(content_of(chunk), given[:, chunk.frames(hop)], sung_hz, number))
                    for chunk in pieces()
                ]
            )
        semitones = _semitones(transpose, _audible(f0_hz, voiced, curves.rms), target)
        performance = self.performance(f0_hz * 2 ** (semitones / 12), voiced, loudness, target)
        samples = curves.samples - 2 * len(silence)
        return Features(pieces, content_of, performance, curves.rms, number, gain, semitones, samples, len(silence))

    def blender(self, target: Speaker) -> Callable[[np.ndarray], np.ndarray]:
        """What moves `[frames, width]` of content towards the speaker's clusters, if there are any."""
        if not (clusters := self.tuning.clusters):
            return lambda content: content
        centres = clusters.of(target.name, self.encoder.width, self.encoder.fingerprint)
        return lambda content: blend(content, centres, self.tuning.cluster_ratio)

    def performance(self, f0_hz: np.ndarray, voiced: np.ndarray, loudness: np.ndarray, target: Speaker) -> np.ndarray:
        """The fields of `Controls`, `[5, frames]`."""
        f0_hz = np.minimum(f0_hz, 0.45 * self.audio.sample_rate)
        phase = frame_phase(f0_hz, self.info.config.phase_rate)
        register_hz = self.preprocessor.register(f0_hz, target.low_hz, target.high_hz)
        return np.stack([f0_hz, phase, register_hz, voiced, loudness], dtype=np.float32)

    def intonation(self, content: np.ndarray, performance: np.ndarray, sung_hz: np.ndarray, speaker: int) -> np.ndarray:
        """The speaker's own pitch for some frames. They are centred on all of `sung_hz`, so that pieces agree."""
        controls = Controls(*map(self._batched, performance))
        heights = pitch_predictor.to_height(self._batched(sung_hz))
        with torch.inference_mode():
            predicted = self.generator.predict_pitch(
                self._batched(content),
                controls,
                pitch_predictor.to_height(controls.f0_hz) - heights.float().sum() / max(1, len(sung_hz)),
                self.generator.speaker(self._batched(np.array(speaker, np.int64))),
                torch.ones_like(controls.rms).unsqueeze(1),
            )
        return pitch_predictor.to_hz(predicted)[0].clamp(min=1).cpu().numpy()

    def noises(self, seed: int, first: int, frames: int) -> tuple[np.ndarray, np.ndarray]:
        """The latent's, scaled, and the source's. Each is `[frames, values]`."""
        latent, scale = self.info.config.model.latent, self.tuning.noise_scale
        noise = _noise(seed, first, frames, latent + self.audio.hop)
        scale = self.info.config.infer.noise_scale if scale is None else scale
        return noise[:, :latent] * np.float32(scale), noise[:, latent:]

    def render(
        self, content: np.ndarray, performance: np.ndarray, first: int, decoded: slice, speaker: int, seed: int
    ) -> np.ndarray:
        """The samples of the `decoded` frames of `content`, `[width, frames]`, which begins at frame `first`."""
        latent_noise, source_noise = self.noises(seed, first, performance.shape[1])
        with torch.inference_mode():
            made = self.generator(
                self._batched(content),
                Controls(*map(self._batched, performance)),
                self._batched(np.array(speaker, np.int64)),
                self._batched(latent_noise.T),
                self._batched(source_noise[decoded].flatten()),
                decoded,
                self.tuning.contrast or self.info.config.infer.contrast,
            )
        return made[0].cpu().numpy()

    def _content_reader(self, every: Iterable[Chunk], target: Speaker, gain: float) -> Callable[[Chunk], np.ndarray]:
        """A function from one of `every` chunk of a recording to its content, `[width, frames]`."""

        def piece(chunk: Chunk) -> Piece:
            start, stop = ((frame - chunk.first) * self.audio.hop for frame in (chunk.start, chunk.stop))
            return Piece(chunk.start, chunk.samples * np.float32(gain), slice(start, stop))

        blended, content_of = self.blender(target), RecordingContent(self.info.config, self.encoder, map(piece, every))

        def read(chunk: Chunk) -> np.ndarray:
            content = blended(content_of(piece(chunk)))
            frames = len(chunk.samples) // self.audio.hop
            return self.preprocessor.content_at(content, np.arange(frames), frames).T

        return read

    def _synthesise(self, content: np.ndarray, chunk: Chunk, performance: np.ndarray, speaker: int, seed: int) -> Chunk:
        """A decoder with stages is most of the work, so it gets only the context that it can hear."""
        first, reach = chunk.first, reach_in_frames(self.generator.decoder) or self.context_frames
        decoded = slice(max(0, chunk.start - reach - first), chunk.stop + self.fade_frames + reach - first)
        made = self.render(content, performance, first, decoded, speaker, seed)
        return chunk._replace(samples=made, first=first + decoded.start)

    def _batched(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).unsqueeze(0).to(self.device)


def _audible(f0_hz: np.ndarray, voiced: np.ndarray, rms: np.ndarray) -> np.ndarray:
    return f0_hz[voiced & (rms > _AUDIBLE_RATIO * rms.max())]


def _semitones(transpose: Transpose, sung: np.ndarray, target: Speaker) -> float:
    if not isinstance(transpose, str):
        return transpose
    if not target.median_hz:
        raise UserError(
            f"-t {transpose} needs the pitch range of {target.name}, which imported models do not record. "
            "Give semitones, or use -a for speech."
        )
    octaves = float(np.log2(target.median_hz / np.median(sung))) if len(sung) else 0.0
    return 12.0 * (round(octaves) if transpose == "octave" else octaves)


def _noise(seed: int, first: int, frames: int, width: int) -> np.ndarray:
    """`[frames, width]` of normal noise that depends only on the seed and each frame's place."""
    size = _NOISE_BLOCK_FRAMES
    numbers = range(first // size, (first + frames - 1) // size + 1)
    return np.concatenate([_noise_block(seed, number, width) for number in numbers])[first % size :][:frames]


@lru_cache(maxsize=4)  # a stream reads each many times
def _noise_block(seed: int, number: int, width: int) -> np.ndarray:
    return np.random.default_rng([seed, number]).standard_normal((_NOISE_BLOCK_FRAMES, width), np.float32)


def _cut(blocks: Iterable[np.ndarray], start: int, samples: int) -> Iterator[np.ndarray]:
    for block in blocks:
        kept = block[start:][:samples]
        start, samples = max(0, start - len(block)), samples - len(kept)
        yield kept
