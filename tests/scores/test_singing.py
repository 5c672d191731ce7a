"""The real reader says the words. The voice is the tiny one, so this hears pitch, timing and level, but no words."""

from pathlib import Path

import mido
import numpy as np
import pytest
import soundfile
from helpers import band, decibels, strongest_hz, svc

import svc as api
from svc.features.analysis import measure

READER = "en_US-ljspeech-medium"


@pytest.fixture(scope="module")
def voice(trained):
    return api.load_voice(trained)


@pytest.fixture(scope="module")
def reader():
    try:
        return api.load_voice(READER)
    except api.UserError as error:
        pytest.skip(str(error))


def score(*notes):
    """Each is a start, an end, a pitch and a velocity."""
    events = [(x[kind == "note_off"], kind, *x[2:]) for x in notes for kind in ("note_on", "note_off")]
    track, now = mido.MidiTrack(), 0
    for seconds, kind, pitch, velocity in sorted(events):
        track.append(mido.Message(kind, note=pitch, velocity=velocity, time=round(960 * (seconds - now))))
        now = seconds
    mido.MidiFile(tracks=[track]).save("a.mid")
    return "a.mid"


def semitones(samples, rate):
    f0_hz = measure([samples], rate, rate // 100).f0_hz
    return np.where(f0_hz > 0, 69 + 12 * np.log2(np.maximum(f0_hz, 1) / 440), np.nan)


def test_vowels_start_on_the_beat_at_their_pitch_and_level(voice, reader):
    notes = (1, 1.6, 57, 90), (1.6, 2.2, 60, 90), (2.2, 3.4, 64, 90), (10, 11, 64, 30), (11, 12, 62, 30)
    samples, rate = voice.sing(score(*notes), text="She sees stars so far", speaker="alto", reader=reader)
    found = semitones(samples, rate)
    for start, end, pitch, _ in notes:
        assert np.mean(found[round(100 * start) + 15 : round(100 * end) - 30]) == pytest.approx(pitch, abs=0.2)
        first = round(100 * start) - 6
        assert first + np.isfinite(found[first:]).argmax() == pytest.approx(100 * start, abs=4)

    def level(start, end):
        return decibels(samples[round(start * rate) : round(end * rate)] + 1e-9)

    assert level(0, 0.3) < -100 > level(4, 9) and level(0.9, 0.97) > level(1.1, 1.4) - 25  # the consonant is early
    assert -45 < level(9.5, 9.75) - level(10.2, 10.8) < -15  # a breath
    assert level(2.4, 3) - level(10.2, 10.8) == pytest.approx(9.5, abs=3)


def test_vibrato_is_scaled_and_a_seed_is_a_performance(voice, reader):
    def sing(**options):
        return voice.sing(score((0, 2.5, 60, 90)), speaker="alto", reader=reader, **options)

    depths = [np.std(semitones(*sing(vibrato=each))[80:220]) for each in (0, 1, 2)]
    assert depths[0] < 0.08 and depths[1] == pytest.approx(0.25, abs=0.08) and 1.8 < depths[2] / depths[1] < 2.2
    assert np.array_equal(sing().samples, sing().samples)
    assert np.nanstd(semitones(*sing()) - semitones(*sing(seed=1))) > 0.05


def test_the_command_sings_a_chord_over_a_band(trained, reader):
    soundfile.write("band.wav", band(3, 44100) / 4, 44100)
    infer = "infer", score((0.5, 2, 45, 90), (0.5, 2, 49, 90)), "-m", trained, "-s", "alto", "--text", "Ah"
    assert "Try -t octave" in svc(*infer)
    svc(*infer, "-t", "octave", "--backing", "band.wav", "--stems", "--vibrato", 0)
    (mix, rate), (vocal, _), (kept, _) = (soundfile.read(f"a.out{each}.wav") for each in ("", ".vocal", ".band"))
    assert mix.shape == (3 * 44100, 2) and np.abs(mix - vocal - kept).max() < 1e-6
    found = [strongest_hz(vocal[rate : 2 * rate, 0], rate, *limits) for limits in ((100, 250), (250, 400))]
    assert found == pytest.approx([220, 277.2], abs=2) and Path("a.out.kept-1.wav").exists()
    assert "for converting a recording" in svc(*infer, "--start", 1, status=2)
    assert "for singing a score" in svc("infer", "band.wav", "--vibrato", 1, status=2)
