"""Rebuilds the posteriors that a Piper voice, or an exported one, comes without.

The voice speaks the corpus's texts, which gives pairs of a sound and the latent behind it, and the posterior
encoder learns to read the one from the other. The duration posterior learns from the durations that were drawn.
Of the voice itself only the volume changes, so fine-tuning starts from a whole model instead of from noise.
"""

from __future__ import annotations

import time
from collections import deque
from typing import NamedTuple, Sequence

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
from svc.models.build import posterior_input
from svc.models.decoders.hifi_gan import PlainHifiGanDecoder
from svc.models.posterior import ConvNeXtPosterior
from svc.models.priors.searched import SearchedPrior
from svc.models.text_vits import Delivery, TextVits
from svc.models.types import Controls
from svc.training.objective import Objective
from svc.utils.progress import Stage

_MOST_OF_BUDGET = 0.15
_RATE, _WARMUP_STEPS = 2e-3, 20
_WINDOWS, _WINDOW_FRAMES, _TEXTS = 16, 48, 3
_STEPS_PER_TAKE, _FIRST_TAKES, _KEPT_TAKES = 4, 8, 1000  # speaking costs more than a step, so takes are reused


class _Take(NamedTuple):
    """Something that the voice said. Frames or tokens are the last axis."""

    speaker: Tensor  # [channels, 1]
    spectrum: Tensor
    curves: Tensor  # f0, voicing and loudness
    latent: Tensor
    ids: Tensor
    durations: Tensor
    gain: float  # that brought it to the working level


def rebuild(objective: Objective, examples: Sequence[Example], device: torch.device) -> float:
    """Returns the seconds that it took, which count as training time."""
    config, generator = objective.config, objective.to(device).generator.eval()
    assert isinstance(generator, TextVits)
    prior = generator.prior if isinstance(generator.prior, SearchedPrior) else None
    missing = generator.posterior, generator.listener, prior.duration_posterior if prior else None
    parts = nn.ModuleList(part for part in missing if part is not None).train()
    optimizer = torch.optim.AdamW(parts.parameters(), _RATE, (0.9, 0.99))
    random, noise = np.random.default_rng(config.train.seed), torch.Generator().manual_seed(config.train.seed)
    steps, most_seconds = config.fine_tuning.rebuild_steps, _MOST_OF_BUDGET * 60 * (config.train.max_minutes or np.inf)
    takes: deque[_Take] = deque(maxlen=_KEPT_TAKES)
    started, step, done = time.monotonic(), 0, 0.0
    with Stage("Rebuilding") as stage:
        while done < 1:
            for _ in range(_FIRST_TAKES if not step else step % _STEPS_PER_TAKE == 0):
                takes.append(_speak(objective, generator, examples[int(random.integers(len(examples)))], noise))
            if not step and isinstance(generator.posterior, ConvNeXtPosterior):
                generator.posterior.start_at(torch.cat([take.latent for take in takes], 1))
            drawn = [takes[index] for index in random.integers(len(takes), size=_WINDOWS)]
            loss = _latent_loss(generator, drawn, random)
            if prior and step % _STEPS_PER_TAKE == 0:
                loss = loss + _duration_loss(prior, drawn[:_TEXTS])
            optimizer.zero_grad(set_to_none=True)
            loss.backward(inputs=list(parts.parameters()))
            optimizer.param_groups[0]["lr"] = _RATE * min((step + 1) / _WARMUP_STEPS, 1, 2 * (1 - done))
            if nn.utils.clip_grad_norm_(parts.parameters(), 10).isfinite():
                optimizer.step()
            step += 1
            done = min(1.0, max(step / steps, (time.monotonic() - started) / most_seconds))
            stage.advance(done - stage.done)
    if isinstance(generator.decoder, PlainHifiGanDecoder):  # or the first steps would bend it just to be louder
        generator.decoder.output.weight_g.data *= float(np.median([take.gain for take in takes]))
    objective.cpu().train().zero_grad(set_to_none=True)
    return time.monotonic() - started


@torch.no_grad()
def _speak(objective: Objective, generator: TextVits, example: Example, noise: torch.Generator) -> _Take:
    """With all of the prior's noise, which is what a posterior's draws add up to."""
    assert isinstance(example.clip, Utterance)
    config, device = objective.config, generator.speaker_table.weight.device
    ids, number = torch.tensor([example.clip.ids], device=device), torch.tensor([example.speaker], device=device)
    spoken = generator.speak(ids, number, config.audio.hop, Delivery(1, 1, 1), noise)
    preprocessor = preprocessor_for(config)
    gain, curves = levelled_pitch(preprocessor.measure([spoken.waveform[0].cpu().numpy()]), preprocessor)
    curves[2] = smooth_rms(curves[2], config.model.loudness_frames)
    spectrum = posterior_input(config, objective.spectra.mel, spoken.waveform * gain)
    measured = torch.from_numpy(curves).float().to(device)
    return _Take(
        generator.speaker(number)[0], spectrum[0], measured, spoken.latent[0], ids[0], spoken.durations[0], gain
    )


def _latent_loss(generator: TextVits, takes: list[_Take], random: np.random.Generator) -> Tensor:
    """The negative log likelihood of the latents, in nats per frame, and the listener's loss."""
    rows = []
    for take in takes:
        frames = take.latent.shape[1]
        start = int(random.integers(max(0, frames - _WINDOW_FRAMES) + 1))
        padding = (0, max(0, _WINDOW_FRAMES - frames))
        fields = take.spectrum, take.curves, take.latent, torch.ones_like(take.latent[:1])
        rows.append([F.pad(field[:, start : start + _WINDOW_FRAMES], padding) for field in fields])
    spectrum, curves, latent, mask = map(torch.stack, zip(*rows))
    f0_hz, voiced, rms = curves.unbind(1)
    controls = Controls(f0_hz, torch.zeros_like(f0_hz), f0_hz.clamp(min=1), voiced, rms)
    speakers = torch.stack([take.speaker for take in takes])
    mean, log_scale = generator.posterior(spectrum, controls, speakers, mask)
    loss = ((log_scale + 0.5 * ((latent - mean) * torch.exp(-log_scale)).square()) * mask).sum() / mask.sum()
    return loss + generator.listener.loss(latent, controls, speakers, mask) if generator.listener else loss


def _duration_loss(prior: SearchedPrior, takes: list[_Take]) -> Tensor:
    ids = pad_sequence([take.ids for take in takes], batch_first=True)
    durations = pad_sequence([take.durations for take in takes], batch_first=True)
    mask = (durations > 0).float().unsqueeze(1)
    with torch.no_grad():
        hidden, _ = prior(ids, mask)
    speakers = torch.stack([take.speaker for take in takes])
    return prior.durations.loss(prior.duration_posterior, durations, hidden, speakers, mask)
