import numpy as np
import pytest
from helpers import reference, reverberant, tone

from svc.audio.reading import AudioFile
from svc.features.analysis import measure

RATE, HOP = 16000, 160
MELODY = np.array([0, 2, 4, 5, 4, 7, 5, 2])


def sung(semitones, lowest_hz=196):
    """Returns a line of half-second notes with vibrato, and its pitch in each frame."""
    time = np.arange(len(semitones) * RATE // 2) / RATE
    f0_hz = lowest_hz * 2 ** ((np.repeat(semitones, RATE // 2) + 0.25 * np.sin(2 * np.pi * 5.5 * time)) / 12)
    return tone(f0_hz, len(semitones) / 2, RATE), f0_hz[HOP // 2 :: HOP]


def on_note(found, wanted):
    return np.abs(12 * np.log2(np.maximum(found, 1) / wanted)) < 0.5


@pytest.mark.parametrize("semitones, decibels", [(4, -3), (-3, -6), (7, -3), (-7, -6), (9, -6)])
def test_both_lines_are_followed_at_their_own_levels(semitones, decibels):
    (lead, lead_hz), (second, second_hz) = sung(MELODY), sung(MELODY + semitones)
    curves = measure([lead + second * np.float32(10 ** (decibels / 20))], RATE, HOP, second_line=True)
    assert np.mean(on_note(curves.f0_hz, lead_hz) & on_note(curves.second[0], second_hz)) > 0.85
    share = np.median(curves.second[1])
    assert 10 * np.log10(share / (1 - share)) == pytest.approx(decibels, abs=2)


def test_a_harmony_that_joins_later_leaves_the_solo_before_it_alone():
    (lead, lead_hz), (second, second_hz) = sung(np.tile(MELODY, 2)), sung(MELODY + 4)
    curves = measure([lead + np.pad(0.6 * second, (len(second), 0))], RATE, HOP, second_line=True)
    assert not curves.second[:, :390].any() and on_note(curves.second[0, 400:], second_hz).mean() > 0.85
    assert on_note(curves.f0_hz, lead_hz).mean() > 0.92


def test_a_solo_gains_no_line_and_keeps_its_pitch_even_in_a_hall():
    for folder in reference("data", "singing").glob("*/"):
        samples = np.concatenate(list(AudioFile(min(folder.glob("*.ogg")), RATE)))[: 15 * RATE]
        for version in (samples, reverberant(samples, RATE, -4, 1.8)):
            curves = measure([version], RATE, HOP, second_line=True)
            assert not curves.second.any() and np.mean(curves.f0_hz == measure([version], RATE, HOP).f0_hz) > 0.99
