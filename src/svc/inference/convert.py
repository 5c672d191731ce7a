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
from svc.dsp.chunks import Chunk, chunks, join, regrouped
from svc.dsp.level import LEVEL_REACH, SILENT_RMS, follow_level, keep_silences, limit_peaks, smooth_rms
from svc.dsp.notes import autotuned, scale_of
from svc.dsp.pitch import frame_phase
from svc.dsp.resample import resampled
from svc.errors import AudioError, UserError, option
from svc.features.clusters import Clusters, blend
from svc.features.content import Piece, RecordingContent
from svc.features.encoders import load_encoder
from svc.features.encoders.names import stored_encoder
from svc.features.preprocessors import preprocessor_for
from svc.inference.blends import Shares, blended_generator, blended_info
from svc.inference.formants import Stretch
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
    encoding: Iterator[int]  # for showing progress: the work before the first block, as counts of samples done


class Features(NamedTuple):
    """A recording's analysis. The curves cover `padding` samples of silence at each end too."""

    pieces: Callable[[], Iterator[Chunk]]  # reads the recording again
    content_of: Callable[[Chunk], np.ndarray]  # of those pieces, in order
    encoding: Iterator[int]
    conditioning: np.ndarray  # the fields of `Controls`, [5, frames]
    rms: np.ndarray
    speaker: int
    gain: float  # from the recording's level to the networks'
    semitones: float
    samples: int
    padding: int


