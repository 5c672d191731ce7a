"""Makes held-out clips again, from their content or their text, for a score and for listening."""

from __future__ import annotations

from itertools import zip_longest
from typing import NamedTuple, Sequence

import torch
from torch import Tensor

from svc.data.batches import Batch, Example, Window, collate
from svc.models.build import posterior_input
from svc.models.text_vits import Delivery, TextVits
from svc.training.objective import Objective

_MOST_CLIPS = 12
_LONGEST_SECONDS = 6


class ValidationSample(NamedTuple):
    speaker: int
    real: Tensor  # [samples]
    made: Tensor
    real_mel: Tensor  # [bands, frames]
    made_mel: Tensor


def validate(objective: Objective, examples: Sequence[Example], device: torch.device) -> list[ValidationSample]:
    """Speakers take turns. The noise is its own, so validating never changes what training does next.

    There is no contrast, which would raise the error and hide what training does to it.
    """
    config, generator = objective.config, objective.generator
    by_speaker = [[e for e in examples if e.speaker == number] for number in sorted({e.speaker for e in examples})]
    chosen = [example for turn in zip_longest(*by_speaker) for example in turn if example][:_MOST_CLIPS]
    random, samples = torch.Generator().manual_seed(0), []
    generator.eval()
    for example in chosen:
        frames = example.clip.frames
        if not config.reads_text:
            frames = min(frames, round(_LONGEST_SECONDS * config.audio.frame_rate))
        batch = collate([Window(example, 0, frames, range(frames))], config)
        batch = Batch(*(field.to(device) for field in batch))
        latent_noise = torch.randn(1, config.model.latent, frames, generator=random) * config.infer.noise_scale
        noises = latent_noise.to(device), torch.randn(batch.audio.shape, generator=random).to(device)
        with torch.no_grad():
            if isinstance(generator, TextVits):
                timed = _at_recorded_pace(objective, generator, batch, *noises)
                delivery = Delivery(config.infer.speed, config.infer.noise_scale, config.infer.duration_noise)
                made = generator.speak(
                    batch.content[..., 0], batch.speaker, config.audio.hop, delivery, random
                ).waveform
            else:
                made = timed = generator(batch.content.transpose(1, 2), batch.controls(), batch.speaker, *noises)
            results = batch.audio, made, objective.spectra.mel(batch.audio), objective.spectra.mel(timed)
        samples.append(ValidationSample(example.speaker, *(result[0].cpu() for result in results)))
    generator.train()
    return samples


def _at_recorded_pace(
    objective: Objective, generator: TextVits, batch: Batch, latent_noise: Tensor, source_noise: Tensor
) -> Tensor:
    """The text with the recording's own durations, so that the two can be compared frame by frame."""
    controls, speaker, mask = batch.controls(), generator.speaker(batch.speaker), batch.mask.unsqueeze(1)
    spectrum = posterior_input(objective.config, objective.spectra.mel, batch.audio)
    with torch.random.fork_rng([mask.device] if mask.is_cuda else []):
        latents, _ = generator.align(batch.content.transpose(1, 2), spectrum, controls, speaker, mask, noise=0)
    latent = generator.flow.inverse(latents.prior.sample(latent_noise), speaker, mask)
    return generator.decoder(latent, controls, speaker, mask, source_noise)


def mel_error(samples: Sequence[ValidationSample]) -> float:
    return torch.cat([sample.made_mel - sample.real_mel for sample in samples], 1).abs().mean().item()


def picture(sample: ValidationSample) -> Tensor:
    """The real spectrogram above the converted one, as a `[3, height, frames]` image over 80 dB."""
    both = torch.cat([sample.real_mel.flip(0), sample.made_mel.flip(0)])
    brightness = (1 + (both - sample.real_mel.max()) / 9.2).clamp(0, 1)
    return torch.stack([(brightness * 3 - offset).clamp(0, 1) for offset in (0.4, 1.2, 2)])
