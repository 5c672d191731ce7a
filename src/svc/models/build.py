"""Networks from a config. This is the one place that knows which kind of part is which class."""

from __future__ import annotations

from typing import Any, ContextManager

from pydantic import BaseModel
from torch import Tensor, nn

from svc import limits
from svc.config import Config
from svc.config.schema import AudioConfig
from svc.dsp.mel import MelSpectrogram
from svc.errors import UserError
from svc.models.budget import weight_budget
from svc.models.decoders.hifi_gan import HifiGanDecoder, PlainHifiGanDecoder
from svc.models.decoders.istft import IstftDecoder
from svc.models.decoders.source_filter import SourceFilterDecoder
from svc.models.decoders.upsampler import Shape
from svc.models.discriminators import Discriminators, MelDiscriminator, PeriodDiscriminator, WaveDiscriminator
from svc.models.flow import Flow, convnext_flow, wavenet_flow
from svc.models.pitch_predictor import PitchPredictor
from svc.models.pitch_reader import PitchReader
from svc.models.posterior import ConvNeXtPosterior, WaveNetPosterior
from svc.models.priors.aligned import AlignedPrior
from svc.models.priors.attention import AttentionPrior
from svc.models.priors.convnext import ConvNeXtPrior
from svc.models.priors.searched import SearchedPrior
from svc.models.text_vits import TextVits
from svc.models.vits import Vits


def _arguments(part: BaseModel, *left_out: str) -> dict[str, Any]:
    return part.model_dump(exclude={"kind", *left_out})


def _limited(section: str) -> ContextManager[None]:
    problem = f"The settings under {section} make a network of over {limits.WEIGHTS // 10**6} million weights."
    return weight_budget(limits.WEIGHTS, UserError(f"{problem} Lower its channels or layers."))


def _prior(config: Config, content_width: int) -> nn.Module:
    model = config.model
    if model.prior.kind == "attention":
        return AttentionPrior(content_width, model.latent, **_arguments(model.prior, "pitch_predictor"))
    sizes = content_width, model.latent, model.speaker_channels
    if model.prior.kind == "aligned-text":
        return AlignedPrior(*sizes, config.phase_rate, **_arguments(model.prior))
    return (SearchedPrior if model.prior.kind == "text" else ConvNeXtPrior)(*sizes, **_arguments(model.prior))


def _pitch_predictor(config: Config) -> PitchPredictor | None:
    model = config.model
    if model.prior.kind == "attention" and model.prior.pitch_predictor:
        return PitchPredictor(model.speaker_channels, **_arguments(model.prior, "pitch_predictor", "loudness"))
    return None


def _posterior(config: Config) -> nn.Module:
    model, audio = config.model, config.audio
    if model.posterior.kind == "wavenet":
        return WaveNetPosterior(
            audio.n_fft // 2 + 1, model.latent, model.speaker_channels, **_arguments(model.posterior)
        )
    return ConvNeXtPosterior(audio.mel_bands, model.latent, model.speaker_channels, **_arguments(model.posterior))


def build_mel(audio: AudioConfig) -> MelSpectrogram:
    sizes = audio.sample_rate, audio.n_fft, audio.hop, audio.mel_bands
    return MelSpectrogram(*sizes, audio.window, audio.mel_low_hz, audio.mel_high_hz)


def posterior_input(config: Config, mel: MelSpectrogram, waveform: Tensor) -> Tensor:
    """The kind of spectrogram that the posterior encoder reads."""
    return mel.stft(waveform).magnitude() if config.model.posterior.kind == "wavenet" else mel(waveform)


def _flow(config: Config) -> Flow:
    model = config.model
    build = wavenet_flow if model.flow.kind == "wavenet" else convnext_flow
    return build(model.latent, model.speaker_channels, **_arguments(model.flow))


def _decoder(config: Config) -> nn.Module:
    model, audio, decoder = config.model, config.audio, config.model.decoder
    if decoder.kind == "source-filter":
        return SourceFilterDecoder(
            model.latent, model.speaker_channels, audio.sample_rate, audio.hop, **_arguments(decoder)
        )
    shape = Shape(*(getattr(decoder, name) for name in Shape._fields))
    if decoder.kind == "hifi-gan" and not decoder.harmonics:
        guide_rate = (decoder.source_rate or audio.sample_rate) if decoder.guided else None
        return PlainHifiGanDecoder(model.latent, model.speaker_channels, shape, guide_rate)
    if decoder.kind == "hifi-gan":
        return HifiGanDecoder(model.latent, model.speaker_channels, decoder.source_rate or audio.sample_rate, shape)
    return IstftDecoder(model.latent, shape, **_arguments(decoder, *Shape._fields))


def build_generator(config: Config, content_width: int, speakers: int) -> Vits:
    """For a voice that reads text, `content_width` is the number of rows in its table of symbols."""
    model = config.model
    with _limited("model"):
        table = nn.Embedding(speakers, model.speaker_channels)
        parts = table, _prior(config, content_width), _posterior(config), _flow(config), _decoder(config)
        if not config.reads_text:
            return Vits(*parts, _pitch_predictor(config))
    generator = TextVits(*parts)
    if config.searches_alignment and model.decoder.kind == "hifi-gan" and model.decoder.guided:
        generator.listener = PitchReader(model.latent, model.speaker_channels, config.phase_rate)
    return generator


def build_discriminator(config: Config) -> Discriminators:
    shape = config.discriminator
    with _limited("discriminator"):
        parts: list[nn.Module] = [WaveDiscriminator(shape.wave_channels)] if shape.kind == "full" else []
        parts += [PeriodDiscriminator(period, shape.period_channels, shape.kind == "full") for period in shape.periods]
        if shape.kind == "light" and shape.mel_channels:
            parts.append(MelDiscriminator(shape.mel_channels))
    return Discriminators(parts)