class Converter:
    """Converts recordings with one voice. `convert` tells the whole story.

    `encoder` is where the voice's content encoder is now, if it has moved since training.
    `precision` is one that `devices.choose_precision` gave.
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
        self.info = voice.info
        self.audio = voice.info.config.audio
        self.device = torch.device(device)
        self.generator = optimise_for_inference(voice.generator, self.device, precision, compile)
        self._tune(tuning, chunk_seconds)
        content = voice.info.config.content
        encoder = encoder or stored_encoder(content.encoder, voice.info.encoder_fingerprint)
        self.encoder = load_encoder(content, self.device, encoder, precision)
        self.encoder.require(voice.info.encoder_fingerprint, voice.info.content_width)

    def retuned(self, tuning: Tuning | None, chunk_seconds: float) -> Converter:
        """Make a converter with other controls, which shares these networks."""
        twin = copy.copy(self)
        twin._tune(tuning, chunk_seconds)
        return twin

    def blended(self, shares: Shares) -> Converter:
        """Make a converter whose only speaker is a blend of this one's."""
        twin = copy.copy(self)
        twin.generator, twin.info = blended_generator(self.generator, shares), blended_info(self.info, shares)
        return twin

    def _tune(self, tuning: Tuning | None, chunk_seconds: float) -> None:
        self.tuning = tuning or Tuning()
        if self.tuning.predict_pitch and self.generator.pitch_predictor is None:
            raise UserError(
                f"This voice has no pitch predictor, which {option('predict_pitch')} needs. "
                f"For speech, use {option('transpose', 'auto')}."
            )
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
        """Convert blocks of mono float32 at the voice's sample rate. `source` is read more than once.

        The analysis fixes the pitch, phase and level of every frame. Chunks that overlap then share
        those and their noise, so they agree where they meet.
        """
        hop, tuning = self.audio.hop, self.tuning
        features = self.analyse(source, speaker, transpose, tuning.pad_seconds)
        wanted_rms = tuning.gate.apply(features.rms, self.audio.frame_rate) if tuning.gate else features.rms
        # A decoder with stages is most of the work, so it gets only the context within its receptive field.
        reach = reach_in_frames(self.generator.decoder) or self.context_frames

        stretch = Stretch(tuning.formant)
        conditioning = self._stretched(features, stretch) if tuning.formant else features.conditioning
        fade = max(1, int(self.fade_frames * stretch.ratio))

        def synthesise(chunk: Chunk) -> Chunk:
            is_silent = wanted_rms[chunk.frames(hop)].max() <= SILENT_RMS
            content = np.zeros((1, len(chunk.samples) // hop)) if is_silent else features.content_of(chunk)
            chunk, content = stretch.chunk(chunk, content, hop)
            if is_silent:
                return chunk._replace(samples=np.zeros_like(chunk.samples))
            first = chunk.first
            decoded = slice(max(0, chunk.start - reach - first), chunk.stop + fade + reach - first)
            samples = self.generate(content, conditioning[:, chunk.frames(hop)], first, decoded, features.speaker, seed)
            return chunk._replace(samples=samples, first=first + decoded.start)

        def restore_level(chunk: Chunk) -> np.ndarray:
            level = follow_level if tuning.follow_level else keep_silences
            samples = level(chunk.samples / np.float32(features.gain), wanted_rms[chunk.frames(hop)], hop)
            return chunk.trim(limit_peaks(samples, hop).reshape(-1, hop)).flatten()

        generated = join(map(synthesise, features.pieces()), hop, fade)
        if tuning.formant:
            rate = self.audio.sample_rate
            generated = regrouped(resampled(generated, rate * stretch.ratio, rate), len(wanted_rms) * hop)
        levelled = map(restore_level, chunks(generated, hop, _LEVELLED_FRAMES, LEVEL_REACH))
        blocks = _cut(levelled, features.padding, features.samples)
        return Conversion(blocks, features.samples, features.semitones, features.encoding)

    def octave_shift(self, sources: Iterable[Iterable[np.ndarray]], speaker: str | int | None) -> float:
        """Find the semitones, in whole octaves, that bring these recordings together into the speaker's range."""
        target = self.info.speakers[self.info.speaker_number(speaker)]
        sung_hz = [np.zeros(0, np.float32)]
        _semitones("octave", sung_hz[0], target)  # refuses a speaker with no range before the work
        for source in sources:
            with suppress(AudioError):  # converting it will say so
                features = self.analyse(source, speaker, 0, self.tuning.pad_seconds)
                f0_hz, _, _, voiced, _ = features.conditioning
                sung_hz.append(_audible(f0_hz, voiced > 0, features.rms))
        return _semitones("octave", np.concatenate(sung_hz), target)

    def analyse(
        self, source: Iterable[np.ndarray], speaker: str | int | None, transpose: Transpose, pad_seconds: float | None
    ) -> Features:
        """Measure a whole recording. With no `pad_seconds`, the preprocessor chooses the silence around it."""
        hop = self.audio.hop
        number = self.info.speaker_number(speaker)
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
        gain = self.preprocessor.converting_gain(curves)
        f0_hz = self.preprocessor.fill_gaps(curves.f0_hz)
        content_of, encoding = self._content_reader(pieces(), target, gain)
        loudness = smooth_rms(curves.loudness, self.info.config.model.loudness_frames) * gain
        voiced = curves.f0_hz > 0
        if self.tuning.predict_pitch:
            given = self.conditioning(f0_hz, voiced, loudness, target)
            sung_hz = f0_hz[voiced]
            predicted = [
                chunk.trim(self.predict_pitch(content_of(chunk), given[:, chunk.frames(hop)], sung_hz, number))
                for chunk in pieces()
            ]
            f0_hz = np.concatenate(predicted)
        semitones = _semitones(transpose, _audible(f0_hz, voiced, curves.rms), target)
        f0_hz = f0_hz * 2 ** (semitones / 12)
        if self.tuning.autotune and (scale := scale_of(self.tuning.autotune)):
            f0_hz = autotuned(f0_hz, voiced, self.audio.frame_rate, scale, self.tuning.autotune_strength)
        conditioning = self.conditioning(f0_hz, voiced, loudness, target)
        samples = curves.samples - 2 * len(silence)
        return Features(
            pieces, content_of, encoding, conditioning, curves.rms, number, gain, semitones, samples, len(silence)
        )

    def blender(self, target: Speaker) -> Callable[[np.ndarray], np.ndarray]:
        """Make the function that moves `[frames, width]` of content towards the speaker's clusters, if any."""
        if not (clusters := self.tuning.clusters):
            return lambda content: content
        assert isinstance(clusters, Clusters)
        centres = clusters.of(target.name, self.encoder.width, self.encoder.fingerprint)
        return lambda content: blend(content, centres, self.tuning.cluster_ratio)

    def conditioning(self, f0_hz: np.ndarray, voiced: np.ndarray, loudness: np.ndarray, target: Speaker) -> np.ndarray:
        """Stack the fields of `Controls` as `[5, frames]`."""
        f0_hz = np.minimum(f0_hz, 0.45 * self.audio.sample_rate)
        phase = frame_phase(f0_hz, self.info.config.phase_rate)
        register_hz = self.preprocessor.register(f0_hz, target.low_hz, target.high_hz)
        return np.stack([f0_hz, phase, register_hz, voiced, loudness], dtype=np.float32)

    def predict_pitch(
        self, content: np.ndarray, conditioning: np.ndarray, sung_hz: np.ndarray, speaker: int
    ) -> np.ndarray:
        """Predict the speaker's own pitch for some frames, centred on all of `sung_hz` so that chunks agree."""
        controls = Controls(*map(self._batched, conditioning))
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
        """Draw the latent's noise, scaled, and the source's. Each is `[frames, values]`."""
        latent = self.info.config.model.latent
        noise = _noise(seed, first, frames, latent + self.audio.hop)
        scale = self.info.config.infer.noise_scale if self.tuning.noise_scale is None else self.tuning.noise_scale
        return noise[:, :latent] * np.float32(scale), noise[:, latent:]

    def generate(
        self, content: np.ndarray, conditioning: np.ndarray, first: int, decoded: slice, speaker: int, seed: int
    ) -> np.ndarray:
        """Generate the `decoded` frames of `content`, `[width, frames]`, which begins at frame `first`."""
        latent_noise, source_noise = self.noises(seed, first, conditioning.shape[1])
        with torch.inference_mode():
            waveform = self.generator(
                self._batched(content),
                Controls(*map(self._batched, conditioning)),
                self._batched(np.array(speaker, np.int64)),
                self._batched(latent_noise.T),
                self._batched(source_noise[decoded].flatten()),
                decoded,
                self.tuning.contrast or self.info.config.infer.contrast,
            )
        return waveform[0].cpu().numpy()

    def _stretched(self, features: Features, stretch: Stretch) -> np.ndarray:
        """The conditioning for the slower and lower take. A source-filter decoder keeps the note's own timbre."""
        f0_hz, _, register_hz, voiced, loudness = stretch.curves(features.conditioning)
        lowered = self.conditioning(f0_hz / stretch.ratio, voiced > 0.5, loudness, self.info.speakers[features.speaker])
        if self.info.config.model.decoder.kind == "source-filter":
            lowered[Controls._fields.index("register_hz")] = register_hz
        return lowered

    def _content_reader(
        self, pieces: Iterable[Chunk], target: Speaker, gain: float
    ) -> tuple[Callable[[Chunk], np.ndarray], Iterator[int]]:
        """Make the function from one of a recording's `pieces` to its content, `[width, frames]`, and `encoding`."""

        def piece(chunk: Chunk) -> Piece:
            start, stop = ((frame - chunk.first) * self.audio.hop for frame in (chunk.start, chunk.stop))
            return Piece(chunk.start, chunk.samples * np.float32(gain), slice(start, stop))

        blended = self.blender(target)
        content_of = RecordingContent(self.info.config, self.encoder, map(piece, pieces))

        def read(chunk: Chunk) -> np.ndarray:
            content = blended(content_of(piece(chunk)))
            frames = len(chunk.samples) // self.audio.hop
            return self.preprocessor.content_at(content, np.arange(frames), frames).T

        return read, content_of.encode_all()

    def _batched(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).unsqueeze(0).to(self.device)


def _audible(f0_hz: np.ndarray, voiced: np.ndarray, rms: np.ndarray) -> np.ndarray:
    return f0_hz[voiced & (rms > _AUDIBLE_RATIO * rms.max())]


def _semitones(transpose: Transpose, sung: np.ndarray, target: Speaker) -> float:
    if not isinstance(transpose, str):
        return transpose
    if not target.median_hz:
        raise UserError(
            f"{option('transpose', transpose)} needs the pitch range of {target.name}, which imported models do not "
            f"record. Give semitones, or use {option('predict_pitch', True)} for speech."
        )
    octaves = float(np.log2(target.median_hz / np.median(sung))) if len(sung) else 0.0
    return 12.0 * (round(octaves) if transpose == "octave" else octaves)


def _noise(seed: int, first: int, frames: int, width: int) -> np.ndarray:
    """Draw `[frames, width]` of normal noise that depends only on the seed and each frame's number."""
    size = _NOISE_BLOCK_FRAMES
    numbers = range(first // size, (first + frames - 1) // size + 1)
    return np.concatenate([_noise_block(seed, number, width) for number in numbers])[first % size :][:frames]


@lru_cache(maxsize=4)  # a stream reads each many times
def _noise_block(seed: int, number: int, width: int) -> np.ndarray:
    return np.random.default_rng([seed, number]).standard_normal((_NOISE_BLOCK_FRAMES, width), np.float32)


def _cut(blocks: Iterable[np.ndarray], start: int, samples: int) -> Iterator[np.ndarray]:
    for block in blocks:
        kept = block[start:][:samples]
        start = max(0, start - len(block))
        samples -= len(kept)
        yield kept
