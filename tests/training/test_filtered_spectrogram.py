"""Training on spectrograms alone, without `train.waveform`."""

import copy

import pytest
import torch
from helpers import GAN, fit, random_batch, shake, tiny_module

from svc.models.discriminators import MelDiscriminator

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")


@pytest.mark.parametrize("subframes", [1, 2])
def test_the_spectrogram_is_that_of_the_waveform(subframes):
    module = tiny_module("train.waveform=false", f"model.decoder.subframes={subframes}")
    objective, controls = module.objective, random_batch(module.config).controls()
    decoder, frames = objective.generator.decoder, controls.rms.shape[1]
    controls = controls._replace(f0_hz=0 * controls.f0_hz + 250, phase=0 * controls.phase, voiced=1 + 0 * controls.rms)
    controls = controls._replace(rms=0 * controls.rms + torch.logspace(-2, -1, frames))
    latent, speaker = torch.randn(len(controls.rms), 8, 1).expand(-1, -1, frames), torch.randn(len(controls.rms), 4, 1)
    filters = shake(decoder).filters(latent, controls, speaker, torch.ones_like(controls.rms).unsqueeze(1))
    sources = decoder.sources(controls, torch.randn(len(controls.rms), frames * 128))
    waveform = decoder.filtered(filters, sources)
    padded = torch.nn.functional.pad(waveform, (192, 192))
    wanted = torch.stft(padded, 512, 128, window=torch.hann_window(512), center=False, return_complex=True)
    found, wanted = (x.abs()[..., 3:-3].square() for x in (objective.filtered(filters, sources), wanted))
    for axis in (1, 2):  # the level over time, and the spectrum
        errors = 10 * (found.sum((0, axis)) / wanted.sum((0, axis))).log10()
        assert errors.abs().median() < 1


def test_only_the_mel_discriminator_takes_part():
    module = tiny_module(*GAN, "train.waveform=false")
    before, batch = copy.deepcopy(module.objective), random_batch(module.config)

    def moved(old, new):
        return any(not torch.equal(*pair) for pair in zip(old.parameters(), new.parameters()))

    parts = list(zip(before.discriminator.parts, module.objective.discriminator.parts))
    fit(module, [batch] * 2)
    assert moved(before.generator.decoder, module.objective.generator.decoder)
    assert [moved(*pair) for pair in parts] == [isinstance(old, MelDiscriminator) for old, _ in parts]
