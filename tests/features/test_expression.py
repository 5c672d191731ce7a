"""Effort and breathiness, on notes whose harmonics and noise are known."""

import numpy as np
import pytest

from svc.features.expression import Habit, measure_expression

RATE, HOP = 16000, 160


def note(seconds, upper_db=-20.0, noise_db=-80.0, f0_hz=200.0, vibrato=0.0):
    """A second harmonic, one at about 2,400 Hz that is `upper_db` from it, and a hum of noise around that one."""
    time = np.arange(round(seconds * RATE)) / RATE
    curve = f0_hz * 2 ** (vibrato / 12 * np.sin(2 * np.pi * 5.5 * time))
    angle = 2 * np.pi * np.cumsum(curve) / RATE
    near = np.abs(np.fft.rfftfreq(len(time), 1 / RATE) - 2400) < 600
    noise = np.fft.irfft(np.fft.rfft(np.random.randn(len(time))) * near, len(time))
    upper = np.sin(round(2400 / f0_hz) * angle) + 10 ** (noise_db / 20) * noise / noise.std() / np.sqrt(2)
    return (0.1 * (np.sin(2 * angle) + 10 ** (upper_db / 20) * upper)).astype(np.float32), curve[HOP // 2 :: HOP]


def measured(*notes):
    samples, f0_hz = map(np.concatenate, zip(*notes))
    return measure_expression(samples, RATE, HOP, f0_hz)


def distances(*notes):
    values = measured(*notes)
    sung = values, np.ones(values.shape[1], bool), np.full(values.shape[1], 0.08)
    return Habit().heard(*sung).distances(*sung)


@pytest.mark.parametrize("f0_hz", [80, 200, 600])
@pytest.mark.parametrize("upper_db", [-30, -5])
def test_effort_is_the_upper_harmonics_level_at_any_pitch(f0_hz, upper_db):
    assert measured(note(0.5, upper_db, f0_hz=f0_hz))[0, 3:-3] == pytest.approx(upper_db, abs=0.5)


@pytest.mark.parametrize("noise_db", [-10, -5])
def test_breathiness_is_the_share_of_noise(noise_db):
    share = 1 / (1 + 10 ** (-noise_db / 10))
    assert measured(note(2, 10, noise_db))[1].mean() == pytest.approx(10 * np.log10(share), abs=1.5)


def test_vibrato_measures_as_less_than_a_tenth_of_noise():
    assert measured(note(1, 0, vibrato=0.5))[1].max() < -10


def test_a_singers_own_brightness_is_left_out_and_a_belt_is_kept():
    dull, bright = (distances(note(30, habit), note(1, habit + 10), note(30, habit))[0] for habit in (-30, -10))
    assert np.abs(dull - bright).max() < 0.1
    assert (dull[1000], dull[3050]) == pytest.approx((0, 1), abs=0.1)


def test_a_lone_vowel_is_not_its_own_habit():
    assert distances(note(0.5, -40))[0, 25] < -1.5


def test_a_noisy_recording_is_not_breathy_and_a_clear_singer_stays_clear():
    noisy, clear = (distances(note(30, 10, noise_db))[1].mean() for noise_db in (-3, -40))
    assert abs(noisy) < 0.1 and clear < -1.5


def test_what_has_no_pitch_has_no_expression():
    values = measure_expression(np.random.randn(RATE).astype(np.float32), RATE, HOP, np.zeros(100))
    assert not Habit().distances(values, np.zeros(100, bool), np.full(100, 0.08)).any()
