import numpy as np
import pytest
from helpers import band, reference, reverberant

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
    paths = [*reference("data", "hard").iterdir(), *reference("data", "sources").glob("*.flac")]
    for samples in [*map(read, paths), *singers()]:
        noise = np.random.randn(len(samples)).astype(np.float32) * samples.std() * 10 ** (-15 / 20)
        for version in (samples, samples + noise, reverberant(samples, 16000, -10, 1)):
            assert not tag([version]).has_band and tag([version]).has_voice


def test_a_band_is_heard_at_any_level_and_in_a_part_of_a_recording():
    played = band(12, 16000).mean(1)
    assert tag([played]).has_band and tag([played * np.float32(0.01)]).has_band
    assert tag([np.tile(singers()[0], 3), played]).has_band


@pytest.mark.parametrize("samples", [1, 100, 60000])
def test_silence_has_neither_a_band_nor_a_voice(samples):
    heard = tag([np.zeros(samples, np.float32)])
    assert not heard.has_band and not heard.has_voice
