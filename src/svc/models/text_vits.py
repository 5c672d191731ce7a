"""The generator with a text prior."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

import torch
from torch import Tensor

from svc.models.pitch_reader import PitchReader
from svc.models.priors.text import Expectation, Script, TextPrior
from svc.models.types import Controls
from svc.models.vits import Latents, Vits


class Delivery(NamedTuple):
    """How a text is spoken."""

    speed: float = 1.0
    noise_scale: float = 0.0
    duration_noise: float = 0.0


class Spoken(NamedTuple):
    waveform: Tensor  # [1, frames * hop]
    latent: Tensor  # [1, latent, frames]
    durations: Tensor  # [1, tokens]


class TextVits(Vits):
    """Its `content` is a packed `Script`."""

    prior: TextPrior
    listener: PitchReader | None

    def __init__(self, *parts: Any) -> None:
        super().__init__(*parts)
        self.listener = None

    def align(
        self, content: Tensor, spectrum: Tensor, controls: Controls, speaker: Tensor, mask: Tensor, noise: float = 1.0
    ) -> tuple[Latents, Expectation]:
        posterior = self.posterior(spectrum, controls, speaker, mask)
        latent = posterior.sample(noise * torch.randn_like(posterior.mean)) * mask
        flowed = self.flow(latent, speaker, mask)
        expected = self.prior.expect(Script.unpack(content), flowed, controls, speaker, mask)
        return Latents(expected.prior, posterior, latent, flowed), expected

    def forward_training(
        self, content: Tensor, spectrum: Tensor, controls: Controls, speaker: Tensor, mask: Tensor
    ) -> tuple[Latents, dict[str, Tensor]]:
        latents, expected = self.align(content, spectrum, controls, speaker, mask)
        heard = {"contour": self.listener.loss(latents.latent, controls, speaker, mask)} if self.listener else {}
        return latents, {**expected.terms, **heard}

    def speak(
        self, ids: Tensor, speaker_number: Tensor, hop: int, delivery: Delivery, random: torch.Generator
    ) -> Spoken:
        """One sentence; `ids` is `[1, tokens]`. `random` is on the CPU, so a seed means the same on any device."""

        def noise(*shape: int) -> Tensor:
            return torch.randn(shape, generator=random).to(ids.device)

        return self.speak_with(ids, speaker_number, hop, delivery, noise)

    def speak_with(
        self, ids: Tensor, speaker_number: Tensor, hop: int, delivery: Delivery, noise: Callable[..., Tensor]
    ) -> Spoken:
        """`noise` gives standard normal values in the shape of its arguments."""
        speaker = self.speaker(speaker_number)
        reading = self.prior.read(ids, speaker, delivery.speed, delivery.duration_noise * noise(1, 2, ids.shape[1]))
        drawn = reading.prior.sample(delivery.noise_scale * noise(*reading.prior.mean.shape))
        mask = torch.ones_like(drawn[:, :1])
        latent = self.flow.inverse(drawn, speaker, mask)
        controls = self.listener(latent, speaker, mask) if self.listener else reading.controls
        waveform = self.decoder(latent, controls, speaker, mask, noise(1, drawn.shape[2] * hop))
        return Spoken(waveform, latent, reading.durations)
