import numpy as np
import pytest
from helpers import tone

from svc.dsp import keys
from svc.dsp.notes import harmonised, scale_of, semitones_of

FRAME_RATE = 100


def hz_of(semitones):
    return (440 * 2 ** ((np.asarray(semitones) - 69) / 12)).astype(np.float32)


def intervals(sung, key, steps, tuning=0.0):
    moved = harmonised(hz_of(sung), np.ones(len(sung), bool), FRAME_RATE, scale_of(key), tuning, steps)
    return semitones_of(moved) - sung


@pytest.mark.parametrize(
    "key, steps, melody, harmony",
    [
        ("C", 2, [60, 62, 64, 65, 67, 69, 71, 72], [64, 65, 67, 69, 71, 72, 74, 76]),
        ("C", 4, [60, 71, 69, 71], [67, 77, 76, 77]),
        ("F#m", -2, [66, 68, 69, 71, 73, 74], [62, 64, 66, 68, 69, 71]),
        ("Bb", -7, [70, 72, 74], [58, 60, 62]),
    ],
)
@pytest.mark.parametrize("tuning", [0, -0.32])
def test_each_note_moves_along_the_scale_and_keeps_its_vibrato(key, steps, melody, harmony, tuning):
    sung = np.repeat(melody, 60) + tuning + 0.7 * np.sin(2 * np.pi * 5.5 * np.arange(60 * len(melody)) / FRAME_RATE)
    found = intervals(sung, key, steps, tuning).reshape(-1, 60)[:, 8:-8]
    assert np.abs(found - np.subtract(harmony, melody)[:, None]).max() < 0.01


@pytest.mark.parametrize("centre", [64.5, 66])  # between E and F, whose thirds differ, and outside the scale
def test_a_note_that_drifts_between_two_steps_stays_one_note(centre):
    time = np.arange(300) / FRAME_RATE
    assert np.ptp(intervals(centre + np.linspace(-0.3, 0.3, 300) + 0.5 * np.sin(34 * time), "C", 2)) < 0.01


def test_a_fast_run_stays_in_the_key_and_an_octave_is_one_even_outside_it():
    run = np.repeat([60.0, 62, 64, 65, 67, 69, 71, 72], [40, *[10] * 6, 40])
    assert intervals(run, "C", 2)[35:110:10].round().tolist() == [4, 3, 3, 4, 4, 3, 3, 4]
    assert intervals(np.repeat([63.0, 66, 70], 50), "C", -7) == pytest.approx(-12, abs=0.01)


def test_a_scoop_belongs_to_its_note():
    assert np.ptp(intervals(np.r_[np.linspace(60.5, 64, 22), np.full(50, 64)], "C", 2)) < 0.01


@pytest.mark.parametrize("a_hz", [440, 432, 446])
@pytest.mark.parametrize("tonic, key", [(55, "G major"), (51, "D# major")])
def test_a_bands_tuning_and_key_are_found(a_hz, tonic, key):
    chords = [(0, 4, 7), (5, 9, 12), (7, 11, 14), (0, 4, 7)]
    rate = keys.CHROMA_RATE
    played = [sum(tone(hz * a_hz / 440, 1.5, rate, 4) for hz in hz_of(np.add(chord, tonic))) for chord in chords]
    chroma = keys.chroma_of_audio(played)
    assert 440 * 2 ** (keys.tuning_of(chroma) / 12) == pytest.approx(a_hz, abs=0.8)
    assert keys.key_of([chroma], keys.tuning_of(chroma)) == key


def test_noise_has_the_usual_tuning():
    assert keys.tuning_of(keys.chroma_of_audio([np.random.randn(400_000).astype(np.float32)])) == 0
