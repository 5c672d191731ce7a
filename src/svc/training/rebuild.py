"""Rebuilds the posteriors that a Piper voice, or an exported one, comes without.

The voice speaks the corpus's texts, which gives pairs of a sound and the latent behind it, and the posterior
encoder learns to read the one from the other. The duration posterior learns from the durations that were drawn.
Of the voice itself only the volume changes, so fine-tuning starts from a whole model instead of from noise.
"""

from __future__ import annotations

from typing import NamedTuple, Sequence, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from svc.data.batches import Example
from svc.data.cache import Utterance
from svc.data.prepare import levelled_pitch
from svc.dsp.level import smooth_rms
from svc.features.preprocessors import preprocessor_for
from svc.models.decoders.hifi_gan import PlainHifiGanDecoder
from svc.models.posterior import ConvNeXtPosterior
from svc.models.priors.searched import SearchedPrior
from svc.models.text_vits import EndToEndTtsVits
from svc.models.types import Controls, SynthesisOptions
from svc.training.objective import Objective
from svc.training.stages import StageLoop, TrainingStage

STAGE = TrainingStage("posteriors", "Rebuilding the parts that only training needs", 0.15)

_LEARNING_RATE, _CLIP_NORM = 2e-3, 10
_WINDOWS, _WINDOW_FRAMES, _TEXTS = 16, 48, 3
_STEPS_PER_SAMPLE = 4
_FIRST_SAMPLES = 8
_KEPT_SAMPLES = 1000  # speaking costs more than a step, so samples are reused


class _Sample(NamedTuple):
    """A sentence that the voice spoke, with the latent behind it. Frames or tokens are the last axis."""

    speaker: Tensor  # [channels, 1]
    spectrum: Tensor
    curves: Tensor  # f0, voicing and loudness
    latent: Tensor
    ids: Tensor
    durations: Tensor
    gain: Tensor  # that brought it to the working level


def rebuild_posteriors(loop: StageLoop, objective: Objective, examples: Sequence[Example]) -> None:
    if not loop.is_due(STAGE):
        return
    config, generator = objective.config, cast(EndToEndTtsVits, objective.generator)
    device = generator.device
    prior = generator.prior if isinstance(generator.prior, SearchedPrior) else None
    missing = generator.posterior, generator.listener, prior.duration_posterior if prior else None
    parts = nn.ModuleList(part for part in missing if part is not None).train()
    random, noise = np.random.default_rng(config.train.seed), torch.Generator().manual_seed(config.train.seed)
    noise.set_state(*loop.kept.setdefault("noise", [noise.get_state()]))
    kept = [loop.kept.setdefault(name, []) for name in _Sample._fields]

    def loss() -> Tensor:
        step = loop.progress.step
        for _ in range(_FIRST_SAMPLES if not step else step % _STEPS_PER_SAMPLE == 0):
            sample = _speak(objective, generator, examples[int(random.integers(len(examples)))], noise)
            for earlier, new in zip(kept, sample):
                earlier[:] = [*earlier, new][-_KEPT_SAMPLES:]
            loop.kept["noise"] = [noise.get_state()]
        if not step and isinstance(generator.posterior, ConvNeXtPosterior):
            generator.posterior.start_at(torch.cat(loop.kept["latent"], 1))
        numbers = random.integers(len(kept[0]), size=_WINDOWS)
        drawn = [_Sample(*(field[number].to(device) for field in kept)) for number in numbers]
        total = _latent_loss(generator, drawn, random)
        return total + _duration_loss(prior, drawn[:_TEXTS]) if prior and step % _STEPS_PER_SAMPLE == 0 else total

    loop.optimise(STAGE, parts.parameters(), loss, config.fine_tuning.rebuild_steps, random, _LEARNING_RATE, _CLIP_NORM)
    if isinstance(generator.decoder, PlainHifiGanDecoder):  # or the first steps would bend it just to be louder
        generator.decoder.output.weight_g.data *= float(np.median([gain.item() for gain in loop.kept["gain"]]))


@torch.no_grad()
def _speak(objective: Objective, generator: EndToEndTtsVits, example: Example, noise: torch.Generator) -> _Sample:
    """Speak an example's text with all of the prior's noise, which is what a posterior's draws add up to."""
    assert isinstance(example.clip, Utterance)
    config = objective.config
    device = generator.device
    ids = torch.tensor([example.clip.ids], device=device)
    speaker = generator.speaker(torch.tensor([example.speaker], device=device))
    synthesis = generator.speak(ids, speaker, config.audio.hop, SynthesisOptions(1, 1, 1), noise)
    preprocessor = preprocessor_for(config)
    gain, curves = levelled_pitch(preprocessor.measure([synthesis.waveform[0].cpu().numpy()]), preprocessor)
    curves[2] = smooth_rms(curves[2], config.model.loudness_frames)
    spectrum = objective.spectra.posterior_input(synthesis.waveform * gain)
    measured = torch.from_numpy(curves).float().to(device)
    latent, durations = synthesis.latent[0], synthesis.durations[0]
    return _Sample(speaker[0], spectrum[0], measured, latent, ids[0], durations, torch.tensor(gain))


def _latent_loss(generator: EndToEndTtsVits, samples: list[_Sample], random: np.random.Generator) -> Tensor:
    """The negative log likelihood of the latents, in nats per frame, and the pitch estimator's loss."""
    rows = []
    for sample in samples:
        frames = sample.latent.shape[1]
        start = int(random.integers(max(0, frames - _WINDOW_FRAMES) + 1))
        padding = (0, max(0, _WINDOW_FRAMES - frames))
        fields = sample.spectrum, sample.curves, sample.latent, torch.ones_like(sample.latent[:1])
        rows.append([F.pad(field[:, start : start + _WINDOW_FRAMES], padding) for field in fields])
    spectrum, curves, latent, mask = map(torch.stack, zip(*rows))
    f0_hz, voiced, rms = curves.unbind(1)[:3]
    controls = Controls.plain(f0_hz, torch.zeros_like(f0_hz), f0_hz.clamp(min=1), voiced, rms)
    speakers = torch.stack([sample.speaker for sample in samples])
    mean, log_scale = generator.posterior(spectrum, controls, speakers, mask)
    loss = ((log_scale + 0.5 * ((latent - mean) * torch.exp(-log_scale)).square()) * mask).sum() / mask.sum()
    return loss + generator.listener.loss(latent, controls, speakers, mask) if generator.listener else loss


def _duration_loss(prior: SearchedPrior, samples: list[_Sample]) -> Tensor:
    ids = pad_sequence([sample.ids for sample in samples], batch_first=True)
    durations = pad_sequence([sample.durations for sample in samples], batch_first=True)
    mask = (durations > 0).float().unsqueeze(1)
    with torch.no_grad():
        hidden, _ = prior(ids, mask)
    speakers = torch.stack([sample.speaker for sample in samples])
    return prior.durations.loss(prior.duration_posterior, durations, hidden, speakers, mask)
