"""Content is averaged within a held note, and never across a change of sound."""

import numpy as np
import pytest
from helpers import tone

from svc.features.steadying import band_levels, steadied

RATE, HOP = 16000, 200


def steady(samples, content, voiced=True):
    return steadied(content.astype(np.float32), band_levels(samples, RATE, HOP), np.full(len(content), voiced))


def test_drift_in_a_held_note_is_averaged_away_and_its_mean_is_kept():
    content = 3 + np.random.randn(320, 4)
    found = steady(tone(220, 4), content)
    assert found.std() < 0.25 and found.mean() == pytest.approx(content.mean(), abs=0.02)


def test_nothing_crosses_a_short_consonant_between_two_equal_vowels():
    samples = np.r_[tone(220, 1), 0.05 * np.diff(np.random.randn(801)), tone(220, 1)].astype(np.float32)
    content = np.repeat([0.0, 5.0, 1.0], [80, 4, 80])[:, None]
    np.testing.assert_allclose(steady(samples, content), content, atol=1e-5)


def test_short_vowels_and_unvoiced_sounds_are_left_alone():
    content = np.random.randn(80, 4)
    syllables = np.concatenate([tone(220, 0.1, harmonics=harmonics) for harmonics in (2, 20) * 5])
    np.testing.assert_allclose(steady(syllables, content), content, atol=1e-5)
    np.testing.assert_allclose(steady(tone(220, 1), content, voiced=False), content, atol=1e-5)
