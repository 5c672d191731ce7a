import numpy as np
import pytest
from helpers import band, decibels, reference, strongest_hz, tone

from svc.audio.reading import AudioFile
from svc.dsp.notes import autotuned, is_sung, note_name, scale_of
from svc.dsp.pitch_shift import pitch_shifted
from svc.features.analysis import measure


def hz(semitones):
    return 440 * 2 ** ((np.asarray(semitones) - 69) / 12)


@pytest.mark.parametrize(
    "keys, notes",
    [
        (["C", "c", "C major", "CM", "Am", "a minor", "A-min"], "C D E F G A B"),
        (["Bb", "bb", "B flat major", "A#", "Gm"], "C D D# F G A A#"),
        (["F#m", "f sharp minor", "Gbm"], "C# D E F# G# A B"),
        (["bm"], "C# D E F# G A B"),
    ],
)
def test_keys_as_musicians_write_them(keys, notes):
    for key in keys:
        assert " ".join(note_name(hz(60 + step))[:-1] for step in sorted(scale_of(key))) == notes
    assert scale_of("H") is scale_of("song.wav") is scale_of("") is None


@pytest.mark.parametrize("strength", [1, 0.5])
def test_autotune_centres_each_note_and_keeps_its_vibrato(strength):
    wanted = np.repeat([60, 62, 64, 65, 64], 100)
    errors = np.repeat([0.4, -0.7, 0.3, -0.2, -0.4], 100)
    vibrato = 0.6 * np.sin(2 * np.pi * 5.5 * np.arange(500) / 100)
    found = autotuned(hz(wanted + errors + vibrato), np.ones(500, bool), 100, scale_of("C"), strength)
    off = 12 * np.log2(found / hz(wanted + (1 - strength) * errors + vibrato))
    assert np.abs(off.reshape(5, 100)[:, 20:80]).max() < 0.08


def test_a_vibrato_that_crosses_other_notes_stays_one_note():
    vibrato = 1.4 * np.sin(2 * np.pi * 5.5 * np.arange(300) / 100)
    found = autotuned(hz(60.35 + vibrato), np.ones(300, bool), 100, scale_of("chromatic"), 1)
    assert np.abs(12 * np.log2(found / hz(60 + vibrato)))[40:-40].max() < 0.08


def test_songs_are_told_from_speech():
    def sung(path):
        return is_sung(measure(AudioFile(path, 16000), 16000, 160).f0_hz, 100)

    assert all(sung(next(folder.rglob("*.ogg"))) for folder in reference("data", "singing").glob("*/"))
    assert not any(map(sung, reference("data", "sources").glob("*.flac")))


@pytest.mark.parametrize("semitones", [-5, 0.5, 6])
def test_a_shifted_chord_keeps_its_level_timing_and_sides(semitones):
    chord = sum(tone(each, 4, 44100, 1) for each in (220, 277, 330)) * (np.arange(4 * 44100) > 44100)
    stereo = np.stack([chord, -0.5 * chord], 1).astype(np.float32)
    shifted = np.concatenate(list(pitch_shifted(np.array_split(stereo, 7), len(stereo), 44100, semitones)))
    assert shifted.shape == stereo.shape and np.abs(shifted[:, 0] + 2 * shifted[:, 1]).max() < 1e-4
    for each in np.array([220, 277, 330]) * 2 ** (semitones / 12):
        assert strongest_hz(shifted[50000:, 0], 44100, 0.92 * each, 1.08 * each) == pytest.approx(each, rel=1e-3)
    assert decibels(shifted[50000:-5000]) == pytest.approx(decibels(stereo[50000:-5000]), abs=0.3)
    assert (np.abs(shifted[:, 0]) > 0.05).argmax() == pytest.approx(44100, abs=500)


def test_no_shift_changes_nothing():
    played = band(2)
    assert np.abs(np.concatenate(list(pitch_shifted([played], len(played), 22050, 0))) - played)[1000:].max() < 1e-5
