"""Generates held-out clips from their content or their text, to score them and to listen to them."""

from __future__ import annotations

from itertools import zip_longest
from typing import NamedTuple, Sequence

import torch
from torch import Tensor

from svc.data.batches import Batch, Example, Window, collate
from svc.models.vits import HeldOutClip
from svc.training.objective import Objective

_MOST_CLIPS = 12
_LONGEST_SECONDS = 6


class ValidationSample(NamedTuple):
    speaker: int
    real: Tensor  # [samples]
    generated: Tensor
    real_mel: Tensor  # [bands, frames]
    generated_mel: Tensor  # with the recording's timing, so that the two can be compared frame by frame


def validate(objective: Objective, examples: Sequence[Example], device: torch.device) -> list[ValidationSample]:
    """Generate some of `examples`, taking the speakers in turn.

    The noise has its own seed, so validating never changes what training does next.
    There is no contrast, which would raise the error and hide what training does to it.
    """
    config = objective.config
    generator = objective.generator
    by_speaker = [[e for e in examples if e.speaker == number] for number in sorted({e.speaker for e in examples})]
    chosen = [example for turn in zip_longest(*by_speaker) for example in turn if example][:_MOST_CLIPS]
    random = torch.Generator().manual_seed(0)
    samples = []
    generator.eval()
    for example in chosen:
        frames = example.clip.frames
        if not generator.trains_on_whole_clips:
            frames = min(frames, round(_LONGEST_SECONDS * config.audio.frame_rate))
        batch = collate([Window(example, 0, frames, range(frames))], config)
        batch = Batch(*(field.to(device) for field in batch))
        latent_noise = torch.randn(1, config.model.latent, frames, generator=random) * config.infer.noise_scale
        source_noise = torch.randn(batch.audio.shape, generator=random)
        with torch.no_grad():
            clip = HeldOutClip(
                content=batch.content.transpose(1, 2),
                spectrum=objective.spectra.posterior_input(batch.audio),
                controls=batch.controls(),
                speaker_number=batch.speaker,
                latent_noise=latent_noise.to(device),
                source_noise=source_noise.to(device),
            )
            generated, timed = generator.forward_validation(clip, config, random)
            bandwidth = None if objective.band_limit is None else batch.bandwidth
            results = batch.audio, generated, *(objective.spectra.log_mel(x, bandwidth) for x in (batch.audio, timed))
        samples.append(ValidationSample(example.speaker, *(result[0].cpu() for result in results)))
    generator.train()
    return samples


def mel_error(samples: Sequence[ValidationSample]) -> float:
    return torch.cat([sample.generated_mel - sample.real_mel for sample in samples], 1).abs().mean().item()


def picture(sample: ValidationSample) -> Tensor:
    """Draw the real spectrogram above the generated one, as a `[3, height, frames]` image over 80 dB."""
    both = torch.cat([sample.real_mel.flip(0), sample.generated_mel.flip(0)])
    brightness = (1 + (both - sample.real_mel.max()) / 9.2).clamp(0, 1)
    return torch.stack([(brightness * 3 - offset).clamp(0, 1) for offset in (0.4, 1.2, 2)])
