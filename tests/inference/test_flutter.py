"""A trill's quick swing of level reaches the result, and nothing else is taken for one."""

import numpy as np
import pytest
import soundfile
from helpers import tone
from stored.takes import SPEECH

import svc
from svc.features.analysis import measure

RATE = 16000


def swing_db(samples, hz):
    """From trough to peak, in the middle second."""
    levels = 20 * np.log10(samples[RATE // 2 :][:RATE].reshape(-1, 80).std(1))
    return 4 * np.abs(np.mean(levels * np.exp(2j * np.pi * hz * np.arange(200) / 200)))


@pytest.mark.parametrize("hz", [25, 32])
def test_a_trill_keeps_its_depth(trained, hz):
    trill = tone(400, 2) * 10 ** (5 * np.sin(2 * np.pi * hz * np.arange(2 * RATE) / RATE) / 20)
    voice = svc.load_voice(trained)
    followed, own = (
        voice.convert(trill, RATE, speaker="alto", check=False, tuning=svc.Tuning(follow_level=follow))[0]
        for follow in (True, False)
    )
    assert swing_db(followed, hz) == pytest.approx(10, abs=2.5) and swing_db(own, hz) < 4


@pytest.mark.parametrize("f0_hz", [45, 60, 110, 700])
def test_a_steady_note_has_none_however_low(f0_hz):
    assert not measure([tone(f0_hz, 1)], RATE, 186).flutter[1].any()


def test_speech_has_hardly_any():
    samples, rate = soundfile.read(SPEECH, dtype="float32")
    assert measure([samples], rate, round(rate / 86)).flutter[1].mean() < 0.01
