import numpy as np
import pytest
import torch
from helpers import BASE_PARTS, decibels, tiny_config

from svc.models.spectra import Spectra
from svc.training.band_limit import BandLimit

CONFIG = tiny_config(*BASE_PARTS)
HALF = torch.tensor([0.5])


def shaped_noise(gain, seed=0):
    """`gain` takes a share of the band."""
    bins = np.fft.rfft(np.random.default_rng(seed).standard_normal(8192))
    return torch.from_numpy(np.fft.irfft(bins * gain(np.linspace(1e-3, 1, len(bins))))).float().unsqueeze(0) * 0.02


def test_nothing_above_a_clips_band_reaches_a_loss_or_a_discriminator():
    low, high = shaped_noise(lambda x: x < 0.45), shaped_noise(lambda x: x > 0.6, 1)
    spectra, limit = Spectra(CONFIG), BandLimit(CONFIG.audio)
    for bandwidth, is_heard in ((HALF, False), (torch.ones(1), True)):
        without, with_treble = (spectra(x, bandwidth)[1:] for x in (low, low + high))
        for one, other in zip(without, with_treble):
            assert ((one - other)[..., 4:-4].abs().mean() > 0.01) == is_heard
        leak = limit.low_passed(low + high, bandwidth) - limit.low_passed(low, bandwidth)
        assert (decibels(leak[0, 200:-200].numpy()) > decibels(high.numpy()) - 40) == is_heard


@pytest.mark.parametrize(
    ("treble", "is_penalised"),
    [(lambda x: 0.4, False), (lambda x: 0, True), (lambda x: 10, True), (lambda x: 8 * (x * 40 % 4 < 0.5), True)],
    ids=["continued", "silent", "hiss", "whistles"],
)
def test_treble_must_continue_the_clips_spectrum(treble, is_penalised):
    real = shaped_noise(lambda x: (x < 0.5) / np.maximum(x, 0.1))
    generated = shaped_noise(lambda x: np.where(x < 0.5, 1, treble(x)) / np.maximum(x, 0.1), 1)
    magnitudes = [Spectra(CONFIG)(x).magnitude for x in (generated, real)]
    mask, limit = torch.ones(1, 1, magnitudes[0].shape[2]), BandLimit(CONFIG.audio)
    assert (limit.extension_loss(*magnitudes, HALF, mask) > 0.05) == is_penalised
    assert limit.extension_loss(*magnitudes, torch.ones(1), mask) == 0
