"""Builds the networks that a config describes. The tables say which class each `kind` of part is."""

from __future__ import annotations

import threading
from contextlib import contextmanager
from typing import Any, Callable, ContextManager, Iterator

from torch import Tensor, nn

from svc import limits
from svc.config import Config
from svc.errors import UserError
from svc.models.decoders.hifi_gan import hifi_gan_decoder
from svc.models.decoders.istft import IstftDecoder
from svc.models.decoders.source_filter import SourceFilterDecoder
from svc.models.discriminators import (
    Discriminators,
    MelDiscriminator,
    PeriodDiscriminator,
    WaveDiscriminator,
)
from svc.models.flow import convnext_flow, wavenet_flow
from svc.models.layers.conditioning import CONTROL_CHANNELS
from svc.models.pitch_predictor import PitchPredictor
from svc.models.posterior import ConvNeXtPosterior, WaveNetPosterior
from svc.models.priors.aligned import AlignedPrior
from svc.models.priors.attention import AttentionPrior
from svc.models.priors.convnext import ConvNeXtPrior
from svc.models.priors.searched import SearchedPrior
from svc.models.priors.text import TextPrior
from svc.models.reader import Reader
from svc.models.text_vits import CascadeTtsVits, EndToEndTtsVits, LatentPitchEstimator
from svc.models.types import Sizes
from svc.models.vits import Vits

Builder = Callable[[Sizes, Any], Any]  # takes the part's own config section

PRIORS: dict[str, Builder] = {
    "convnext": ConvNeXtPrior,
    "attention": AttentionPrior,
    "text": SearchedPrior,
    "aligned-text": AlignedPrior,
}
POSTERIORS: dict[str, Builder] = {"convnext": ConvNeXtPosterior, "wavenet": WaveNetPosterior}
FLOWS: dict[str, Builder] = {"convnext": convnext_flow, "wavenet": wavenet_flow}
DECODERS: dict[str, Builder] = {
    "source-filter": SourceFilterDecoder,
    "hifi-gan": hifi_gan_decoder,
    "istft": IstftDecoder,
}


_LEAST_COST = 50_000  # countless small layers take time, if not memory


def build_generator(config: Config, content_width: int, speakers: int) -> Vits:
    """Build a generator. For a prior that reads text, `content_width` is the number of rows in its symbol table."""
    model, audio = config.model, config.audio
    sizes = Sizes(
        content=content_width,
        latent=model.latent,
        speaker=model.speaker_channels,
        sample_rate=audio.sample_rate,
        hop=audio.hop,
        bins=audio.n_fft // 2 + 1,
        mel_bands=audio.mel_bands,
        phase_rate=config.phase_rate,
        controls=CONTROL_CHANNELS + 2 * model.expression,
    )
    with _limited("model"):
        parts = (
            _speaker_table(speakers, config),
            PRIORS[model.prior.kind](sizes, model.prior),
            POSTERIORS[model.posterior.kind](sizes, model.posterior),
            FLOWS[model.flow.kind](sizes, model.flow),
            DECODERS[model.decoder.kind](sizes, model.decoder),
        )
        if model.prior.kind == "attention" and model.prior.pitch_predictor:
            return Vits(*parts, PitchPredictor(sizes, model.prior))
        if config.reader and config.reader.shape:
            return CascadeTtsVits(*parts, reader=Reader(sizes, config.reader, speakers), config=config)
    if not isinstance(parts[1], TextPrior):
        return Vits(*parts)
    lacks_pitch = model.prior.searches_alignment and model.decoder.is_guided
    return EndToEndTtsVits(*parts, listener=LatentPitchEstimator(sizes) if lacks_pitch else None)


def _speaker_table(speakers: int, config: Config) -> nn.Embedding:
    """Rows that modulate start close together. What sets them apart is then all learned, and holds for new voices."""
    table = nn.Embedding(speakers, config.model.speaker_channels)
    if config.model.prior.kind == "convnext" and config.model.prior.modulated:
        nn.init.normal_(table.weight, std=0.03)
    return table


def build_discriminator(config: Config) -> Discriminators:
    shape = config.discriminator
    with _limited("discriminator"):
        parts: list[nn.Module] = [WaveDiscriminator(shape.wave_channels)] if shape.kind == "full" else []
        parts += [PeriodDiscriminator(period, shape.period_channels, shape.kind == "full") for period in shape.periods]
        if shape.kind == "light" and shape.mel_channels:
            parts.append(MelDiscriminator(shape.mel_channels))
    return Discriminators(parts)


def _limited(section: str) -> ContextManager[None]:
    problem = f"The settings under {section} make a network of over {limits.WEIGHTS // 10**6} million weights."
    return weight_budget(limits.WEIGHTS, UserError(f"{problem} Lower its channels or layers."))


def cost_of(tensor: Tensor) -> int:
    return max(tensor.numel(), _LEAST_COST)


@contextmanager
def weight_budget(most: int, refusal: UserError) -> Iterator[None]:
    """Raise `refusal` once the layers that this thread builds cost more than `most`.

    A layer registers a weight before it fills it, so one that is too large never takes its memory.
    """
    spent = 0
    thread = threading.get_ident()

    def count(_: nn.Module, name: str, weight: Tensor) -> None:
        nonlocal spent
        if threading.get_ident() != thread:  # torch's hook is global
            return
        spent += 0 if name == "weight_v" else cost_of(weight)  # that one is a plain layer's, counted already
        if spent > most:
            raise refusal

    with nn.modules.module.register_module_parameter_registration_hook(count):
        yield
