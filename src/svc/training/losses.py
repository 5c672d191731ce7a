"""Loss terms. They avoid torch's `*_loss` functions, each of which PopTorch would take for the final loss."""

from __future__ import annotations

from typing import Sequence

import torch
from torch import Tensor, nn

from svc.dsp import subbands
from svc.dsp.stft import Stft
from svc.models.types import DiscriminatorOutput
from svc.models.vits import Latents

_SUBBAND_RESOLUTIONS = ((768, 60, 300), (1366, 120, 600), (342, 20, 120))  # FFT size, hop, window
_POWER_FLOOR = 1e-7


def masked_l1(generated: Tensor, real: Tensor, mask: Tensor) -> Tensor:
    """The mean distance between two `[batch, channels, frames]` where `mask`, `[batch, 1, frames]`, is 1."""
    return ((generated - real).abs() * mask).sum() / (mask.sum() * generated.shape[1])


def kl_divergence(latents: Latents, mask: Tensor) -> Tensor:
    """Nats per frame from the posterior to the prior, estimated from the one sample that was drawn."""
    prior = latents.prior
    distance = (latents.flowed - prior.mean) * torch.exp(-prior.log_scale)
    nats = prior.log_scale - latents.posterior.log_scale + 0.5 * (distance.square() - 1)
    return (nats * mask).sum() / mask.sum()


def least_squares(outputs: Sequence[DiscriminatorOutput], target: float) -> Tensor:
    """How far the scores are from `target`, summed over the discriminators."""
    return torch.stack([(output.score.float() - target).square().mean() for output in outputs]).sum()


def feature_matching(generated: Sequence[DiscriminatorOutput], real: Sequence[DiscriminatorOutput]) -> Tensor:
    pairs = [pair for ours, theirs in zip(generated, real) for pair in zip(ours.features, theirs.features)]
    return torch.stack([(ours - theirs.detach()).abs().mean().float() for ours, theirs in pairs]).sum()


class SubbandLoss(nn.Module):
    """Compares each band of a multi-band decoder with the same band of the recording.

    It is spectral convergence plus the distance between log magnitudes, averaged over three resolutions.
    """

    filters: Tensor

    def __init__(self, bands: int, design: subbands.Design = "matched") -> None:
        super().__init__()
        filters = subbands.filter_bank(bands, synthesis=False, design=design)
        self.register_buffer("filters", filters, persistent=False)
        self.stfts = nn.ModuleList(
            Stft(n_fft, hop, torch.hann_window(window), "center") for n_fft, hop, window in _SUBBAND_RESOLUTIONS
        )

    def forward(self, signals: Tensor, real: Tensor) -> Tensor:
        """`signals` is `[batch, bands, samples / bands]` and `real` is `[batch, samples]`."""
        pair = (signals, subbands.split(real, self.filters))
        losses = []
        for stft in self.stfts:
            spectra = (stft(bands.flatten(0, 1)) for bands in pair)
            generated, target = ((x.real.square() + x.imag.square()).clamp(min=_POWER_FLOOR).sqrt() for x in spectra)
            convergence = (((target - generated).square().sum() + _POWER_FLOOR) / target.square().sum()).sqrt()
            losses.append(convergence + (target.log() - generated.log()).abs().mean())
        return torch.stack(losses).mean()
