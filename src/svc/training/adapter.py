"""Trains the adapter (the reader's `bridge`) to predict what the analysis finds in its Piper voice's speech.

The speech is made here, from the corpus's texts with their words shuffled and replaced, so a few clips are enough.
"""

from __future__ import annotations

import itertools
import math
from typing import Iterator, Sequence, cast

import numpy as np
import soxr
import torch
from torch import Tensor
from torch.nn import functional as F

from svc.checkpoint.model_file import Voice, VoiceInfo
from svc.data.batches import Example
from svc.data.cache import Utterance
from svc.data.prepare import levelled_pitch
from svc.dsp.level import SOUNDING_RMS, smooth_rms
from svc.features.encoders import ContentEncoder, load_encoder
from svc.features.preprocessors import preprocessor_for
from svc.inference.optimise import optimise_for_inference
from svc.models.layers.conditioning import scaled_level, scaled_pitch
from svc.models.priors.searched import whole_frames
from svc.models.text_vits import CascadeTtsVits, EndToEndTtsVits
from svc.text.symbols import is_sound
from svc.training.piper_start import open_reader
from svc.training.stages import StageLoop, TrainingStage

_LISTENING = TrainingStage("listening", "Listening to the reader", 0.125)
_JOINING = TrainingStage("adapter", "Joining the reader", 0.125)
STAGES = _LISTENING, _JOINING

_WINDOWS, _WINDOW_FRAMES = 10, 64
_FRAMES_PER_STEP = 80  # of new speech, so each frame is seen eight times
_SPEEDS, _DURATION_NOISES = (0.75, 1.2), (0.3, 0.8)
_WORDS = 5, 14  # in a made-up sentence
_ENOUGH_WORDS = 400  # the further a corpus is from so many, the more of their sounds are replaced
_PITCH_WEIGHT, _VOICING_WEIGHT, _UNVOICED_WEIGHT = 1.0, 0.3, 0.2


def train_adapter(loop: StageLoop, generator: CascadeTtsVits, info: VoiceInfo, examples: Sequence[Example]) -> None:
    """Take the text half of the config's Piper voice into the reader, and train the adapter on that voice's speech."""
    if not loop.is_due(_JOINING):
        return
    assert info.config.reader is not None
    reader, steps = generator.reader, info.config.reader.steps
    random = np.random.default_rng(info.config.train.seed)
    if loop.is_due(_LISTENING):
        _listen(loop, generator, info, examples, _FRAMES_PER_STEP * steps, random)
        spoken = torch.cat([each.to(reader.voice.device).half() for each in loop.kept.pop("spoken")])
        loop.kept["frames"] = [_standardised(spoken, reader.inputs, info.config.content.centring)]
        if not info.config.content.centring:  # their mean is then half of the features, and need not be learned
            content = loop.kept["frames"][0][:, reader.inputs :][:, : reader.width]
            reader.bridge.output.bias.data[: reader.width] = content.mean(0, dtype=torch.float32)
    frames = loop.kept["frames"][0] = loop.kept["frames"][0].to(reader.voice.device).half()

    def loss() -> Tensor:
        inputs, content, curves = windows(frames, random).split([reader.inputs, reader.width, 3], 1)
        read, (pitch, voiced, level) = reader.cross(inputs), curves.unbind(1)
        off_pitch = ((read.pitch - pitch).abs() * voiced.clamp(min=_UNVOICED_WEIGHT)).mean()
        voicing = F.binary_cross_entropy_with_logits(read.voicing, voiced)
        curve_loss = _PITCH_WEIGHT * off_pitch + _VOICING_WEIGHT * voicing + (read.level - level).abs().mean()
        return content_loss(generator, read.content, content) + curve_loss

    loop.optimise(_JOINING, reader.bridge.parameters(), loss, steps, random)
    loop.kept.clear()


@torch.no_grad()
def _listen(
    loop: StageLoop,
    generator: CascadeTtsVits,
    info: VoiceInfo,
    examples: Sequence[Example],
    frames: int,
    random: np.random.Generator,
) -> None:
    """Keep so many analysed `frames` of the Piper voice's speech."""
    reader, device = generator.reader, generator.reader.voice.device
    encoder, piper = load_encoder(info.config.content, device), open_reader(info.config)[0].voice()
    for name in ("prior", "flow"):
        theirs = getattr(piper.generator, name).state_dict()
        getattr(reader, name).load_state_dict({key: theirs[key] for key in getattr(reader, name).state_dict()})
    number = piper.info.speaker_number(piper.info.config.infer.speaker or 0)
    reader.voice.data.copy_(piper.generator.speaker(torch.tensor([number])))
    piper = piper._replace(generator=optimise_for_inference(piper.generator, device))
    texts = [cast(Utterance, example.clip).symbols for example in examples]
    spoken = loop.kept.setdefault("spoken", [])
    sentences = _sentences(texts, random.permutation(len(texts)), len(spoken), info, random)

    def speak() -> float:
        spoken.append(_analysed(generator, info, piper, next(sentences), encoder, random))
        return sum(map(len, spoken)) / frames

    loop.repeat(_LISTENING, speak, random)


