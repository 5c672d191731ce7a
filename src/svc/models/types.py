"""The values that pass between the parts of a model."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor


class Sizes(NamedTuple):
    """The sizes that a generator's parts share. Each part is built from these and its own config section."""

    content: int  # the width of the content features, or the rows of the symbol table
    latent: int
    speaker: int
    sample_rate: int
    hop: int
    bins: int  # of the linear spectrogram
    mel_bands: int
    phase_rate: float  # frames per second, as the decoder's oscillator counts them
    controls: int = 3  # how many of them the networks are given: pitch, voicing and level, then the expression


class Controls(NamedTuple):
    """The pitch, voicing, loudness and expression that condition the generator. Every field is `[batch, frames]`."""

    f0_hz: Tensor  # the pitch to sound, gliding through unvoiced frames
    phase: Tensor  # of that pitch at the start of each frame, in cycles
    register_hz: Tensor  # the pitch that chooses the timbre: f0, kept within what the voice has sung
    voiced: Tensor  # 1 or 0
    rms: Tensor  # loudness
    effort: Tensor  # this and the next are distances from the singer's habit, and 0 where they are not known
    breathiness: Tensor

    @classmethod
    def plain(cls, f0_hz: Tensor, phase: Tensor, register_hz: Tensor, voiced: Tensor, rms: Tensor) -> Controls:
        """Leave the expression to the voice."""
        unknown = torch.zeros_like(rms)
        return cls(f0_hz, phase, register_hz, voiced, rms, unknown, unknown)

    def crop(self, frames: Tensor) -> Controls:
        """Keep the frames whose indices are in `[batch, kept frames]`."""
        return Controls(*(curve.gather(1, frames) for curve in self))


class Gaussian(NamedTuple):
    """An independent normal distribution for each value of `[batch, latent, frames]`."""

    mean: Tensor
    log_scale: Tensor

    def sample(self, noise: Tensor) -> Tensor:
        return self.mean + noise * self.log_scale.exp()


class SynthesisOptions(NamedTuple):
    """The speed and the amounts of noise that a text is spoken with."""

    speed: float = 1.0
    noise_scale: float = 0.0
    duration_noise: float = 0.0


class DiscriminatorOutput(NamedTuple):
    """One discriminator's scores and hidden activations for a batch."""

    score: Tensor  # near 1 where it sounds real, near 0 where it sounds generated
    features: list[Tensor]
