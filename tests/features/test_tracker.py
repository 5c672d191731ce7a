import numpy as np
import pytest
from helpers import reference, reverberant, tone

from svc.audio.reading import AudioFile
from svc.config import load_config
from svc.features.analysis import measure
from svc.features.preprocessors import preprocessor_for
from svc.features.tracker import MovingTracker


def track(samples):
    return measure([samples.astype(np.float32)], 16000, 160).f0_hz


def cents(found, truth):
    return np.abs(1200 * np.log2(np.maximum(found, 1) / truth))


@pytest.mark.parametrize("f0", [40, 49, 55, 82, 147, 440, 880, 1175, 1568, 2000])
@pytest.mark.parametrize("harmonics", [1, 30])
def test_vibrato_across_the_range(f0, harmonics):
    curve = f0 * 2 ** (0.4 / 12 * np.sin(2 * np.pi * 5.5 * np.arange(24000) / 16000))
    found = track(tone(curve, 1.5, harmonics=harmonics) + 0.002 * np.random.randn(24000))
    assert cents(found, curve[80::160])[5:-5].max() < 20


def test_a_glide_through_chunk_boundaries_never_jumps():
    curve = np.geomspace(40, 2000, 45 * 16000)
    assert cents(track(tone(curve, 45)), curve[80::160])[5:-5].max() < 20


def test_a_missing_fundamental():
    assert cents(track(tone(110, 1) - tone(110, 1, harmonics=1)), 110)[5:-5].max() < 10


@pytest.mark.parametrize("hiss_hz", [None, 1800])
def test_the_short_rough_vowel_of_a_lone_word_has_a_pitch(hiss_hz):
    """As in "it" and "ships", whose "sh" rings."""
    vowel = tone(200, 0.08)
    vowel = vowel + 0.5 * vowel.std() * np.random.randn(len(vowel))
    hiss = np.zeros(2400)
    if hiss_hz:
        hiss = tone(hiss_hz, 0.15, harmonics=1)
        hiss = (hiss / hiss.std() + 0.7 * np.random.randn(2400)) * vowel.std()
    found = track(np.r_[hiss, np.zeros(320), vowel, np.zeros(1600)])
    assert cents(found[19:23], 200).max() < 50 and not found[:14].any()


def test_noise_and_silence_are_unvoiced():
    assert not track(np.r_[0.1 * np.random.randn(16000), np.zeros(16000)]).any()


def test_a_soft_verse_keeps_its_pitch():
    found = track(np.r_[5 * tone(300, 2), 0.05 * tone(200, 4)])
    assert cents(found[320:-5], 200).max() < 10


@pytest.mark.parametrize("ratio", [3 / 2, 4 / 3, 5 / 4])
def test_a_quieter_harmony_does_not_drag_the_melody_down(ratio):
    assert cents(track(tone(262, 1) + tone(262 * ratio, 1) / 4), 262)[5:-5].max() < 30


@pytest.mark.parametrize("mains", [50, 60, 100])
def test_hum_in_a_pause_is_no_note(mains):
    found = track(np.r_[tone(200, 1), np.zeros(64000), tone(mains, 1)] + tone(mains, 6) / 45)
    assert not found[110:490].any() and cents(found[510:-5], mains).max() < 10


def test_vocal_fry_is_a_low_note_and_not_its_resonance():
    pulses = np.zeros(40000)
    pulses[np.cumsum(320 * np.random.uniform(0.85, 1.15, 110)).astype(int)] = 1
    time = np.arange(400) / 16000
    found = track(np.convolve(pulses, np.sin(2 * np.pi * 680 * time) * np.exp(-300 * time))[:32000])
    assert (cents(found, 50) < 400).mean() > 0.9


def test_a_reverbs_tail_is_mostly_unvoiced():
    note = tone(220 * 2 ** (0.03 * np.sin(np.arange(16000) / 460)), 1)
    found = track(reverberant(note, 16000, -10, 1.2) + 1e-4 * np.random.randn(35201))
    assert (found[5:95] > 0).all() and (found[110:] > 0).mean() < 0.1


def hard(name):
    return measure(AudioFile(reference("data", "hard", f"{name}.flac"), 16000), 16000, 160).f0_hz


def test_the_difficult_recordings():
    assert all(cents(hard(f"vowel-{hz}hz"), hz)[10:-10].max() < 50 for hz in (49, 1568))
    assert (hard("whisper") > 0).mean() < 0.05
    assert not (hum := hard("hum"))[len(hum) // 2 - 140 : len(hum) // 2 + 140].any()
    lead = hard("harmony-lead")
    assert (cents(hard("harmony")[lead > 0], lead[lead > 0]) < 50).mean() > 0.9


def test_annotated_singing():
    folder = reference("data", "singing", "vocadito_s1")
    found = measure(AudioFile(next(folder.glob("*.ogg")), 16000), 16000, 160).f0_hz
    times, truth = np.loadtxt(folder / "vocadito_1_f0.csv", delimiter=",").T
    found = found[np.minimum((times * 100).astype(int), len(found) - 1)][truth > 0]
    error = cents(found, truth[truth > 0])
    assert (error < 50).mean() > 0.95
    assert (error[found > 0] > 600).mean() < 0.005


def test_operatic_singing_has_no_octave_jump():
    file = AudioFile(reference("data", "singing", "openair_opera", "operatic_voice.ogg"), 16000)
    found = measure(file, 16000, 160).f0_hz
    both = (found[1:] > 0) & (found[:-1] > 0)
    assert both.mean() > 0.7
    assert cents(found[1:][both], found[:-1][both]).max() < 900


def test_content_is_read_at_the_middle_of_each_frame():
    seconds = (np.arange(100) + 0.5)[:, None] / 50
    frames = np.arange(30, 90)
    found = preprocessor_for(load_config("sing-fast")).content_at(seconds, frames, 172)
    assert found[:, 0] == pytest.approx((frames + 0.5) * 512 / 44100, abs=1e-6)


def test_a_moving_window_follows_the_notes_as_a_fresh_look_does():
    curve = np.r_[np.geomspace(100, 400, 16000), np.full(8000, 150.0)]
    samples = np.r_[tone(curve, 1.5), np.zeros(4800), tone(300, 0.5)] + 0.001 * np.random.randn(36800)
    tracker, samples = MovingTracker(16000, 160), samples.astype(np.float32)
    windows = [samples[start : start + 6400] for start in range(0, len(samples) - 6400, 480)]
    found, wanted = np.stack([(tracker(window, 3)[-8:], track(window)[-8:]) for window in windows], 1)
    both = (found > 0) & (wanted > 0)
    assert both.mean() > 0.7 and ((found > 0) == (wanted > 0)).mean() > 0.99
    assert cents(found[both], wanted[both]).max() < 5