def windows(frames: Tensor, random: np.random.Generator) -> Tensor:
    """Draw `[windows, channels, frames]` from `[frames, channels]`."""
    length = min(_WINDOW_FRAMES, len(frames))
    starts = random.integers(len(frames) - length + 1, size=_WINDOWS)
    return torch.stack([frames[start : start + length] for start in starts]).float().transpose(1, 2)


def content_loss(generator: CascadeTtsVits, predicted: Tensor, content: Tensor) -> Tensor:
    """Most of the features' variance is unpredictable, so what the voice's content layers keep counts as much again."""
    with torch.no_grad():
        wanted = generator.bottleneck(content)
    kept = (generator.bottleneck(predicted) - wanted).square().mean() / wanted.var((0, 2)).mean().clamp(min=1e-6)
    return (predicted - content).square().mean() + kept


def pitch_statistics(pitch: Tensor) -> tuple[float, float]:
    """The median and the spread of voiced frames' scaled pitch. Quartiles ignore creaks and octave errors."""
    low, median, high = np.percentile(pitch.cpu().numpy(), [25, 50, 75]) if len(pitch) else (0, 0, 0)
    return float(median), max(0.01, float(high - low) / 1.35)


def _sentences(
    texts: Sequence[Sequence[str]], order: np.ndarray, first: int, info: VoiceInfo, random: np.random.Generator
) -> Iterator[list[str]]:
    """Yield the texts in turn with endless made-up ones, from the `first` on. Those add the sounds they lack."""
    words = [list(word) for text in texts for is_gap, word in itertools.groupby(text, " ".__eq__) if not is_gap]
    sounds = sorted(filter(is_sound, info.symbol_ids))
    replaced = 0.01 + 0.15 * max(0.0, 1 - len(words) / _ENOUGH_WORDS)
    for turn in itertools.count(first):
        if turn % 2 == 0 and turn // 2 < len(texts):
            yield list(texts[order[turn // 2]])
            continue
        chosen = (words[number] for number in random.integers(len(words), size=random.integers(*_WORDS)))
        symbols = [symbol for word in chosen for symbol in (*word, " ")][:-1]
        yield [str(random.choice(sounds)) if is_sound(x) and random.random() < replaced else x for x in symbols]


def _analysed(
    generator: CascadeTtsVits,
    info: VoiceInfo,
    piper: Voice,
    symbols: Sequence[str],
    encoder: ContentEncoder,
    random: np.random.Generator,
) -> Tensor:
    """Speak a sentence. Each row of the result is a frame's adapter inputs, content, f0, voicing and loudness."""
    reader, config, device = generator.reader, info.config, encoder.device

    def noise(*shape: int) -> Tensor:
        return torch.from_numpy(random.standard_normal(shape, np.float32)).to(device)

    ids = torch.tensor([info.symbols.encode(symbols, True)], device=device)
    text = reader.encode(ids, random.uniform(*_DURATION_NOISES) * noise(1, 2, ids.shape[1]))
    durations = whole_frames(text.durations, math.exp(random.uniform(*np.log(_SPEEDS))))
    inputs = reader.expand(text, durations, config.infer.noise_scale, noise)
    latent, mask = inputs[:, : piper.info.config.model.latent], torch.ones_like(inputs[:, :1])
    audio = cast(EndToEndTtsVits, piper.generator).decode(latent, reader.voice, mask)[0]
    samples = soxr.resample(audio.cpu().numpy(), piper.info.config.audio.sample_rate, config.audio.sample_rate)

    preprocessor, inputs = preprocessor_for(config, device=device), reader.resample(inputs)[0].T
    gain, curves = levelled_pitch(preprocessor.measure([samples]), preprocessor)
    curves[2] = smooth_rms(curves[2], config.model.loudness_frames)
    frames = np.minimum(np.arange(len(inputs)), curves.shape[1] - 1)
    content = preprocessor.content_at(preprocessor.content_of(samples * gain, encoder), frames, len(frames))
    return torch.cat([inputs, torch.from_numpy(np.c_[content, curves[:3].T[frames]]).to(inputs)], 1).half()


def _standardised(frames: Tensor, inputs: int, centring: float) -> Tensor:
    """Bring `_analysed` frames to the scales of a `Reading`, in place."""
    f0_hz, voiced, rms = frames[:, -3:].float().unbind(1)
    weights = (rms / SOUNDING_RMS).square().clamp(1e-6, 1)
    parts = frames[:, inputs:-3].split(4096)
    mean = sum(weight @ part.float() for weight, part in zip(weights.split(4096), parts)) / weights.sum()
    for part in parts:
        part.copy_(F.layer_norm(part.float() - centring * mean, part.shape[1:]))
    median, spread = pitch_statistics(scaled_pitch(f0_hz[voiced > 0]))
    frames[:, -3] = torch.where(f0_hz > 0, (scaled_pitch(f0_hz) - median) / spread, 0)
    frames[:, -1] = scaled_level(rms)
    return frames
