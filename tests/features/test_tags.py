import numpy as np
import pytest
from helpers import band, reference, reverberant, tone

from svc.audio.reading import AudioFile
from svc.features.tags import tag


def read(path):
    return np.concatenate(list(AudioFile(path, 16000)))


def singers():
    return [read(next(folder.rglob("*.ogg")))[:320000] for folder in sorted(reference("data", "singing").glob("*/"))]


def test_every_mix_and_instrumental_is_noticed():
    for folder in reference("data", "songs").glob("*/"):
        lead, backing, instruments = (read(folder / f"{stem}.ogg") for stem in ("lead", "backing", "instruments"))
        assert tag([instruments]).has_band and tag([lead + backing + instruments]).has_band
        assert not tag([lead]).has_band
        for sung in singers():
            assert tag([instruments + np.resize(sung, len(instruments)) * instruments.std() / sung.std()]).has_band


def test_no_lone_voice_is_taken_for_a_mix():
    hard = reference("data", "hard")
    paths = [
        *hard.glob("*.flac"),
        hard / "odd-start.mp3",
        hard / "peak-chunk.wav",
        *reference("data", "sources").glob("*.flac"),
    ]
    for name, samples in [*((path.name, read(path)) for path in paths), *(("", each) for each in singers())]:
        noisy = samples + np.random.randn(len(samples)).astype(np.float32) * samples.std() * 10 ** (-15 / 20)
        for version in (samples, noisy, reverberant(samples, 16000, -10, 1)):
            heard = tag([version])
            assert not heard.has_band
            assert heard.has_voice or (version is noisy and "49hz" in name)  # which is just like mains hum in hiss


def test_a_quiet_band_and_a_short_song_are_noticed_and_a_fan_is_not():
    heard = {
        name: tag([read(reference("data", "hard", f"{name}.ogg"))])
        for name in ("quiet-band", "short-song", "fan", "together")
    }
    assert [name for name, tags in heard.items() if tags.may_have_band] == ["quiet-band", "short-song"]


def test_a_few_seconds_of_a_mix_are_noticed_and_a_test_tone_is_not():
    lead, instruments = (read(reference("data", "songs", "francium", f"{x}.ogg")) for x in ("lead", "instruments"))
    assert all(tag([(lead + instruments)[start:][:128000]]).has_band for start in range(0, 600000, 100000))
    assert not tag([np.r_[tone(220, 1.2), 0.03 * tone(220, 1.5)]]).has_band


def test_a_band_is_heard_at_any_level_and_in_a_part_of_a_recording():
    played = band(12, 16000).mean(1)
    assert tag([played]).has_band and tag([played * np.float32(0.01)]).has_band
    assert tag([np.tile(singers()[0], 3), played]).has_band


@pytest.mark.parametrize("samples", [1, 100, 60000])
def test_silence_has_neither_a_band_nor_a_voice(samples):
    heard = tag([np.zeros(samples, np.float32)])
    assert not heard.has_band and not heard.has_voice
