"""The forward pass of a training step, for every device. It follows the IPU's rules (docs/ipu.md)."""

from __future__ import annotations

from typing import Dict, NamedTuple

import torch
from torch import Tensor, nn

from svc.config import Config
from svc.data.batches import Batch
from svc.models.decoders.losses import silenced
from svc.models.discriminators import DiscriminatorInput, Discriminators
from svc.models.spectra import Spectra
from svc.models.types import DiscriminatorOutput
from svc.models.vits import Vits
from svc.training import losses
from svc.training.band_limit import BandLimit

Terms = Dict[str, Tensor]

ADVERSARIAL_TERMS = ("adversarial", "feature_matching")
# For the terms that leave out padding, which of `Objective.counts` they are a mean over.
COUNTED_BY = {
    **dict.fromkeys(("kl", "pitch", "contour"), 0),
    **dict.fromkeys(("mel", "flatness", "detail", "envelope", "extension"), 1),
    "duration": 2,
}


class Reconstruction(NamedTuple):
    terms: Terms  # the generator's losses that need no discriminator
    real: DiscriminatorInput
    generated: DiscriminatorInput


class Objective(nn.Module):
    """Both networks and the losses between them."""

    def __init__(self, config: Config, generator: Vits, discriminator: Discriminators) -> None:
        super().__init__()
        self.config = config
        self.generator = generator
        self.discriminator = discriminator
        self.spectra = Spectra(config)
        self.band_limit = None if config.loss.extension is None else BandLimit(config.audio)

    def reconstruct(self, batch: Batch) -> Reconstruction:
        """Encode a batch, decode a segment of each item, and compare it with the recording."""
        generator = self.generator
        controls = batch.controls()
        mask = batch.mask.unsqueeze(1)
        speaker = generator.speaker(batch.speaker)
        content = batch.content.transpose(1, 2)
        real = batch.segment_audio
        bandwidth = None if self.band_limit is None else batch.bandwidth
        target = self.spectra(real, bandwidth)
        whole = batch.segment.shape == batch.mask.shape
        spectrum = self.spectra.posterior_input(batch.audio, bandwidth, target if whole else None)
        latents, other_terms = generator.forward_training(content, spectrum, controls, speaker, mask)
        terms = {"kl": losses.kl_divergence(latents, mask), **other_terms}

        latent = latents.latent
        if not whole:
            latent, mask = _crop(latent, batch.segment), _crop(mask, batch.segment)
            controls = controls.crop(batch.segment)
        noise = torch.randn_like(real)
        generated, decoder_terms = generator.decoder.forward_training(latent, controls, speaker, mask, noise, real)
        generated = silenced(generated, mask)
        terms.update(decoder_terms)

        spectra = self.spectra(generated, bandwidth)
        terms["mel"] = losses.masked_l1(spectra.mel, target.mel, mask)
        if spectra.flatness is not None and target.flatness is not None:
            terms["flatness"] = losses.masked_l1(spectra.flatness, target.flatness, mask)
        if spectra.detail is not None and target.detail is not None:
            terms["detail"] = (spectra.detail - target.detail).abs().mean() / mask.mean()  # padding is silent in both
        if spectra.envelope is not None and target.envelope is not None:
            terms["envelope"] = losses.masked_l1(spectra.envelope, target.envelope, mask)
        if self.band_limit is not None:
            terms["extension"] = self.band_limit.extension_loss(
                spectra.magnitude, target.magnitude, batch.bandwidth, mask
            )
        return Reconstruction(
            terms, self._cropped(real, target.mel, batch), self._cropped(generated, spectra.mel, batch)
        )

    def counts(self, batch: Batch) -> Tensor:
        """Count the frames, the decoded frames and the tokens that are not padding."""
        tokens = self.generator.content_mask(batch.content.transpose(1, 2), batch.mask)
        return torch.stack([batch.mask.sum(), batch.mask.gather(1, batch.segment).sum(), tokens.sum()])

    def _cropped(self, waveform: Tensor, log_mel: Tensor, batch: Batch) -> DiscriminatorInput:
        """Crop the middle of the first few waveforms. Segments begin at random, so that is a random crop."""
        train = self.config.train
        hop = self.config.audio.hop
        items = min(train.waveform_crops or len(waveform), len(waveform))
        frames = train.crop_frames or train.segment_frames
        start = (train.segment_frames - frames) // 2 * hop
        crops = waveform.narrow(0, 0, items).narrow(1, start, frames * hop)
        if self.band_limit is not None:
            crops = self.band_limit.low_passed(crops, batch.bandwidth.narrow(0, 0, items))
        return DiscriminatorInput(crops, log_mel)

    def generator_loss(self, terms: Terms, adversarial_weight: Tensor | float) -> Tensor:
        """The weighted sum of `terms`; `adversarial_weight`, from 0 to 1, fades the discriminators in."""
        weights = self.config.loss.model_dump()
        for name in ADVERSARIAL_TERMS:
            weights[name] = weights[name] * adversarial_weight
        return torch.stack([value * weights[name] for name, value in terms.items()]).sum()


def adversarial_terms(real: list[DiscriminatorOutput], generated: list[DiscriminatorOutput]) -> Terms:
    """The generator's losses from the discriminators' outputs."""
    return {
        "adversarial": losses.least_squares(generated, 1),
        "feature_matching": losses.feature_matching(generated, real),
    }


def discriminator_loss(real: list[DiscriminatorOutput], generated: list[DiscriminatorOutput]) -> Tensor:
    return losses.least_squares(real, 1) + losses.least_squares(generated, 0)


def _crop(x: Tensor, frames: Tensor) -> Tensor:
    """Keep `[batch, kept frames]` of `[batch, channels, frames]`, with one lookup for all of a frame's channels."""
    items, channels, length = x.shape
    rows = frames + length * torch.arange(items, device=x.device).unsqueeze(1)
    kept = x.transpose(1, 2).flatten(0, 1).index_select(0, rows.flatten())
    return kept.reshape(items, -1, channels).transpose(1, 2).contiguous()
